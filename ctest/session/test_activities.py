"""Transfers, builds, waits, ranges and command buffers, and timing with no counters."""

import shutil
import time
from itertools import product
from pathlib import Path
from statistics import median

import pytest
from recorded import Activity, Recorded, named
from tool import BIN, COMMAND, LIBRARY, Variables, Word, only, run, stat

PROGRAM = BIN / "activities"
POCLS = ["pocl", "pocl_current"]
STAMPING = [*POCLS, "intel"]
MODES = ["page-faults", "time"]
AT_LAUNCH = "compilation at first launch"
MILLISECOND = 1_000_000


def record(
    *words: Word,
    events: str,
    runtime: str = "pocl",
    env: Variables | None = None,
    options: tuple[Word, ...] = (),
) -> tuple[Recorded, list[str]]:
    """The one recording of a run, and the lines that it printed."""
    shutil.rmtree("run", ignore_errors=True)
    printed = run(
        COMMAND, "record", "-o", "run", "-e", events, *options, "--", *words, runtime=runtime, env=env
    )
    [file] = Path("run").iterdir()
    return Recorded(file), printed.stdout.splitlines()


def described(transfers: list[Activity]) -> list[str]:
    return sorted(f"{one.name} {one.direction} {-1 if one.size is None else one.size}" for one in transfers)


def check_transfers(runtime: str, *case: Word) -> None:
    for events in MODES:
        recorded, expected = record(PROGRAM, *case, events=events, runtime=runtime)
        assert described(recorded.transfers) == sorted(expected), (runtime, events)
        for transfer in recorded.transfers:
            if runtime == "rusticl":
                assert transfer.start is None
            else:
                assert transfer.lies_in(recorded.started, recorded.ended), (runtime, transfer)


def test_each_transfer_of_a_buffer_has_its_direction_and_bytes() -> None:
    for runtime in [*POCLS, "rusticl", "oclgrind", "intel"]:
        check_transfers(runtime, "buffers")


def test_so_has_each_on_an_out_of_order_queue() -> None:
    for runtime in POCLS:
        check_transfers(runtime, "buffers", 1)


def test_so_has_each_of_an_image_or_of_shared_memory() -> None:
    for runtime, case in product(STAMPING, ["images", "shared_memory"]):
        check_transfers(runtime, case)


def test_so_has_an_extensions_copy() -> None:
    recorded, _ = record(BIN / "other_work", "known_extension", events="page-faults", runtime="pocl_current")
    assert set(described(recorded.transfers)) == {f"clEnqueueMemcpyINTEL unknown {1 << 20}"}
    assert len(named(recorded.waits, "clEnqueueMemcpyINTEL")) == len(recorded.transfers)


def test_each_route_records_everything_once() -> None:
    routes: list[Variables] = [
        {"LD_PRELOAD": LIBRARY},
        # With its name in the list already, the library does not offer itself as a layer.
        {"LD_PRELOAD": LIBRARY, "OPENCL_LAYERS": "/none/libclpmu.so"},
        {"OPENCL_LAYERS": LIBRARY},
    ]
    for index, (route, events) in enumerate(product(routes, MODES)):
        settings = {**route, "CLPMU_EVENTS": events, "CLPMU_OUTPUT": f"{index}/"}
        expected = run(PROGRAM, "buffers", env=settings).stdout.splitlines()
        [recorded] = map(Recorded, Path(str(index)).iterdir())
        assert described(recorded.transfers) == sorted(expected)
        assert (len(recorded.builds), len(recorded.waits)) == (1, 6)


def test_a_wait_covers_its_transfer_and_a_transfer_none_of_its_time_in_the_queue() -> None:
    for runtime, events, is_profiled in product(STAMPING, MODES, [0, 1]):
        recorded, lines = record(PROGRAM, "waits", is_profiled, events=events, runtime=runtime)
        assert [wait.name for wait in recorded.waits] == [
            "clFinish",
            "clWaitForEvents",
            "clEnqueueReadBuffer",
        ]
        times = [list(map(int, lines[first : first + 4])) for first in range(0, 12, 4)]
        for wait, read, (began, let_go, ended, own) in zip(
            recorded.waits, recorded.transfers, times, strict=True
        ):
            assert wait.lies_in(began, ended) and wait.end > let_go and wait.duration > 50 * MILLISECOND
            assert read.lies_in(let_go, wait.end, slack=MILLISECOND), (runtime, events, read, let_go, wait)
            assert read.duration == own if is_profiled else read.duration > MILLISECOND


def test_each_build_has_its_options_and_source_and_leads_to_its_launches() -> None:
    for runtime, has_callbacks in product([*POCLS, "rusticl", "intel"], [0, 1]):
        recorded, _ = record(PROGRAM, "builds", has_callbacks, events="page-faults", runtime=runtime)
        calls = [build for build in recorded.builds if build.name != AT_LAUNCH][1:]
        assert [(build.name, build.options.strip(), build.source, build.succeeded) for build in calls] == [
            ("clBuildProgram", "-DWHOLE=1", "kernel void whole(void) {}", True),
            ("clCompileProgram", "-DPART=2", "kernel void part(void) {}", True),
            ("clLinkProgram", "-DPART=2", "kernel void part(void) {}", True),
            ("clBuildProgram", "", "this is no program", False),
        ], (runtime, has_callbacks)
        for build, launch in zip(calls[::2], recorded.launches, strict=True):
            assert build.hashes == launch.hashes != [0] and launch.lies_in(build.end, recorded.ended)
        # Intel's runtime has no cache, and a call with a callback returns long before this.
        assert runtime != "intel" or calls[0].duration > MILLISECOND


