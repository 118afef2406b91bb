"""The program is never harmed, and what finished is reported once."""

import signal
from itertools import product
from pathlib import Path

from tool import BIN, COMMAND, LAUNCHES, LIBRARY, ROOT, Row, launch_counts, need, only, rows, run, stat

HOSTS = BIN / "hosts"
RUNTIMES = ["pocl", "rusticl", "pocl_current", "intel"]


def is_counted(row: Row) -> bool:
    """Whether the row has a believable value. Even an empty kernel takes some processor time."""
    return bool(row["value"]) and (row["counter"] != "task-clock" or int(row["value"]) > 0)


def counted_launches(table: list[Row]) -> dict[str, int]:
    """The launches of each kernel. Being listed is not enough: each must have its values."""
    assert "task-clock" in {row["counter"] for row in table}, table
    assert all(is_counted(row) for row in table), table
    return launch_counts(table)


def report() -> list[Row]:
    return rows(Path("out.csv").read_text())


def measure(case: str, runtime: str = "pocl", status: int = 0) -> list[Row]:
    return stat("--", HOSTS, case, runtime=runtime, status=status, env={"LAUNCHES": LAUNCHES})


def counts(case: str, runtime: str = "pocl", status: int = 0) -> dict[str, int]:
    return counted_launches(measure(case, runtime, status))


def usual_faults(table: list[Row], kernel: str) -> int:
    return int(only(table, kernel=kernel, counter="page-faults")["median"])


def statuses(table: list[Row]) -> list[str]:
    """Those of the launches, in order. A lost launch must have no value, and any other must have one."""
    assert all(not row["value"] if row["status"] == "lost" else is_counted(row) for row in table), table
    return [row["status"] for row in sorted(table, key=lambda row: int(row["launch"]))]


def test_forks_and_execs() -> None:
    table = measure("forks_and_execs")
    assert counted_launches(table) == {"empty": 6, "touch": 42}
    assert 256 <= usual_faults(table, "touch") <= 256 + 4


def test_leaves_the_moment_that_a_wait_returns() -> None:
    for runtime in 3 * RUNTIMES:
        assert counts("waits_for_an_event_and_vanishes", runtime, status=5) == {"empty": 3}


def test_ctrl_c_gives_a_report_of_what_ran() -> None:
    run(
        need("setsid"), COMMAND, "stat", "-o", "out.csv", "--", HOSTS, "is_interrupted", status=-signal.SIGINT
    )
    assert counted_launches(report()) == {"empty": 3}


def test_exits_with_work_queued() -> None:
    for runtime in RUNTIMES:
        finished = run(
            COMMAND, "stat", "-o", "out.csv", "--", HOSTS, "exits_with_work_queued", runtime=runtime
        )
        assert counted_launches(report()) == {"empty": 3}
        assert "2 launches had not finished" in finished.stderr


def test_exits_while_a_kernel_runs() -> None:
    # Intel's runtime waits for the kernel at exit.
    for runtime in ["pocl", "rusticl", "pocl_current"]:
        assert counts("exits_during_a_kernel", runtime) == {"empty": 3, "spin": 1}


def test_a_launch_that_fails_has_no_value() -> None:
    for runtime in [*RUNTIMES, "oclgrind"]:
        words = ["-e", "task-clock", "--per-launch", "-o", "out.csv", "--"]
        finished = run(COMMAND, "stat", *words, HOSTS, "fails_a_launch", runtime=runtime)
        assert finished.stdout == run(HOSTS, "fails_a_launch", runtime=runtime).stdout
        assert statuses(report()) == ["exact", "lost", "exact"]


def test_closes_our_descriptors() -> None:
    table = stat("-e", "task-clock", "--per-launch", "--", HOSTS, "closes_every_descriptor")
    assert statuses(table) == 3 * ["exact"] + ["lost"] + 3 * ["exact"]


def test_makes_and_ends_threads_under_the_process_scope() -> None:
    table = stat(
        "--per-launch",
        "-e",
        "faults,task-clock",
        "--",
        HOSTS,
        "makes_and_ends_threads",
        env={"POCL_DEVICES": "basic"},
    )
    assert len(table) == 4000 and {row["scope"] for row in table} == {"process"}
    assert all(bool(row["value"]) != bool(row["reason"]) for row in table)
    # A read is repeated while threads come and go, so it seldom fails for good.
    assert sum(is_counted(row) for row in table) >= 0.99 * len(table)


def test_sixteen_threads_on_shared_and_separate_queues() -> None:
    for runtime in RUNTIMES:
        assert counts("launches_from_16_threads", runtime) == {"empty": 1601}


def test_finish_waits_while_other_threads_launch() -> None:
    for runtime in RUNTIMES:
        table = measure("relies_on_finish_from_8_threads", runtime)
        assert counted_launches(table) == {"empty": 1, "touch": 240}
        assert 64 <= usual_faults(table, "touch") <= 64 + 8


def test_sees_its_own_errors_events_and_queues() -> None:
    cases = [("makes_mistakes", 2), ("inspects_its_objects", 3)]
    for runtime, (case, launches) in product([*RUNTIMES, "oclgrind"], cases):
        bare = run(HOSTS, case, runtime=runtime).stdout
        measured = run(COMMAND, "stat", "-o", "out.csv", "--", HOSTS, case, runtime=runtime).stdout
        assert bare and measured == bare
        assert counted_launches(report()) == {"empty": launches}


def test_clblasts_tests_give_the_same_results() -> None:
    for routine in ["xaxpy", "xnrm2"]:
        program = need(f"clblast_test_{routine}")
        bare = run(program).stdout
        assert "test(s) passed" in bare
        assert run(program, env={"LD_PRELOAD": LIBRARY}).stdout == bare
        assert run(COMMAND, "stat", "-o", "out.csv", "--", program).stdout == bare
        assert counted_launches(report()) and {row["status"] for row in report()} == {"exact"}


def test_a_million_launches_leave_it_flat() -> None:
    assert counts("launches_a_million") == {"empty": 1_000_000}


def test_the_headers_compile_as_c99_and_cpp11() -> None:
    strict = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic", "-DCL_TARGET_OPENCL_VERSION=300"]
    headers = list((ROOT / "include").iterdir())
    assert headers
    for header in headers:
        Path("user.c").write_text(f'#include "{header}"\nint main(void) {{ return 0; }}\n')
        run("cc", "-std=c99", *strict, "user.c")
        run("c++", "-std=c++11", "-xc++", *strict, "user.c")
