"""Intel's CPU runtime, whose kernels run on TBB's workers and on the threads that wait for them."""

from tool import BIN, COMMAND, LIBRARY, only, rows, run, stat

WAITING_THREADS = BIN / "waiting_threads"


def test_a_launch_has_the_share_of_each_thread_that_waits_and_no_other() -> None:
    table = stat("-e", "page-faults", "--per-launch", "--", WAITING_THREADS, "every_way", runtime="intel")
    assert len(table) == 19 and {(row["scope"], row["status"]) for row in table} == {("workers", "exact")}
    assert all(8192 <= int(row["value"]) <= 8192 + 64 for row in table[1:]), [row["value"] for row in table]


def test_so_has_a_window_of_amds_api() -> None:
    for route in ["LD_PRELOAD", "OPENCL_LAYERS"]:
        run(WAITING_THREADS, "every_way", 1, runtime="intel", env={route: LIBRARY})


def test_the_scope_is_the_process_where_waits_cannot_be_seen() -> None:
    run(BIN / "waiting_threads_embedded", "unseen_waits", runtime="intel")


def test_the_list_has_the_scope_before_any_context_is_made() -> None:
    listed = rows(run(COMMAND, "list", "page-faults", "--format", "csv", runtime="intel").stdout)
    assert only(listed, counter="page-faults")["scope"] == "workers"
