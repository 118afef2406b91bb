"""The README and the three walk-throughs, followed as written. The numbers that they show are checked too."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest
from pages import blocks
from reader import Step, follow, new_shell
from tool import BIN, COMMAND, ROOT, Variables, need, only, rows, run

BUILT: Variables = {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}


def installed() -> Variables:
    """Installs clpmu in a folder of its own, and gives the variables by which it is found there."""
    need("pkg-config")
    prefix = Path("prefix").absolute()
    run("cmake", "-S", ROOT / "cmake", "-B", "build", f"-DCLPMU_TARGET_DIR={COMMAND.parents[1]}")
    run("cmake", "--build", "build")
    run("cmake", "--install", "build", "--prefix", prefix)
    return {"PKG_CONFIG_PATH": next(prefix.glob("**/pkgconfig"))}


def walk(page: str, variables: Variables) -> list[Step]:
    shutil.copytree(ROOT / "ctest/examples", "ctest/examples")
    with new_shell(variables) as shell:
        return follow(ROOT / "docs" / page, shell)


def outputs(steps: list[Step], command: str, occurrence: int = 0) -> list[str]:
    """What the page shows for a command, and what the command printed."""
    step = [step for step in steps if step.command == command][occurrence]
    return [step.shown, step.printed]


def numbers(output: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", output)]


def test_tune_a_kernel() -> None:
    if platform.machine() != "x86_64":
        pytest.skip("explain reads only x86-64 instructions")
    steps = walk("tune-a-kernel.md", BUILT)
    for output in outputs(steps, "clpmu stat -- ./brighten"):
        # The image is of 2048 x 2048 floats.
        assert "20 launches of 1 kernel" in output and "16.0 MiB filled, 4 B to host" in output
    for output in outputs(steps, "clpmu explain -- ./brighten"):
        assert re.findall(r"\[([a-z-]+)\]", output)[0] == "load-wait"
        assert re.search(r"at\s+line\s+3,", output)
    for side in ["before", "after"]:
        assert outputs(steps, f"clpmu record -o {side} -- ./brighten") == ["result: 10\n"] * 2
    for output in outputs(steps, "clpmu diff before after"):
        assert re.search(r"^brighten +20 ", output, re.MULTILINE)

    os.chdir("home/tuning")
    assert run(COMMAND, "source", "after").stdout == Path("brighten.cl").read_text()
    assert run(COMMAND, "source", "before").stdout == (ROOT / "ctest/examples/brighten.cl").read_text()
    run(COMMAND, "explain", "-o", "cured.csv", "--", "./brighten")
    assert only(rows(Path("cured.csv").read_text()), rank=1)["finding"] not in ("load-wait", "unmeasured")


def test_add_clpmu_to_a_runtime() -> None:
    steps = walk("add-to-a-runtime.md", installed())
    assert outputs(steps, "./client") == ["100 page faults, with scope workers\n"] * 2
    for output in outputs(steps, "./client", occurrence=1):
        [faults] = numbers(output)
        assert 600 <= faults <= 604 and "scope process" in output


def test_count_from_a_c_harness() -> None:
    steps = walk("count-from-c.md", installed())
    for output in [*outputs(steps, "./host"), *outputs(steps, "./kernel")]:
        new, used = numbers(output)
        assert 1000 <= new <= 1020 and used <= 20


def test_the_readme() -> None:
    readme = ROOT / "README.md"
    Path("build").mkdir()
    Path("build/bin").symlink_to(BIN)
    Path("app").write_text(f"#!/bin/sh\nexec '{BIN}/two_kernels' 1\n")
    Path("app").chmod(0o755)
    with new_shell(BUILT) as shell:
        for output in outputs(follow(readme, shell), "clpmu stat -- build/bin/two_kernels"):
            assert "result: 0.5\n" in output and "8.00 MiB filled, 4 B to host" in output
            assert sorted(re.findall(r"^(\w+) +10 ", output, re.MULTILINE)) == ["copy", "polynomial"]
        [everyday] = [block.text for block in blocks(readme) if block.text.startswith("clpmu ")]
        for command in filter(None, everyday.splitlines()):
            printed = shell.type(command)
            if command.split()[1] in ("stat", "explain", "diff"):
                assert "polynomial" in printed, command
    assert "polynomial" in Path("report.html").read_text()
