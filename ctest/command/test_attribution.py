"""A CPU kernel's counts are its own."""

from tool import COMMAND, LAUNCHES, only, run, stat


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
    table = stat("-e", "task-clock", "--", LAUNCHES, "two_at_once")
    assert {row["kernel"]: row["status"] for row in table} == {
        "waiter": "overlapped",
        "setter": "overlapped",
        "empty": "exact",
    }


def test_a_launch_that_compiles_is_marked_and_can_be_set_aside() -> None:
    uncached = {"POCL_KERNEL_CACHE": 0}
    table = stat("-e", "page-faults", "--per-launch", "--", LAUNCHES, "touch", env=uncached)
    assert [row["first"] for row in table] == ["true"] + 20 * ["false"]
    assert int(table[0]["value"]) > 300
    assert "of which first" in run(COMMAND, "stat", "--", LAUNCHES, "touch", env=uncached).stderr
    rest = only(stat("-e", "page-faults", "--skip-first", "--", LAUNCHES, "touch", env=uncached), launches=20)
    assert abs(int(rest["value"]) - 20 * 256) <= 40
