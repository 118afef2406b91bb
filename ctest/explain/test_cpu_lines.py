"""`--by line`: the hot lines of kernels on a CPU, and a program that sees nothing of how they are found."""

import json
import os
import shutil
from pathlib import Path

import pytest
from cpu_runs import POCLS, Run, client, explain, kernel
from tool import COMMAND, Row, Variables, Word, rows, run

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="exact lines need x86-64")
on_pocl = pytest.mark.parametrize("runtime", POCLS)

HOT = "at = in[at];"
# Each work-item has its own number of rounds, since a loop that is vectorised across them can lose lines.
CHASE = f"""
    uint at = id * 977;
    for (uint i = 0; i < rounds + id % 2; i++)
        {HOT}
    out[id] = at;
"""
STEP = f"uint step_on(global uint *in, uint at) {{\n    {HOT}\n    return at;\n}}\n"
CALLER = kernel(CHASE.replace(HOT, "at = step_on(in, at);"))
HOW = Run(rounds=300)


def hottest(table: list[Row], name: str = "work") -> tuple[str, str, str]:
    """The file's name, the line and the text of the line that has most of the kernel's samples."""
    own = [row for row in table if row["kernel"] == name]
    assert float(own[0]["percent"]) > 60, own
    assert sum(float(row["percent"]) for row in own) == pytest.approx(100, abs=0.5)
    return Path(own[0]["file"]).name, own[0]["line"], own[0]["source"]


def lines(how: Run, runtime: str, env: Variables | None = None) -> list[Row]:
    return explain(how, "--by", "line", runtime=runtime, env=env)


def write_link() -> None:
    Path("given.txt").write_text("uint step_on(global uint *in, uint at);\n")
    Path("library.cl").write_text(f'#include "given.h"\n\n\n\n{STEP}')
    Path("kernels.cl").write_text(f'#include "given.h"\n{CALLER}')


@on_pocl
def test_the_hot_line_follows_an_edit_that_the_runtimes_cache_ignores(runtime: str) -> None:
    for comments in [0, 2, 2]:
        Path("kernels.cl").write_text("// A remark\r\n" * comments + kernel(CHASE))
        assert hottest(lines(HOW, runtime)) == ("", str(5 + comments), HOT)


@on_pocl
def test_lines_share_the_samples_as_they_share_the_work(runtime: str) -> None:
    loop = "    for (uint i = 0; i < {} + id % 2; i++) x = x * 0.999f + 1.0f;\n"
    body = f"    float x = id;\n{loop.format('rounds')}{loop.format('3 * rounds')}    out[id] = x;"
    Path("kernels.cl").write_text(kernel(body))
    shares = {row["line"]: float(row["percent"]) for row in lines(Run(rounds=10_000), runtime)}
    assert (shares["4"], shares["5"]) == pytest.approx((25, 75), abs=8)


@on_pocl
def test_a_built_in_function_counts_for_the_line_that_calls_it(runtime: str) -> None:
    Path("kernels.cl").write_text(kernel("    float x = in[id];\n    x = pow(x, 0.3f);\n    out[id] = x;"))
    assert hottest(lines(Run(items=1 << 22, group=64), runtime))[1:] == ("4", "x = pow(x, 0.3f);")


@on_pocl
def test_a_recording_keeps_included_lines_when_every_file_is_gone(runtime: str) -> None:
    Path("headers/deep").mkdir(parents=True)
    Path("headers/deep/outer.h").write_text('#include "inner.h"\n')
    Path("headers/deep/inner.h").write_text(f"\n{STEP}")
    Path("kernels.cl").write_text(f"#include <deep/outer.h>\n{CALLER}")
    env = {"BUILD_OPTIONS": "-I headers", "POCL_KERNEL_CACHE": "0"}
    client(HOW, COMMAND, "record", "--explain", "-o", "run", "--", runtime=runtime, env=env)
    for folder in ["headers", "cache"]:
        shutil.rmtree(folder)
    Path("kernels.cl").unlink()
    report = [run(COMMAND, "report", "run", "--by", "line", "--format", to).stdout for to in ("csv", "json")]
    assert hottest(rows(report[0])) == ("inner.h", "3", HOT)
    assert list(json.loads(report[1])[0].items())[:2] == [("kernel", "work"), ("line", 3)]
    assert f"inner.h:3  {HOT}" in run(COMMAND, "report", "run", "--by", "line").stdout


