"""The library inside unmodified programs, with no launcher."""

import shutil
import sys
from pathlib import Path

import pytest
from tool import (
    BIN,
    COMMAND,
    LAUNCHES,
    LIBRARY,
    ROOT,
    Row,
    Variables,
    Word,
    launch_counts,
    only,
    rows,
    run,
    stat,
)

PRELOAD: Variables = {"LD_PRELOAD": LIBRARY}
LAYER: Variables = {"OPENCL_LAYERS": LIBRARY}
PYOPENCL_CLIENT = ROOT / "ctest/programs/pyopencl_client.py"


def counted(route: Variables, *words: Word, runtime: str = "pocl") -> list[Row]:
    Path("out.csv").unlink(missing_ok=True)
    run(*words, runtime=runtime, env={**route, "CLPMU_EVENTS": "page-faults", "CLPMU_OUTPUT": "out.csv"})
    return rows(Path("out.csv").read_text())


def test_every_route_counts_each_launch_once() -> None:
    copies = [shutil.copy(LIBRARY, Path(name).absolute()) for name in ["a.so", "b.so"]]
    routes: list[tuple[Variables, Path]] = [
        ({}, BIN / "launches_linked"),
        (PRELOAD, LAUNCHES),
        (LAYER, LAUNCHES),
        ({**PRELOAD, **LAYER}, BIN / "launches_linked"),
        ({**PRELOAD, "OPENCL_LAYERS": copies[0]}, LAUNCHES),
        ({"OPENCL_LAYERS": f"{copies[0]}:{copies[1]}"}, LAUNCHES),
    ]
    for runtime, tolerance in [("pocl", 4), ("rusticl", 8)]:
        for route, program in routes:
            table = counted(route, program, "pages", runtime=runtime)
            assert launch_counts(table) == {"touch": 2, "noise": 20}
            # Of two launches, the median is the lower: the one with no compilation.
            assert abs(int(only(table, kernel="touch")["median"]) - 256) <= tolerance
            assert list(Path().glob("out.*.csv")) == []


def test_preloading_gives_what_the_launcher_gives() -> None:
    preloaded = counted(PRELOAD, LAUNCHES, "variants")
    launched = stat("-e", "page-faults", "--", LAUNCHES, "variants")
    assert list(preloaded[0]) == list(launched[0])
    for column in ["kernel", "launches", "counter", "unit", "scope", "status", "device"]:
        assert preloaded[0][column] == launched[0][column]
    table = run(LAUNCHES, "pages", env={**PRELOAD, "CLPMU_EVENTS": "page-fualts,task-clock"}).stderr
    assert "task-clock" in table and "did you mean page-faults" in table


def test_a_program_that_uses_dlsym_is_seen() -> None:
    for route in [PRELOAD, LAYER]:
        assert launch_counts(counted(route, BIN / "dlopen_client", "launch_and_unload")) == {"hidden": 3}


def check_pyopencl(python: str) -> None:
    if run(python, "-c", "import pyopencl", status=None).returncode != 0:
        pytest.skip(f"{python} has no PyOpenCL")
    for table in [
        counted(PRELOAD, python, PYOPENCL_CLIENT),
        counted(LAYER, python, PYOPENCL_CLIENT),
        stat("--", python, PYOPENCL_CLIENT),
    ]:
        assert launch_counts(table) == {"double_all": 3}


def test_debians_pyopencl_is_seen() -> None:
    check_pyopencl("/usr/bin/python3")


def test_pypis_pyopencl_with_its_own_loader_is_seen() -> None:
    check_pyopencl(sys.executable)


def test_an_idle_library_adds_no_thread_no_descriptor_and_no_output() -> None:
    run(LAUNCHES, "footprint")
    bare = run(LAUNCHES, "footprint")
    for route in [PRELOAD, LAYER]:
        loaded = run(LAUNCHES, "footprint", env=route)
        assert (loaded.stdout, loaded.stderr) == (bare.stdout, bare.stderr)


def test_a_bad_setting_is_named_and_the_program_still_runs() -> None:
    finished = run(LAUNCHES, "pages", env={**PRELOAD, "CLPMU_EVENTS": "faults", "CLPMU_FORMAT": "xml"})
    assert finished.stdout == "done\n"
    assert finished.stderr.count("CLPMU_FORMAT: 'xml' is not a format") == 1


def test_an_unwritable_output_falls_back_to_stderr() -> None:
    finished = run(LAUNCHES, "pages", env={**PRELOAD, "CLPMU_OUTPUT": "missing/out.csv"})
    assert "touch,2,page-faults" in finished.stderr and "cannot write" in finished.stderr


def test_the_command_works_from_a_path_with_a_space() -> None:
    Path("my tools").mkdir()
    shutil.copy(LIBRARY, "my tools")
    command = shutil.copy(COMMAND, "my tools")
    report = run(command, "stat", "--format", "csv", "--", LAUNCHES, "pages").stderr
    assert launch_counts(rows(report)) == {"touch": 2, "noise": 20}


def test_a_driver_whose_own_table_binds_to_preloaded_symbols_still_works() -> None:
    client = ROOT / "ctest/programs/ctypes_client.py"
    assert run(sys.executable, client, runtime="oclgrind", env=PRELOAD).stdout == "made\n"
    assert run(COMMAND, "stat", "--", sys.executable, client, runtime="oclgrind").stdout == "made\n"
