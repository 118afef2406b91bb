"""Counting every launch from Python, its ranges, and recordings as rows."""

import shutil
from pathlib import Path

import pytest
from amd import simulated
from python_package import script
from stand_in_gpu import stand_in
from tool import BUILD, COMMAND, LAUNCHES, LIBRARY, Word, only, rows, run


def test_a_notebook_gets_its_rows_while_it_lives() -> None:
    finished = script("notebook.while_it_lives")
    assert finished.stderr == "" and not Path(finished.stdout.strip()).exists()
    script("notebook.timed")


def test_debians_pyopencl_is_collected_too() -> None:
    if run("/usr/bin/python3", "-c", "import pyopencl", status=None).returncode != 0:
        pytest.skip("python3-pyopencl is not installed")
    script("notebook.while_it_lives", python="/usr/bin/python3")
    script("notebook.too_late", python="/usr/bin/python3")


def test_the_options_reach_a_child_and_the_recording_stays() -> None:
    script("notebook.with_options")
    table = rows(run(COMMAND, "report", "--format", "csv", "my run").stdout)
    row = only(table, counter="page-faults")
    assert (row["kernel"], row["launches"]) == ("touch", "8") and 30 <= int(row["median"]) <= 34


@pytest.mark.parametrize("runtime", ["pocl", "pocl_current", "intel", "rusticl"])
def test_it_is_too_late_once_opencl_has_started(runtime: str) -> None:
    script("notebook.too_late", runtime=runtime)


def test_hsa_dispatches_are_collected_until_it_is_too_late() -> None:
    script("notebook.too_late_for_hsa", runtime="none", env=simulated())
    script("notebook.on_hsa", BUILD / "ctest/python/libhsa_work.so", runtime="none", env=simulated())


def test_a_gpus_late_results_are_in_the_rows() -> None:
    script("on_stand_in.every_launch", env=stand_in())


def test_under_the_command_the_script_uses_its_library() -> None:
    # The package has a copy of its own, which must stay unloaded.
    own = {"CLPMU_LIBRARY": shutil.copy(LIBRARY, Path.cwd())}
    shutil.copy(COMMAND, Path.cwd())
    record: list[Word] = [COMMAND, "record", "-e", "page-faults", "-o", "run", "--"]
    script("notebook.under_the_command", under=[*record, "env", *(f"{name}={own[name]}" for name in own)])
    script("notebook.recorded_phases", "run")


def test_ranges_do_nothing_when_nobody_counts() -> None:
    assert script("notebook.phases").stderr == ""
    script("notebook.bad_ranges")


def test_pandas_takes_a_recordings_rows() -> None:
    run(COMMAND, "record", "-o", "./-run", "-e", "page-faults,dram-bandwidth", "--", LAUNCHES, "touch")
    script("notebook.for_pandas", "-run")
