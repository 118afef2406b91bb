"""Running the scripts of scripts/ on the checkout's package, and building and installing its wheel."""

import os
import shutil
import sys
from pathlib import Path

from snapshot import snapshot_url
from tool import BUILD, COMMAND, LAUNCHES, LIBRARY, ROOT, Finished, Variables, Word, only, rows, run

SCRIPTS = Path(__file__).with_name("scripts")
FROM_CHECKOUT: dict[str, Word] = {"PYTHONPATH": ROOT / "python/src", "CLPMU_LIBRARY": LIBRARY}
PIP: list[Word] = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
# The path of a machine that has never had Rust.
NO_RUST = "/usr/bin:/bin"


def script(
    name: str,
    *words: Word,
    python: Word = sys.executable,
    under: list[Word] | None = None,
    runtime: str = "pocl",
    env: Variables | None = None,
) -> Finished:
    """Runs one function of a script, which is named as `module.function`. A warning of ours fails it."""
    module, function = name.split(".")
    program = [
        *(under or []),
        python,
        "-W",
        "error::UserWarning:__main__",
        SCRIPTS / f"{module}.py",
        function,
        *words,
    ]
    # PyOpenCL would load the system's C++ library, which is too old for Intel's runtime.
    preloaded = {"LD_PRELOAD": BUILD / "intel/lib/libstdc++.so.6"} if runtime == "intel" else {}
    return run(*program, runtime=runtime, env={**FROM_CHECKOUT, **preloaded, **(env or {})})


def wheel() -> Path:
    """The wheel that CLPMU_TEST_WHEEL names; or else a new one, of the libraries that Cargo has built."""
    if named := os.environ.get("CLPMU_TEST_WHEEL"):
        return ROOT / named
    reuse = f"--config-settings=cmake.define.CLPMU_TARGET_DIR={COMMAND.parents[1]}"
    run(
        *PIP, "wheel", "--no-build-isolation", "--no-index", "--no-deps", reuse, "-w", "dist", ROOT / "python"
    )
    return next(Path("dist").absolute().glob("*.whl"))


def new_environment(name: str = "venv") -> Path:
    run(sys.executable, "-m", "venv", "--without-pip", name)
    return Path(name).absolute()


def install(environment: Path, *words: Word, env: Variables | None = None) -> None:
    run(*PIP, "--python", environment / "bin/python", "install", *words, env=env)


def check_installation(command: Path, python: Word, **variables: Word) -> None:
    """Checks that the command and the module both count 256 touched pages, with no Rust and no checkout."""
    env = {"PATH": NO_RUST, **variables}
    run(command, "record", "-o", "touch", "-e", "page-faults", "--", LAUNCHES, "touch", env=env)
    report = run(command, "report", "--format", "csv", "touch", env=env)
    assert abs(int(only(rows(report.stdout), kernel="touch")["median"]) - 256) <= 4
    run(python, SCRIPTS / "blocks.py", "installed", "touch", env=env)
    shutil.rmtree("touch")


def git_url() -> str:
    return f"git+{snapshot_url()}#subdirectory=python"


def sdist() -> Path:
    build = "import clpmu_build, os, sys; os.chdir(sys.argv[1]); clpmu_build.build_sdist(sys.argv[2])"
    env = {"PYTHONPATH": ROOT / "python/backend"}
    run(sys.executable, "-c", build, ROOT / "python", Path("sdist").absolute(), env=env)
    return next(Path("sdist").absolute().glob("*.tar.gz"))
