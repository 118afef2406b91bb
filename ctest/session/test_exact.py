"""`exact` means that nothing else is in the count."""

import shutil
from pathlib import Path

from tool import BIN, LAUNCHES, LIBRARY, Row, Variables, Word, launch_counts, rows, run, stat

OTHER_WORK = BIN / "other_work"
POCLS = ["pocl", "pocl_current"]


def launches(*words: Word, runtime: str = "pocl", env: Variables | None = None) -> list[Row]:
    table = stat("-e", "page-faults", "--per-launch", *words, runtime=runtime, env=env)
    return sorted(table, key=lambda row: int(row["launch"]))


def statuses(table: list[Row], kernel: str) -> list[str]:
    return [row["status"] for row in table if row["kernel"] == kernel]


def check_marked(case: str, runtime: str, env: Variables | None = None) -> list[Row]:
    table = launches("--", OTHER_WORK, case, runtime=runtime, env=env)
    assert (statuses(table, "waiter"), statuses(table, "empty")) == (3 * ["overlapped"], ["exact"])
    return table


def test_a_command_buffer_beside_a_kernel_marks_it() -> None:
    for runtime in POCLS:
        assert statuses(check_marked("command_buffer", runtime), "noise") == 3 * ["overlapped"]


def test_an_extensions_transfer_beside_a_kernel_marks_it() -> None:
    check_marked("known_extension", "pocl_current")
    check_marked("unknown_extension", "pocl_current")


def test_a_second_device_on_the_same_workers_marks_both() -> None:
    for runtime, devices in [("pocl", "pthread pthread"), ("pocl_current", "cpu cpu")]:
        table = check_marked("second_device", runtime, {"POCL_DEVICES": devices})
        assert statuses(table, "noise") == 3 * ["overlapped"]
        device = {row["kernel"]: row["device"] for row in table}
        assert device["noise"] == device["waiter"] + " #2"


def test_a_command_from_before_the_second_queue_is_seen() -> None:
    for runtime in POCLS:
        table = launches("--", OTHER_WORK, "command_from_before_the_second_queue", runtime=runtime)
        assert statuses(table, "empty") == ["overlapped", "exact"]


def test_a_callback_is_in_no_launchs_count_or_time() -> None:
    for runtime, tolerance in [("pocl", 4), ("rusticl", 8), ("pocl_current", 4), ("intel", 4)]:
        table = launches("--", OTHER_WORK, "callbacks", runtime=runtime)[18:]
        assert statuses(table, "touch") == 6 * ["exact"]
        assert all(abs(int(row["value"]) - 256) <= tolerance for row in table), (runtime, table)
        assert min(int(row["time_ns"]) for row in table[0::2]) < 200_000_000
        assert min(int(row["time_ns"]) for row in table[1::2]) < 200_000_000


def test_a_launch_for_which_the_runtime_compiles_again_is_marked_first() -> None:
    for runtime in POCLS:
        table = launches("--", OTHER_WORK, "compiles_again", runtime=runtime, env={"POCL_KERNEL_CACHE": 0})
        assert [row["launch"] for row in table if row["first"] == "true"] == ["1", "19"]
        assert int(table[18]["value"]) > 260 and abs(int(table[20]["value"]) - 256) <= 4


def test_filters_pick_the_right_launches_under_threads() -> None:
    wanted = [*range(1, 3900, 3), 4000]
    table = launches(
        "--launches", ",".join(map(str, [*wanted, 4001])), "--", OTHER_WORK, "launches_from_threads"
    )
    assert [int(row["launch"]) for row in table] == wanted and all(row["value"] for row in table)


def test_copies_of_the_library_count_once() -> None:
    first, second = (shutil.copy(LIBRARY, Path(name).absolute()) for name in ["a.so", "b.so"])
    routes: list[Variables] = [
        {"LD_PRELOAD": first},
        {"OPENCL_LAYERS": first},
        {"LD_PRELOAD": f"{first}:{second}", "OPENCL_LAYERS": second},
    ]
    for route in routes:
        assert launch_counts(stat("--", LAUNCHES, "pages", env=route)) == {"touch": 2, "noise": 20}
        settings = {"CLPMU_EVENTS": "page-faults", "CLPMU_FORMAT": "csv"}
        report = run(BIN / "launches_linked", "pages", env={**route, **settings}).stderr
        assert [row["launches"] for row in rows(report) if row["kernel"] == "noise"] == ["20"]


def test_impossible_time_stamps_give_no_time() -> None:
    posing = {"OPENCL_LAYERS": BIN / "libposing_layer.so"}
    timed = launches("--", LAUNCHES, "touch", env=posing)
    assert len(timed) == 21 and all(int(row["time_ns"]) > 1000 for row in timed)
    # rusticl 22 says that every command starts at 2 ns and ends at 3.
    untimed = launches("--", LAUNCHES, "touch", runtime="rusticl", env=posing)
    assert len(untimed) == 21 and all(row["time_ns"] == "" or int(row["time_ns"]) > 1000 for row in untimed)


def test_the_programs_own_window_and_its_launches_do_not_mark_each_other() -> None:
    for runtime in POCLS:
        assert statuses(launches("--", OTHER_WORK, "own_window", runtime=runtime), "empty") == 2 * ["exact"]


def test_a_launch_from_a_native_kernel_is_counted_on_a_device_with_no_workers() -> None:
    for runtime in POCLS:
        (row,) = launches(
            "--", OTHER_WORK, "native_kernel_launches", runtime=runtime, env={"POCL_DEVICES": "basic"}
        )
        assert row["kernel"] == "empty" and row["value"]
