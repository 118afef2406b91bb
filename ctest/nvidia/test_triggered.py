"""Triggered windows and several passes, on the stand-in for an NVIDIA GPU."""

from pathlib import Path

import pytest
from stand_in_gpu import GROUPS, TRIGGERED, check_random_program, stand_in, stand_in_without
from tool import BIN, COMMAND, Row, Word, only, rows, run, stat

TWO_PASSES = "smsp__thread_inst_executed.sum"
TRIGGER = "NVPW_GPU_PeriodicSampler_CpuTrigger"
LAUNCHES: list[Word] = ["--", BIN / "gpu_launches", "stream", 4, 5, 400]


def values(table: list[Row], counter: str) -> list[tuple[str, str]]:
    return [(row["value"], row["status"]) for row in table if row["counter"] == counter]


def uses_triggers(*words: Word, chip: str = "GH100") -> bool:
    Path("calls").write_text("")
    run(*words, env=stand_in() | {"STAND_IN_LOG": "calls", "STAND_IN_CHIP": chip})
    calls = Path("calls").read_text()
    assert (TRIGGER in calls) != ("cuptiPmSamplingStart" in calls)
    return TRIGGER in calls


def test_the_stream_counts_launches_unless_it_cannot_serve() -> None:
    for chip, options, expected in [
        ("GH100", [], False),
        ("GH100", ["-e", TRIGGERED], True),
        ("GH100", ["-e", "l2-hit-rate"], True),
        ("GH100", ["-e", "l2-hit-rate", "--no-serialize"], False),
        ("TU102", [], True),
    ]:
        assert uses_triggers(COMMAND, "stat", "-o", "out.csv", *options, *LAUNCHES, chip=chip) == expected
        statuses = {row["status"] for row in rows(Path("out.csv").read_text())}
        assert statuses == {"interpolated" if "--no-serialize" in options else "exact"}, (chip, options)
    assert uses_triggers(BIN / "gpu_api", "passes_follow_each_other_in_queue_order")


def test_each_launch_has_a_sample_of_its_own() -> None:
    options = ["-e", TRIGGERED, "--per-launch", "--kernel", "arithmetic"]
    table = stat(*options, "--", BIN / "gpu_launches", "stream", 200, 5, 400, 2, env=stand_in())
    assert values(table, TRIGGERED) == 208 * [("5", "exact")]
    statuses = check_random_program(
        3, 200, ["-e", TRIGGERED, "--kernel", "tally"], "pocl_current", stand_in()
    )
    assert statuses["exact"] > 0.9 * statuses.total()


def test_what_needs_triggers_says_why_it_has_none() -> None:
    table = stat("-e", f"{GROUPS},{TRIGGERED}", "--no-serialize", *LAUNCHES, env=stand_in())
    assert "leave out --no-serialize" in only(table, counter=TRIGGERED, status="unavailable")["reason"]
    only(table, counter=GROUPS, value=60)
    counters = f"{GROUPS},{TRIGGERED},{TWO_PASSES}"
    table = stat("-e", counters, *LAUNCHES, env=stand_in(library=stand_in_without(TRIGGER)))
    assert values(table, GROUPS) == [("60", "exact")]
    for counter in [TRIGGERED, TWO_PASSES]:
        assert f"it lacks {TRIGGER}" in only(table, counter=counter, status="unavailable")["reason"]


def test_idle_time_is_taken_out_of_clocks_or_marked() -> None:
    clocks = (
        "gpu__time_duration.sum,sm__cycles_elapsed.avg,sm__cycles_elapsed.avg.per_second,gr__cycles_idle.sum"
    )
    for counters in [clocks, f"{clocks},{TRIGGERED}"]:
        table = stat("-e", counters, "--per-launch", *LAUNCHES, env=stand_in())
        assert {status for _, status in values(table, "gr__cycles_idle.sum")} == {"interpolated"}
        for launch in range(1, 13):
            time_ns = int(only(table, launch=launch, counter="gpu__time_duration.sum")["time_ns"])
            for counter, truth in zip(clocks.split(","), [time_ns, 2 * time_ns, 2e9], strict=False):
                row = only(table, launch=launch, counter=counter, status="exact")
                assert float(row["value"]) == pytest.approx(truth, rel=1e-4)


