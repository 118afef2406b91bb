"""A CPU kernel's counts are its own."""

from tool import BIN, COMMAND, LAUNCHES, only, run, stat

NEIGHBOURS = BIN / "neighbours"


def test_a_busy_application_thread_is_left_out() -> None:
    for runtime, tolerance in [("pocl", 4), ("rusticl", 8)]:
        table = stat("-e", "page-faults", "--per-launch", "--", LAUNCHES, "busy_application", runtime=runtime)
        assert len(table) == 48
        for row in table[18:]:
            assert abs(int(row["value"]) - 256) <= tolerance and (row["scope"], row["status"]) == (
                "workers",
                "exact",
            )


def test_kernels_that_run_at_once_are_marked() -> None:
    table = stat("-e", "task-clock", "--", NEIGHBOURS, "at_once")
    assert {row["kernel"]: row["status"] for row in table} == {
        "waiter": "overlapped",
        "setter": "overlapped",
        "empty": "exact",
    }


def test_a_kernel_that_runs_beside_unmeasured_work_is_marked() -> None:
    for words in [
        ["--", NEIGHBOURS, "at_once", "1"],
        ["--kernel", "waiter,empty", "--", NEIGHBOURS, "at_once"],
    ]:
        table = stat("-e", "task-clock", *map(str, words))
        assert {row["kernel"]: row["status"] for row in table} == {"waiter": "overlapped", "empty": "exact"}


def test_back_to_back_launches_count_neither_each_other_nor_us() -> None:
    for runtime in ["pocl", "pocl_current"]:
        table = stat("-e", "page-faults", "--per-launch", "--", NEIGHBOURS, "back_to_back", runtime=runtime)
        excess = [int(row["value"]) - (32 if i % 2 else 16) for i, row in enumerate(table[2000:])]
        assert len(excess) == 2000 and min(excess) == 0 and {row["status"] for row in table} == {"exact"}
        # Recording these launches alone causes more faults than this.
        assert sum(excess) <= 6


def test_work_that_waits_on_another_queue_stays_out() -> None:
    for runtime, tolerance in [("pocl", 4), ("pocl_current", 4), ("rusticl", 8)]:
        table = stat("-e", "page-faults", "--per-launch", "--", NEIGHBOURS, "relay", runtime=runtime)
        touches = [row for row in table if row["kernel"] == "touch"]
        assert len(touches) == 80 and {row["status"] for row in table} == {"exact"}
        assert all(abs(int(row["value"]) - 256) <= tolerance for row in touches[20:])


def test_another_threads_transfer_on_the_same_queue_is_left_out_or_marked() -> None:
    table = stat("-e", "page-faults", "--per-launch", "--", NEIGHBOURS, "shared_queue")
    exact = [int(row["value"]) for row in table[18:] if row["status"] == "exact"]
    assert len(table) == 2018 and exact and all(256 <= value < 256 + 32 for value in exact)


def test_a_launch_that_compiles_is_marked_and_can_be_set_aside() -> None:
    uncached = {"POCL_KERNEL_CACHE": 0}
    table = stat("-e", "page-faults", "--per-launch", "--", LAUNCHES, "touch", env=uncached)
    assert [row["first"] for row in table] == ["true"] + 20 * ["false"]
    assert int(table[0]["value"]) > 300
    assert "of which first" in run(COMMAND, "stat", "--detail", "--", LAUNCHES, "touch", env=uncached).stderr
    rest = only(stat("-e", "page-faults", "--skip-first", "--", LAUNCHES, "touch", env=uncached), launches=20)
    assert abs(int(rest["value"]) - 20 * 256) <= 40
