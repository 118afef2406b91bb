"""The command, with an unmodified HSA program on the simulated GPU."""

from collections import Counter
from pathlib import Path

import pytest
from amd import FIRST, PROGRAM, SECOND, simulated, stand_in, values, verify_first_gpu
from tool import COMMAND, LIBRARY, Row, Word, only, rows, run, stat
from workload import line_of, screen

GPU = "gfx90a (HSA GPU 0)"
SELECT = "HSA_THREAD_TRACE_SELECT_"


def launches(*words: Word, options: tuple[str, ...] = (), **variables: Word) -> list[Row]:
    env = simulated(**variables)
    return stat(
        "--per-launch", *options, "-e", "SQ_WAVES,TCC_HIT", "--", PROGRAM, *words, runtime="none", env=env
    )


def test_each_dispatch_gets_its_own_total_far_beyond_the_queues_size() -> None:
    table = launches("one_queue", 1500, SIMULATED_DIES=2)
    waves = [10 * launch for launch in range(1, 1501)]
    assert values(table, FIRST, "SQ_WAVES") == waves
    assert values(table, FIRST, "TCC_HIT") == [count * 18 * 528 for count in waves]
    assert values(table, SECOND, "SQ_WAVES") == [7]


def test_the_check_for_real_cards_passes_and_kernels_have_names() -> None:
    verify_first_gpu(simulated())


def test_two_queues_take_turns() -> None:
    table = launches("two_queues", SIMULATED_KERNEL_US=500)
    assert values(table, FIRST, "SQ_WAVES") == list(range(10, 410, 10))
    assert values(table, SECOND, "SQ_WAVES") == [7] * 40


def test_without_turns_nothing_claims_to_be_exact() -> None:
    table = launches("waits_for_a_later_kernel", options=("--no-serialize",))
    assert only(table, kernel=FIRST, counter="SQ_WAVES")["status"] == "overlapped"
    lost = only(table, kernel=SECOND, counter="SQ_WAVES")
    assert (lost["status"], lost["value"]) == ("lost", "") and "--no-serialize" in lost["reason"]


def test_time_alone_needs_no_turns_and_no_aqlprofile() -> None:
    env = simulated("driver", SIMULATED_KERNEL_US=500)
    table = stat("--per-launch", "-e", "time", "--", PROGRAM, "two_queues", runtime="none", env=env)
    times = values(table, FIRST, "time") + values(table, SECOND, "time")
    assert len(times) == 80 and min(times) >= 500_000


def test_a_full_queue_may_wait_for_a_later_kernel() -> None:
    table = launches("waits_for_a_later_kernel", 63)
    assert (values(table, FIRST, "SQ_WAVES"), values(table, SECOND, "SQ_WAVES")) == ([10] * 63, [7])


def test_one_doorbell_may_cover_more_dispatches_than_have_room() -> None:
    table = launches("one_queue", 400, HSA_TOOLS_LIB=stand_in("batching_runtime"))
    assert values(table, FIRST, "SQ_WAVES") == list(range(10, 4010, 10))


def test_the_runtimes_own_thread_may_launch_more_than_has_room() -> None:
    table = launches("launches_on_the_runtimes_thread", 400)
    assert values(table, FIRST, "SQ_WAVES") == list(range(10, 4010, 10))


def test_a_cooperative_queue_casts_doubt_once_it_is_used() -> None:
    assert values(launches("uses_a_cooperative_queue", 0), FIRST, "SQ_WAVES") == [10]
    only(launches("uses_a_cooperative_queue", 1), counter="SQ_WAVES", value=10, status="overlapped")


def test_a_rate_is_over_the_kernels_own_time() -> None:
    words: list[Word] = ["--per-launch", "-e", "instruction-rate", "--", PROGRAM, "one_queue"]
    table = stat(*words, runtime="none", env=simulated(SIMULATED_KERNEL_US=2000))
    row = only(table, kernel=SECOND, counter="instruction-rate")
    assert float(row["value"]) == pytest.approx(7 * (27 + 57) * 1e9 / int(row["time_ns"]), rel=1e-3)


def test_the_last_kernel_is_counted_however_the_program_ends() -> None:
    assert values(launches("exits_without_cleaning_up"), SECOND, "SQ_WAVES") == [7]
    assert values(launches("starts_the_runtime_again"), SECOND, "SQ_WAVES") == [7, 7]


def test_a_destroyed_queue_loses_its_own_kernels_and_no_others() -> None:
    for options in ((), ("--no-serialize",)):
        table = launches("destroys_a_blocked_queue", options=options)
        assert "was destroyed" in only(table, kernel=FIRST, counter="SQ_WAVES", status="lost")["reason"]
        only(table, kernel=SECOND, counter="SQ_WAVES", value=7)


def test_an_extended_dispatch_casts_doubt_on_other_queues() -> None:
    only(launches("uses_an_extended_dispatch"), counter="SQ_WAVES", value=10, status="overlapped")


def test_kernels_are_timed() -> None:
    durations = [int(row["time_ns"]) for row in launches("one_queue", SIMULATED_KERNEL_US=20000)]
    assert len(durations) == 8 and min(durations) >= 20_000_000