def test_without_a_replay_the_other_counters_still_come() -> None:
    said = run(
        COMMAND, "stat", "-o", "out.csv", "-e", f"{GROUPS},{TWO_PASSES}", *LAUNCHES, env=stand_in()
    ).stderr
    assert f"{TWO_PASSES} needs 2 passes" in said and "--replay, which runs the program 3 times" in said
    table = rows(Path("out.csv").read_text())
    assert values(table, GROUPS) == [("60", "exact")]
    assert "--replay" in only(table, counter=TWO_PASSES, status="unavailable")["reason"]


def test_replay_counts_a_metric_of_several_passes() -> None:
    Path("lanes.ini").write_text(f"[lanes]\nformula = {TWO_PASSES} / sm__inst_executed")
    program = f"echo >> runs; '{BIN}/gpu_launches' bursts; true"
    for counters, runs in [("lanes", 3), (TWO_PASSES, 2)]:
        Path("runs").write_text("")
        options = ["--replay", "--metrics", "lanes.ini", "--per-launch", "-e", counters]
        table = stat(*options, "--", "sh", "-c", program, env=stand_in())
        assert Path("runs").read_text() == runs * "\n"
        assert values(table, TWO_PASSES) == [(str(9600 * (4 + launch % 13)), "exact") for launch in range(24)]
        assert values(table, "lanes") == (24 * [("32", "exact")] if counters == "lanes" else [])


def test_a_pass_that_is_lost_gives_no_value() -> None:
    program = f"'{BIN}/gpu_launches' stream 4 5 400"
    for later, cause in [
        (
            "export STAND_IN_FAIL='gpu_launches NVPW_GPU_PeriodicSampler_BeginSession_V2 20 0 0 -1'",
            "another program",
        ),
        ("exit", "had no such launch"),
    ]:
        script = f'if [ "$CLPMU_PASS" = 1 ]; then {later}; fi; exec {program}'
        row = only(stat("--replay", "-e", TWO_PASSES, "--", "sh", "-c", script, env=stand_in()), value="")
        assert cause in row["reason"]


def test_a_preloaded_library_counts_what_fits_one_run() -> None:
    library = COMMAND.with_name("libclpmu.so")
    variables: dict[str, Word] = {
        "LD_PRELOAD": library,
        "CLPMU_EVENTS": f"{GROUPS},{TWO_PASSES}",
        "CLPMU_OUTPUT": "out.csv",
    }
    run(*LAUNCHES[1:], env=stand_in() | variables)
    table = rows(Path("out.csv").read_text())
    assert values(table, GROUPS) == [("60", "exact")]
    assert "--replay" in only(table, counter=TWO_PASSES, status="unavailable")["reason"]


def test_the_native_api_counts_now_and_in_passes() -> None:
    run(BIN / "gpu_native", "extremes_come_straight_from_the_window", env=stand_in())
    run(BIN / "gpu_native", "passes_inside_one_run_give_one_result", env=stand_in())
    run(BIN / "gpu_native", "a_pass_loses_nothing_to_the_windows_inside_it", env=stand_in())
    run(
        BIN / "gpu_native", "a_window_loses_nothing_to_those_that_begin_and_end_in_it", 5, 400, env=stand_in()
    )


def test_a_gpu_is_listed_with_no_opencl() -> None:
    Path("none").mkdir()
    variables = stand_in() | {"OCL_ICD_VENDORS": "none/"}
    table = rows(run(COMMAND, "list", "--format", "csv", GROUPS, env=variables).stdout)
    only(table, device="Stand-in GPU #2", counter=GROUPS, available="true")


def test_a_unit_that_this_gpu_lacks_is_named() -> None:
    table = rows(run(COMMAND, "list", "--format", "csv", "nvl?x__bytes.sum", env=stand_in()).stdout)
    assert "on this GPU it is absent" in only(table, counter="nvlrx__bytes.sum", available="false")["reason"]
    only(table, counter="nvltx__bytes.sum", available="true")