def test_compilation_at_a_first_launch_is_told_from_the_kernels_own_time() -> None:
    threaded: list[tuple[str, str, Variables]] = [
        (runtime, events, {}) for runtime, events in product(POCLS, MODES)
    ]
    single_threaded = [(runtime, "time", {"POCL_DEVICES": "basic"}) for runtime in POCLS]
    for index, (runtime, events, devices) in enumerate([*threaded, *single_threaded]):
        cold: Variables = {**devices, "POCL_CACHE_DIR": Path(str(index)).absolute()}
        recorded, lines = record(PROGRAM, "stamped_launches", events=events, runtime=runtime, env=cold)
        [compilation], first = named(recorded.builds, AT_LAUNCH), recorded.launches[0]
        assert compilation.duration > 5 * MILLISECOND and first.end - compilation.end == int(lines[0])


def test_time_alone_is_the_runtimes_own_and_opens_no_counter() -> None:
    for runtime in [*POCLS, "oclgrind", "intel"]:
        recorded, lines = record(PROGRAM, "stamped_launches", events="time", runtime=runtime)
        assert [*(launch.duration for launch in recorded.launches), 0] == list(map(int, lines)), runtime
    assert int(record(PROGRAM, "stamped_launches", events="page-faults")[1][-1]) > 0


def test_time_has_a_row_alone_or_beside_counters() -> None:
    for events, runtime in product(["time", "TIME,page-faults"], ["pocl", "rusticl"]):
        table = stat("-e", events, "--", PROGRAM, "stamped_launches", runtime=runtime)
        row = only(table, kernel="spin", counter="time", launches=3, unit="ns", status="exact")
        assert row["value"] == row["time_ns"] and int(row["value"]) > 3 * 10_000
        assert len(table) == len(events.split(","))


def test_time_alone_holds_nothing_back() -> None:
    for events, overlaps in [("time", True), ("page-faults", False)]:
        workers = {"POCL_MAX_PTHREAD_COUNT": 2}
        _, one, other = record(PROGRAM, "side_by_side", events=events, env=workers)[0].launches
        assert (max(one.end - one.duration, other.end - other.duration) < min(one.end, other.end)) == overlaps


def test_threads_lose_nothing() -> None:
    for runtime, events in product(STAMPING, MODES):
        recorded, _ = record(PROGRAM, "threads", events=events, runtime=runtime)
        assert (len(recorded.launches), len(recorded.transfers), len(recorded.waits)) == (2000, 4000, 2000)
        assert sum(transfer.size or 0 for transfer in recorded.transfers) == 2000 * 110
        assert len({wait.thread for wait in recorded.waits}) == 4 and not recorded.warnings


def test_what_is_refused_or_fails_is_no_transfer() -> None:
    for runtime, events in product(STAMPING, MODES):
        recorded, _ = record(PROGRAM, "failures", events=events, runtime=runtime)
        assert described(recorded.transfers) == ["clEnqueueWriteBuffer to-device 10"]
        assert [wait.name for wait in recorded.waits] == [
            "clEnqueueWriteBuffer",
            "clFinish",
        ] and not recorded.warnings


def test_an_early_end_keeps_what_was_waited_for() -> None:
    for events, is_abrupt in product(MODES, [0, 1]):
        recorded, _ = record(PROGRAM, "ends_early", is_abrupt, events=events)
        assert described(recorded.transfers) == ["clEnqueueWriteBuffer to-device 10"]
        assert len(recorded.launches) == 1 and (recorded.ended == 0) == is_abrupt
        assert is_abrupt or recorded.warnings == ["1 transfer had not finished when the program ended"]


def test_the_wall_time_is_anchored_and_holds_the_ranges() -> None:
    began, began_in_unix_time = time.monotonic_ns(), time.time_ns()
    recorded, _ = record(BIN / "phases", "nested", events="page-faults")
    assert began < recorded.started < recorded.ended < time.monotonic_ns()
    assert recorded.started_in_unix_time - began_in_unix_time == pytest.approx(
        recorded.started - began, abs=50 * MILLISECOND
    )
    set_up, inner, second, solve = recorded.ranges
    assert [set_up.name, solve.name] == [
        "set-up",
        "solve",
    ] and inner.name == second.name == 'solve/=smooth "x"'
    assert set_up.lies_in(recorded.started, solve.end - solve.duration)
    assert inner.lies_in(set_up.end, second.end - second.duration) and second.end <= solve.end
    assert all(build.range == "set-up" for build in named(recorded.builds, "clBuildProgram"))
    assert [wait.range for wait in recorded.waits] == 18 * ["set-up"] + [""]


def test_a_pause_leaves_out_transfers_and_waits_and_keeps_builds() -> None:
    recorded, _ = record(PROGRAM, "buffers", events="time", options=("--paused",))
    assert (len(recorded.transfers), len(recorded.waits), len(recorded.builds)) == (0, 0, 1)


def test_a_command_buffer_is_its_one_kernel_or_a_row_that_names_them() -> None:
    for runtime, is_out_of_order in product(POCLS, [0, 1]):
        program: list[Word] = [PROGRAM, "command_buffers", is_out_of_order]
        table = stat("--per-launch", "-e", "page-faults", "--", *program, runtime=runtime)
        for name, pages in [("touch", 512), ("command buffer: touch + 2 x noise", 1024)]:
            own = [row for row in table if row["kernel"] == name]
            assert len(own) == 20 and all(
                row["status"] == "exact" and int(row["value"]) >= pages for row in own
            )
            assert median(int(row["value"]) for row in own) == pytest.approx(pages, abs=4)
        only(table, kernel="touch", launch=1, global_size=512, local_size=16)
        # No page fault takes less than 100 ns.
        recorded, _ = record(*program, events="time", runtime=runtime)
        assert len(recorded.launches) == 40 and min(launch.duration for launch in recorded.launches) > 25_000
