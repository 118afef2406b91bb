"""`clpmu stat` on programs whose counts are known."""

import json
import signal
from pathlib import Path

import pytest
from tool import BIN, COMMAND, LAUNCHES, has_pmu, launch_counts, need, only, rows, run, stat


def check_pages(runtime: str, tolerance: int, out_of_order: int = 0) -> None:
    table = stat("-e", "page-faults", "--per-launch", "--", LAUNCHES, "pages", out_of_order, runtime=runtime)
    assert len(table) == 22
    for kernel, launch, pages in [("noise", 19, 1024), ("touch", 2, 256), ("noise", 20, 1024)]:
        row = only(table, kernel=kernel, launch=launch, status="exact", scope="workers")
        assert abs(int(row["value"]) - pages) <= tolerance


def test_counts_pages_on_pocl() -> None:
    check_pages("pocl", 4)
    check_pages("pocl", 4, out_of_order=1)


def test_counts_pages_on_current_pocl() -> None:
    check_pages("pocl_current", 4)
    check_pages("pocl_current", 4, out_of_order=1)


def test_counts_pages_on_intels_runtime() -> None:
    check_pages("intel", 4)
    check_pages("intel", 4, out_of_order=1)


def test_counts_pages_on_rusticl() -> None:
    check_pages("rusticl", 8)


def test_widens_the_scope_when_kernels_run_on_the_callers_thread() -> None:
    table = stat("-e", "faults", "--per-launch", "--", LAUNCHES, "pages", env={"POCL_DEVICES": "basic"})
    assert abs(int(only(table, kernel="touch", launch=2, scope="process")["value"]) - 256) <= 4


def test_sees_every_launch_of_clblast() -> None:
    finished = run(COMMAND, "stat", "-o", "out.csv", "--", need("clblast_test_xdot"))
    assert launch_counts(rows(Path("out.csv").read_text())) == {"Xdot": 72, "XdotEpilogue": 72}
    assert "36 test(s) passed" in finished.stdout


def test_sees_every_launch_of_clpeak() -> None:
    assert list(launch_counts(stat("--", need("clpeak"), "--kernel-latency")).values()) == [20002]


def test_a_missing_pmu_leaves_the_other_counters() -> None:
    if has_pmu():
        pytest.skip("this machine has a PMU")
    table = stat("-e", "cycles,page-faults", "--", LAUNCHES, "pages")
    assert "no hardware PMU" in only(table, kernel="touch", value="", status="unavailable")["reason"]
    assert int(only(table, kernel="touch", counter="page-faults")["value"]) >= 512


def test_the_default_set_works_here_and_comes_with_time() -> None:
    table = stat("--", BIN / "two_kernels")
    assert {"task-clock", "page-faults"} <= {row["counter"] for row in table}
    assert all(row["value"] and int(row["time_ns"]) > 0 for row in table)


def test_reports_to_stderr_and_leaves_stdout_alone() -> None:
    finished = run(COMMAND, "stat", "--format", "json", "-e", "faults", "--", LAUNCHES, "pages")
    assert finished.stdout == "done\n"
    assert {row["kernel"]: row["launches"] for row in json.loads(finished.stderr)} == {
        "touch": 2,
        "noise": 20,
    }


def test_tells_builds_and_sizes_apart() -> None:
    table = stat("-e", "faults", "--by", "variant", "--", LAUNCHES, "variants")
    assert sorted((row["global_size"], row["launches"]) for row in table) == 2 * [("16x2", "3")] + 2 * [
        ("8x2", "3")
    ]
    assert len({row["build"] for row in table}) == 2
    for view in ["--detail"], ["--by", "variant"]:
        text = run(COMMAND, "stat", *view, "--", LAUNCHES, "variants").stderr
        assert (text.count("size 16x2"), text.count("size 8x2")) == (2, 2)
        assert max(map(len, text.splitlines())) <= 100


def test_lets_a_kernel_overtake_one_that_waits() -> None:
    assert launch_counts(stat("--", LAUNCHES, "overtaking")) == {"noise": 1, "touch": 1}


def test_keeps_a_launch_that_finished_just_before_exit() -> None:
    for runtime in 5 * ["pocl", "rusticl"]:
        assert launch_counts(stat("--", LAUNCHES, "wait_and_return", runtime=runtime)) == {"touch": 1}


def test_exits_as_the_program_did() -> None:
    assert stat("--", "sh", "-c", "exit 42", status=42) == []
    stat("--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot run 'no-such-program'" in run(COMMAND, "stat", "no-such-program", status=127).stderr


def test_refuses_mistakes_before_the_program_starts() -> None:
    typo = run(COMMAND, "stat", "-e", "task-clock,page-fualts", "--", "touch", "started", status=2)
    assert "did you mean page-faults" in typo.stderr
    unwritable = run(COMMAND, "stat", "-o", "missing/out.csv", "--", "touch", "started", status=1)
    assert "cannot write missing/out.csv" in unwritable.stderr
    assert list(Path().iterdir()) == []