def test_the_variables_alone_give_the_default_set() -> None:
    env = simulated(HSA_TOOLS_LIB=LIBRARY, CLPMU_EVENTS="default", CLPMU_FORMAT="csv")
    finished = run(PROGRAM, "one_queue", runtime="none", env=env)
    assert finished.stdout == "done\n"
    only(
        rows(finished.stderr),
        kernel=FIRST,
        launches=3,
        counter="SQ_INSTS_VALU",
        value=60 * 27,
        status="exact",
    )


def test_without_aqlprofile_the_program_runs_and_each_value_has_the_fix() -> None:
    table = stat("-e", "SQ_WAVES", "--", PROGRAM, "one_queue", runtime="none", env=simulated("driver"))
    row = only(table, kernel=FIRST, launches=3, value="", status="unavailable")
    assert "install hsa-amd-aqlprofile" in row["reason"]


def test_too_many_counters_are_refused_before_the_program_starts() -> None:
    words = ["stat", "-e", "TA:1,TA:2,TA:3", "--", str(PROGRAM), "one_queue"]
    finished = run(COMMAND, *words, runtime="none", env=simulated(), status=None)
    assert finished.returncode and not finished.stdout and "-e TA:1,TA:2 and then -e TA:3" in finished.stderr


def test_list_shows_the_agent_with_amds_numbers() -> None:
    table = rows(run(COMMAND, "list", "--format", "csv", runtime="none", env=simulated()).stdout)
    only(table, device=GPU, counter="SQ_WAVES", block=14, event=4, scope="device", available="true")
    only(table, device=GPU, counter="TCC_HIT[15]", block=56, event=17)
    only(table, device=GPU, counter="TCC_HIT[16]", block="")
    only(table, device=GPU, counter="TCC_HIT", block="")


def trace_findings(status: int, env: dict[str, str]) -> list[Row]:
    table = rows(run(COMMAND, "check", "--format", "csv", runtime="none", env=env, status=status).stdout)
    return [row for row in table if row["subject"] == "thread trace"]


def test_check_shows_the_resolved_trace_settings() -> None:
    assert "CU=0x0 VMID=0x0 MASK=0x0 TOKEN_MASK1=0x0 TOKEN_MASK2=0x0" in only(trace_findings(0, {}))["detail"]
    assert (
        "CU=0xA VMID=0x2 " in only(trace_findings(0, {SELECT + "CU": "a", SELECT + "VMID": "0x2"}))["detail"]
    )
    wide = trace_findings(0, {SELECT + "MASK": "CF80", "CLPMU_TRACE_WIDE_LIMITS": "1"})
    assert "MASK=0xCF80" in only(wide, status="ok")["detail"]
    assert "set all three" in only(wide, status="unavailable")["detail"]


def test_check_fails_on_a_bad_trace_setting() -> None:
    for name, value, rule in [
        ("CU", "10", "at most 15"),
        ("CU", "3zz", "hexadecimal"),
        ("VMID", "3", "at most 2"),
        ("MASK", "CF80", "0xC0D0"),
        ("TOKEN_MASK1", "1000000", "0xFF000000"),
        ("TOKEN_MASK2", "10000", "0xFFFF0000"),
    ]:
        detail = only(trace_findings(1, {SELECT + name: value}), status="invalid")["detail"]
        assert f"{SELECT}{name}={value}" in detail and rule in detail


def test_kernels_and_launches_can_be_chosen() -> None:
    table = launches("one_queue", 20, options=("--kernel", "*0x6600", "--launches", "3,19-"))
    assert values(table, FIRST, "SQ_WAVES") == [30, 190, 200] and len(table) == 6


def test_the_default_set_takes_one_line_of_a_screen() -> None:
    run(COMMAND, "record", "-o", "run", "--", PROGRAM, "one_queue", 4, runtime="none", env=simulated())
    text = screen("run")
    assert "100" in line_of(text, FIRST) and "waves" in text and "SQ_" not in text


def test_passes_are_spread_over_launches_and_marked() -> None:
    options = ["--repeat-launches", "--per-launch", "-e", "TA:1,TA:2,TA:3,SQ_WAVES"]
    table = stat(*options, "--", PROGRAM, "two_queues", runtime="none", env=simulated())
    waves = [row for row in table if (row["kernel"], row["counter"]) == (SECOND, "SQ_WAVES")]
    assert Counter((row["value"], row["status"]) for row in waves) == {
        ("", "unavailable"): 20,
        ("7", "interpolated"): 20,
    }


def test_findings_say_that_they_have_not_run_on_hardware() -> None:
    words: list[Word] = ["-o", "out.csv", "--", PROGRAM, "two_queues"]
    for chip in [simulated(), simulated(SIMULATED_CHIP=1030)]:
        run(COMMAND, "explain", *words, runtime="none", env=chip)
        first = only(rows(Path("out.csv").read_text()), kernel=SECOND, rank=1)
        assert first["finding"] != "unmeasured" and "not been run on hardware" in first["evidence"], first
