"""A program can open as many files under clpmu as without it, and its counts stay exact."""

import resource
from pathlib import Path
from statistics import median

import pytest
from tool import BIN, COMMAND, LAUNCHES, ROOT, Variables, Word, need, only, rows, run

PROGRAM: list[Word] = [BIN / "many_files", "opens_all_it_can"]
# With 256 workers, these are more descriptors than one table of 1024 holds.
COUNTERS = "page-faults,minor-faults,major-faults,task-clock,cpu-clock"


def limited(soft: int, hard: int) -> list[str]:
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < hard:
        pytest.skip(f"the hard limit on descriptors is below {hard}")
    return [need("prlimit"), f"--nofile={soft}:{hard}"]


def check(limit: list[str], scope: str, env: Variables, runtime: str = "pocl") -> None:
    bare = run(*limit, *PROGRAM, env=env, runtime=runtime).stdout
    words = ["stat", "-e", COUNTERS, "--per-launch", "-o", "out.csv", "--"]
    assert run(*limit, COMMAND, *words, *PROGRAM, env=env, runtime=runtime).stdout == bare
    table = rows(Path("out.csv").read_text())
    assert len(table) == 60 * 5 and {(row["status"], row["scope"]) for row in table} == {("exact", scope)}
    faults = [
        int(row["value"]) for row in table if row["counter"] == "page-faults" and int(row["launch"]) > 40
    ]
    # A worker that gets work for the first time also faults in its own stack.
    assert min(faults) >= 256 and median(faults) <= 256 + 8


def workers(count: int) -> Variables:
    return {"POCL_MAX_PTHREAD_COUNT": count, "POCL_CPU_MAX_CU_COUNT": count}


def test_a_small_hard_limit() -> None:
    check(limited(1024, 1024), "workers", workers(256))


def test_a_small_soft_limit() -> None:
    check(limited(1024, 4096), "workers", workers(256))


def test_too_little_room_above_the_soft_limit() -> None:
    check(limited(1024, 1100), "workers", workers(256))


def test_the_process_scope() -> None:
    check(limited(256, 256), "process", {"POCL_DEVICES": "basic"})


def test_the_current_pocl() -> None:
    check(limited(256, 256), "workers", workers(8), "pocl_current")


def test_launches_back_to_back_through_a_keeper() -> None:
    for runtime in ["pocl", "rusticl"]:
        words = ["stat", "-e", "page-faults,context-switches", "--per-launch", "-o", "out.csv", "--"]
        run(*limited(256, 256), COMMAND, *words, LAUNCHES, "pages", runtime=runtime)
        row = only(rows(Path("out.csv").read_text()), kernel="touch", launch=2, counter="page-faults")
        assert row["status"] == "exact" and 256 <= int(row["value"]) <= 256 + 8


def test_a_keeper_works_under_valgrind() -> None:
    need("valgrind")
    env: Variables = {"LD_PRELOAD": BIN / "libmemcheck_wrappers.so", "CLPMU_LOG": "info"}
    tour: list[Word] = [ROOT / "ctest/memory/memcheck", BIN / "opencl_tour", "counters_traces_and_groups"]
    assert "take descriptors from the program" not in run(*limited(256, 256), *tour, env=env).stderr