@on_pocl
def test_a_line_directive_renames_the_lines(runtime: str) -> None:
    Path("kernels.cl").write_text(f'#line 40 "step.cl"\n{STEP}#line 1 "main.cl"\n{CALLER}')
    assert hottest(lines(HOW, runtime)) == ("step.cl", "41", HOT)


@on_pocl
def test_a_linked_program_has_the_lines_of_each_part(runtime: str) -> None:
    write_link()
    assert hottest(lines(HOW._replace(case="link"), runtime)) == ("", "6", HOT)
    Path("given.txt").write_text(f"static {STEP}")
    Path("library.cl").write_text("void unused(void) {}\n")
    assert hottest(lines(HOW._replace(case="link"), runtime)) == ("given.h", "2", HOT)


@on_pocl
def test_kernels_that_run_at_once_keep_their_own_lines(runtime: str) -> None:
    Path("kernels.cl").write_text(kernel(CHASE, "first") + kernel(CHASE, "second"))
    table = explain(HOW._replace(case="queues"), "--by", "line", "--no-serialize", runtime=runtime)
    assert (hottest(table, "first")[1], hottest(table, "second")[1]) == ("5", "12")
    assert not [row for row in table if (row["kernel"], row["line"]) in [("first", "12"), ("second", "5")]]


@on_pocl
def test_the_program_sees_and_prints_what_it_does_without_clpmu(runtime: str) -> None:
    write_link()
    for case, options in [("link", "-DA=1"), ("build", None), ("build", " -w  -D A=2"), ("binary", "-w")]:
        how, env = Run(case, rounds=5), {"BUILD_OPTIONS": options} if options else {}
        if case != "link":
            Path("kernels.cl").write_text(kernel(CHASE))
        # The second run is from the runtime's cache. The last loads any binary that was saved under clpmu.
        explained: list[Word] = [COMMAND, "explain", "-o", "explained.csv", "--"]
        seen = [client(how, *before, runtime=runtime, env=env) for before in (explained, explained, [])]
        assert len({(finished.stdout, finished.stderr) for finished in seen}) == 1, seen
        assert "result" in seen[0].stdout and not seen[0].stderr


@on_pocl
def test_the_build_and_its_machine_code_stay_the_same(runtime: str) -> None:
    Path("kernels.cl").write_text(kernel(CHASE))
    builds, code = set(), set()
    for sampled in "01":
        env: Variables = {
            "CLPMU_SAMPLE_LINES": sampled,
            "BUILD_OPTIONS": "-DA=1",
            "POCL_CACHE_DIR": Path(sampled).absolute(),
        }
        client(Run(), COMMAND, "stat", "--by", "variant", "-o", "stat.csv", "--", runtime=runtime, env=env)
        builds |= {row["build"] for row in rows(Path("stat.csv").read_text())}
        [library] = Path(sampled).rglob("work.so")
        assert (b".debug_line" in library.read_bytes()) == (sampled == "1")
        run("objcopy", "-O", "binary", "--only-section=.text", library, "text")
        code.add(Path("text").read_bytes())
    assert len(builds) == 1 and len(code) == 1 and all(builds) and all(code)


def test_where_there_are_no_lines_a_row_says_why() -> None:
    Path("kernels.cl").write_text(kernel(CHASE))
    binary = HOW._replace(case="binary")
    client(binary, runtime="pocl")
    assert hottest(lines(binary, "pocl"))[2].startswith("(no lines: it ran from a binary")
    for runtime in ["rusticl", "intel"]:
        assert hottest(lines(HOW, runtime))[2].startswith("(no lines: this runtime gives none")
    client(Run(), COMMAND, "record", "-o", "run", "--", runtime="pocl")
    [row] = rows(run(COMMAND, "report", "run", "--by", "line", "--format", "csv").stdout)
    assert row["source"].startswith("(no samples") and row["percent"] == ""


def test_a_lines_text_stays_text() -> None:
    Path("kernels.cl").write_text(kernel(CHASE.replace(HOT, f"{HOT} // \x1b[2J {{time}}")))
    client(HOW, COMMAND, "record", "--explain", "-o", "run", "--", runtime="pocl")
    for view in ["line", "finding"]:
        shown = run(COMMAND, "report", "run", "--by", view).stdout
        assert "[2J" in shown and "{time}" in shown and "\x1b" not in shown
