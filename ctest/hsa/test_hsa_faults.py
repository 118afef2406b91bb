"""Every call to the HSA runtime and to aqlprofile going wrong, on the simulated GPU."""

import time
from pathlib import Path

from amd import FIRST, SECOND, code_object, simulated, stand_in, values
from amd_faults import Fault, calls_of, check_value, sweep
from tool import BIN, COMMAND, Row, Variables, Word, only, rows, run

# They return no status.
CANNOT_FAIL = {
    "hsa_signal_load_scacquire",
    "hsa_signal_store_screlease",
    "hsa_signal_wait_scacquire",
    "hsa_queue_load_read_index_scacquire",
    "hsa_queue_load_write_index_relaxed",
    "hsa_queue_add_write_index_relaxed",
}
CAN_BE_SHORT = {
    "hsa_system_get_info",
    "hsa_system_get_major_extension_table",
    "hsa_iterate_agents",
    "hsa_agent_get_info",
    "hsa_amd_agent_iterate_memory_pools",
    "hsa_amd_memory_pool_get_info",
    "hsa_amd_profiling_set_profiler_enabled",
    "hsa_amd_profiling_get_dispatch_time",
    "hsa_executable_symbol_get_info",
    "aqlprofile_validate_event",
    "aqlprofile_get_info",
    "aqlprofile_iterate_data",
}
KERNEL_US = 300


def host_trial(variables: Variables, fault: Fault | None) -> None:
    # With two dies, the first half of the samples has every event.
    env = simulated(SIMULATED_DIES=2, **variables)
    rounds = run(BIN / "hsa_faulty_host", "counts_and_traces", runtime="none", env=env).stdout.splitlines()
    assert len(rounds) == 3
    if not fault:
        assert rounds == ["2 1"] * 3
    elif fault.first == fault.last and fault.kind != "MISSING" and fault.name != "hsa_init":
        assert rounds.count("2 1") >= 2, "one failure spoilt later rounds"


def counted(case: str, variables: Variables, *options: Word) -> tuple[list[Row], str]:
    """The launches of a case that prints "done", and what clpmu said."""
    tools = stand_in("faulty_runtime")
    env = simulated(HSA_TOOLS_LIB=tools, SIMULATED_DIES=2, SIMULATED_KERNEL_US=KERNEL_US, **variables)
    words = ["--per-launch", *options, "-e", "SQ_WAVES,TCC_HIT", "--", BIN / "hsa_faulty_program", case]
    finished = run(COMMAND, "stat", "-o", "stat.csv", *words, runtime="none", env=env)
    assert finished.stdout == "done\n" and "a bug" not in finished.stderr
    assert "is cut off" not in finished.stderr
    return rows(Path("stat.csv").read_text()), finished.stderr


def check_launches(variables: Variables, fault: Fault | None) -> list[Row]:
    began = time.monotonic_ns()
    table, said = counted("checks_that_each_kernel_ran_once", variables)
    for row in table:
        waves = 7 if row["global_size"] == str(7 * 64) else 10 * int(row["launch"])
        check_value(row, waves if row["counter"] == "SQ_WAVES" else waves * 18 * 528)
        if row["time_ns"]:
            start, duration = int(row["start_ns"]), int(row["time_ns"])
            assert began < start and KERNEL_US * 1000 <= duration < time.monotonic_ns() - start, row
    assert len(table) >= 16 or "not counted" in said or "No HSA kernel is counted" in said, said
    assert fault or len(table) == 16
    return table


def command_trial(variables: Variables, fault: Fault | None) -> None:
    table = check_launches(variables, fault)
    assert fault or all(row["status"] == "exact" and row["time_ns"] for row in table)


def test_the_api_gives_the_right_value_or_the_reason() -> None:
    sweep(host_trial, CAN_BE_SHORT, places=5)


def test_a_counted_program_runs_and_no_value_is_false() -> None:
    sweep(command_trial, CAN_BE_SHORT, places=3)


def test_the_sweeps_reach_every_function_that_clpmu_looks_up() -> None:
    calls = {*calls_of(host_trial, None), *calls_of(command_trial, None)}
    symbols = {call.removeprefix("symbol ") for call in calls if call.startswith("symbol ")}
    assert symbols - calls == CANNOT_FAIL | {"aqlprofile_error_string"}


def test_without_turns_a_failure_keeps_its_own_reason() -> None:
    # The first kernel holds the two buffers that were made when the counters were opened.
    fault = Fault("hsa_amd_agents_allow_access", "EXHAUSTED", 3, 3)
    table, _ = counted("waits_for_a_later_kernel", {"FAULT": str(fault)}, "--no-serialize")
    assert "ran out of resources" in only(table, kernel=SECOND, counter="SQ_WAVES", status="lost")["reason"]


def test_a_kernel_whose_name_cannot_be_had_goes_by_its_address() -> None:
    kernels = code_object("gfx90a")

    def trial(variables: Variables, fault: Fault | None) -> None:
        names = {row["kernel"] for row in check_launches({**variables, "CODE_OBJECT": kernels}, fault)}
        addresses = {name for name in names if name.startswith("kernel at 0x")}
        assert len(names) == 2 and names - addresses <= {"first", "second"} and bool(addresses) == bool(fault)

    sweep(trial, CAN_BE_SHORT, places=4, only={"hsa_executable_symbol_get_info"})


def test_a_kernel_that_took_no_turn_casts_doubt_on_the_other_queue() -> None:
    fault = Fault("hsa_amd_signal_async_handler", "FAILS", 1, 1)
    table = check_launches({"FAULT": str(fault)}, fault)
    assert {row["status"] for row in table if row["kernel"] == SECOND} == {"overlapped"}
    assert {row["status"] for row in table if row["kernel"] == FIRST} == {"lost", "exact"}


def test_a_fork_child_leaves_the_parents_launches_alone() -> None:
    table, _ = counted("forks_with_a_launch_queued", {})
    assert values(table, FIRST, "SQ_WAVES") == [10, 20, 30]


def test_aqlprofile_is_not_called_once_the_results_are_out() -> None:
    def trial(variables: Variables, _: Fault | None) -> None:
        table, said = counted("exits_with_a_launch_queued", variables)
        assert values(table, FIRST, "SQ_WAVES") == [10] and "1 launch" in said

    calls = calls_of(trial, None)
    assert not [call for call in calls[calls.index("last exit handler") :] if call.startswith("aqlprofile")]
