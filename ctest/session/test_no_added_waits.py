"""A program that ends without clpmu ends with it, and its launches are counted."""

from itertools import product

from tool import BIN, Row, Variables, Word, run, stat

WAITS = BIN / "waits"
POCLS = ["pocl", "pocl_current"]
RUNTIMES = ["pocl", "rusticl", "pocl_current", "intel"]
# rusticl 22 has no out-of-order queues.
QUEUES = [("rusticl", 0), *product([*POCLS, "intel"], [0, 1])]


def launches(runtime: str, *words: Word) -> list[Row]:
    run(WAITS, *words, runtime=runtime)
    return stat("-e", "page-faults", "--per-launch", "--", WAITS, *words, runtime=runtime)


def statuses(runtime: str, *words: Word) -> list[str]:
    return [row["status"] for row in launches(runtime, *words)]


def test_thousands_of_commands_on_an_out_of_order_queue_are_each_counted_alone() -> None:
    for runtime in POCLS:
        table = [row for row in launches(runtime, "many_out_of_order") if row["kernel"] == "touch"]
        assert len(table) == 4000 and {row["status"] for row in table} == {"exact"}
        values = sorted(int(row["value"]) for row in table if row["first"] == "false")
        assert values[0] == values[3900] == 16 and values[-1] < 32


def test_a_later_launch_overtakes_one_that_waits_for_the_program() -> None:
    for runtime in POCLS:
        assert statuses(runtime, "later_launch_first") == 3 * ["exact"]


def test_a_refused_command_leaves_nothing_that_waits() -> None:
    for runtime, out_of_order in QUEUES:
        assert statuses(runtime, "refused_behind_a_user_event", out_of_order) == 2 * ["exact"]


def test_a_callback_may_wait_for_a_lock_whose_holder_waits_for_the_launch() -> None:
    # rusticl itself answers nothing about an event while its callback runs.
    for runtime, how in [("rusticl", 0), *product(POCLS, [0, 1, 2])]:
        assert statuses(runtime, "callback_takes_a_lock", how) == 6 * ["exact"]


def test_another_threads_marker_does_not_come_between_a_launch_and_its_end() -> None:
    for runtime in POCLS:
        counted = statuses(runtime, "marker_from_another_thread")
        assert len(counted) > 601 and set(counted) == {"exact"}


def test_a_blocking_read_does_not_keep_other_threads_off_its_queue() -> None:
    for runtime in POCLS:
        assert statuses(runtime, "blocking_read_in_another_thread") == 2 * ["exact"]


def test_objects_are_freed_with_no_further_call() -> None:
    for runtime, out_of_order in QUEUES:
        (row,) = launches(runtime, "releases_everything_early", out_of_order)
        assert int(row["value"]) >= 4096


def test_a_device_with_no_workers_runs_deferred_commands() -> None:
    words: list[Word] = ["-e", "page-faults", "--per-launch", "--", WAITS, "deferred_commands"]
    table = stat(*words, runtime="pocl_current", env={"POCL_DEVICES": "basic"})
    assert len(table) == 3 and all(row["value"] for row in table)


def test_a_slow_callback_keeps_its_event() -> None:
    # These make a use after free crash.
    poison: Variables = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0", "MALLOC_PERTURB_": 165}
    for runtime in RUNTIMES:
        table = stat(
            "-e", "faults", "--per-launch", "--", WAITS, "slow_callback", runtime=runtime, env=poison
        )
        assert [row["status"] for row in table] == 2 * ["exact"]
