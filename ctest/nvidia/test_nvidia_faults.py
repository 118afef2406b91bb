"""Every CUPTI and CUDA call, failed in turn: the program is unharmed, and each value is right or explained.

The calls are those that a clean run logs. The route `windows` is AMD's API on the stream, as it is with a
CUPTI that cannot take a sample on request. Faults take turns at the routes and at the error codes; with
EVERY_FAULT=1 in the environment, each goes by every route.
"""

import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from stand_in_gpu import GROUPS, STAND_IN, TRIGGERED, stand_in, stand_in_without
from tool import BIN, COMMAND, Word, environment, only, rows, run, stat

ROUTES = ["exact", "windows", "free-running"]
TRIGGERED_ROUTES = ["triggered-windows", "triggered-launches"]
EVERY_FAULT = bool(os.environ.get("EVERY_FAULT"))
# As in series.h and gpu_launches.c.
PROGRAM_STATUS, BURST = 7, 8
ALWAYS = -1
# It ends the command's child too.
UNLESS_IT_HANGS = ["timeout", "--signal=KILL", "200"]
THREAD, DECODE, DISABLE = "pthread_create", "cuptiPmSamplingDecodeData", "cuptiPmSamplingDisable"
EVERY_DECODE = {
    DECODE,
    "cuptiGetTimestamp",
    "cuptiPmSamplingGetCounterDataInfo",
    "cuptiPmSamplingCounterDataGetSampleInfo",
    "cuptiProfilerHostEvaluateToGpuValues",
}
SAMPLER = "NVPW_GPU_PeriodicSampler_"
TRIGGER, END_SESSION = f"{SAMPLER}CpuTrigger", f"{SAMPLER}EndSession"
EVERY_WINDOW = {
    *(
        SAMPLER + name
        for name in ["CpuTrigger", "GetRecordBufferStatus_V2", "DecodeCounters_V3", "AcknowledgeRecordBuffer"]
    ),
    *(f"NVPW_PeriodicSampler_CounterData_{name}" for name in ["GetInfo", "GetSampleTime"]),
    *(f"NVPW_CounterDataCombiner_{name}" for name in ["Create", "CreateRange", "SumIntoRange", "Destroy"]),
    "cuptiProfilerHostEvaluateToGpuValues",
}
WRONG_REASONS = ["no counter is called", "another set", "never ran", "a bug in clpmu"]

Case = TypeVar("Case")


@dataclass(frozen=True)
class Fault:
    function: str
    effect: str | int
    # It waits until some launches have been counted.
    late: bool = False
    skip: int = 0
    times: int = 1
    # An overflow at the same moment makes clpmu repeat the calls of its start.
    restart: bool = False
    # The program goes on until values come again.
    recovers: bool = False
    # What the reason for some missing value must say, if any is missing.
    cause: str = ""

    def entries(self, program: str, launches: int) -> str:
        own = f"{program} {self.function} {self.effect} {launches * self.late} {self.skip} {self.times}"
        return f"{program} {DECODE} 8 {launches} 0 1;{own}" if self.restart else own


@dataclass
class Outcome:
    # For each launch, its value and status, or None and the reason.
    results: list[tuple[int | None, str]]
    log: list[str]


def attempt(route: str, fault: Fault | None = None, library: Path | None = None) -> Outcome:
    """Runs the route's program in a folder of its own, and checks that it came to no harm."""
    folder = Path(tempfile.mkdtemp(dir=".")).absolute()
    library = library or (stand_in_without(TRIGGER) if route == "windows" else STAND_IN)
    program, launches = ("gpu_windows", 2) if route.endswith("windows") else ("gpu_launches", BURST + 3)
    words: list[Word] = [BIN / program, "windows"]
    if not route.endswith("windows"):
        mode = ["--no-serialize"] if route == "free-running" else []
        words = [
            COMMAND,
            "stat",
            "-o",
            "stat.csv",
            "-e",
            TRIGGERED if route == "triggered-launches" else GROUPS,
            "--per-launch",
            *mode,
            "--",
            BIN / program,
            "bursts",
        ]
    (folder / "calls").touch()
    variables = stand_in(fail=fault.entries(program, launches) if fault else "", library=library)
    variables |= {"STAND_IN_LOG": folder / "calls", "LD_PRELOAD": library}
    finished = subprocess.run(
        [str(word) for word in [*UNLESS_IT_HANGS, *words, int(bool(fault and fault.recovers))]],
        cwd=folder,
        env=environment(variables=variables),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == PROGRAM_STATUS, f"status {finished.returncode}: {finished.stderr}"
    assert "panicked" not in finished.stderr, finished.stderr
    calls = (folder / "calls").read_text().splitlines()
    log = [line.removeprefix(f"{program} ") for line in calls if line.startswith(program)]
    if route.endswith("windows"):
        lines = finished.stdout.splitlines()
        return Outcome(
            [
                (int(line), "exact") if line.isdigit() else (None, line.removeprefix("none: "))
                for line in lines
            ],
            log,
        )
    table = sorted(rows((folder / "stat.csv").read_text()), key=lambda row: int(row["launch"]))
    assert len(table) == int(finished.stdout)
    return Outcome(
        [(int(row["value"]), row["status"]) if row["value"] else (None, row["reason"]) for row in table], log
    )


def check_values(route: str, outcome: Outcome) -> list[str]:
    """Checks every value against the truth, and gives the reasons for those that are missing."""
    truth = [4 + launch % 13 for launch in range(len(outcome.results))]
    values = [value for value, _ in outcome.results]
    for (value, status), groups in zip(outcome.results, truth, strict=True):
        shared = route == "free-running" and status in ("interpolated", "overlapped")
        assert value in (None, groups) or shared, f"{values} is not {truth}"
    for first in range(0, len(values), BURST):
        burst = values[first : first + BURST]
        if None not in burst:
            assert sum(filter(None, burst)) == sum(truth[first : first + BURST]), f"{values} is not {truth}"
    reasons = [reason for value, reason in outcome.results if value is None]
    assert all(reason and not any(wrong in reason for wrong in WRONG_REASONS) for reason in reasons), set(
        reasons
    )
    return reasons


def check_fault(route: str, fault: Fault) -> None:
    outcome = attempt(route, fault)
    assert f"struck {fault.function}" in outcome.log
    reasons = check_values(route, outcome)
    assert not reasons or any(fault.cause in reason for reason in reasons), set(reasons)
    if fault.recovers and reasons:
        present = [value is not None for value, _ in outcome.results]
        assert any(present[present.index(False) :]), set(reasons)


def check_all(check: Callable[[Case], None], cases: list[Case]) -> None:
    """Checks several cases at a time, and reports all that fail."""
    stand_in()
    with ThreadPoolExecutor(3) as pool:
        futures = [(case, pool.submit(check, case)) for case in cases]
    failed = [f"{case}: {future.exception()!r}" for case, future in futures if future.exception()]
    assert cases and not failed, "\n".join(failed)


def sweep(faults: Iterable[Fault], routes: list[str] = ROUTES) -> None:
    cases = [
        (route, fault)
        for index, fault in enumerate(faults)
        for route in (routes if EVERY_FAULT else [routes[index % len(routes)]])
    ]
    check_all(lambda case: check_fault(*case), cases)


def failure(function: str, out_of_memory: bool) -> tuple[int, str]:
    """An error code of `function`, and what a reason then says."""
    if function == THREAD:
        return 11, "cannot start a thread"
    if function == DISABLE:
        return 999, "this process already holds"
    if function == END_SESSION:
        return 1, "another program"
    if function.startswith("NVPW"):
        return (
            (11, f"{function} ran out of memory")
            if out_of_memory
            else (1, f"{function} failed with status 1")
        )
    if not function.startswith("cupti"):
        return (2, "out of memory") if out_of_memory else (999, f"{function} failed with CUDA error 999")
    if out_of_memory:
        return 8, "CLPMU_SAMPLE_INTERVAL_US" if function == DECODE else f"{function} ran out of memory"
    return 999, f"{function} failed with CUPTI error 999"


def clean_calls(route: str = "windows") -> Counter[str]:
    """How often a clean run makes each call. For those of every decode, only the first counts."""
    outcome = attempt(route)
    assert not check_values(route, outcome)
    calls = Counter(outcome.log)
    assert set(calls) >= EVERY_DECODE | {THREAD, "cuInit", DISABLE}
    return Counter({function: 1 if function in EVERY_DECODE else count for function, count in calls.items()})


def test_with_no_fault_no_value_is_missing() -> None:
    """The sweeps accept a missing value that has a reason, so they would pass if all were lost."""
    for route in ROUTES + TRIGGERED_ROUTES:
        outcome = attempt(route)
        assert outcome.results and not check_values(route, outcome), route


def test_each_call_of_a_clean_run_may_fail() -> None:
    cases: list[tuple[str, Fault]] = []
    calls = {route: clean_calls(route) for route in ["windows", "exact"]}
    for function, count in (calls["windows"] | calls["exact"]).items():
        for skip in range(count):
            code, cause = failure(function, out_of_memory=len(cases) % 2 == 0)
            routes = [route for route in calls if skip < calls[route][function]]
            chosen = routes if EVERY_FAULT else [routes[len(cases) % len(routes)]]
            cases += [(route, Fault(function, code, skip=skip, cause=cause)) for route in chosen]
    check_all(lambda case: check_fault(*case), cases)


def test_each_call_of_a_decode_may_fail_in_mid_run() -> None:
    faults: list[Fault] = []
    for out_of_memory, times in [(True, 1), (False, 1), (False, ALWAYS)]:
        for function in sorted(EVERY_DECODE):
            code, cause = failure(function, out_of_memory)
            faults.append(Fault(function, code, late=True, times=times, recovers=times == 1, cause=cause))
    sweep(faults)


def test_each_call_of_a_restart_may_fail() -> None:
    log = attempt("windows", Fault(DECODE, 8, late=True)).log
    calls = Counter(call for call in log[log.index(f"struck {DECODE}") + 1 :] if call not in EVERY_DECODE)
    assert calls["cuptiPmSamplingStart"] == 1
    faults: list[Fault] = []
    for function, count in calls.items():
        code, _ = failure(function, out_of_memory=len(faults) % 2 == 0)
        # A sampler that cannot be given back cannot be taken again.
        recovers = function != DISABLE
        for skip in range(count if function == THREAD else 1):
            faults.append(Fault(function, code, late=True, skip=skip, restart=True, recovers=recovers))
        if function in (THREAD, "cuptiPmSamplingEnable", "cuptiPmSamplingStart"):
            faults.append(Fault(function, code, late=True, times=ALWAYS, restart=True))
    sweep(faults)


def test_false_answers_at_the_start_give_no_false_values() -> None:
    lies = {
        "cuDeviceGetCount": ["zero", "negative"],
        "cuptiDeviceGetChipName": ["null"],
        "cuptiProfilerHostInitialize": ["null"],
        "cuptiProfilerHostGetBaseMetrics": ["zero", "huge", "null"],
        "cuptiProfilerHostGetMetricProperties": ["null"],
        "cuptiProfilerHostGetConfigImageSize": ["zero", "half", "huge"],
        "cuptiProfilerHostGetNumOfPasses": ["zero", "huge"],
        "cuptiPmSamplingEnable": ["null"],
        "cuptiPmSamplingGetCounterAvailability": ["zero", "huge"],
        "cuptiGetTimestamp": ["zero"],
    }
    faults = [Fault(function, lie) for function, words in lies.items() for lie in words]
    # The sizes for three samples and for two, and then that of the whole image.
    sizes = [
        (0, "huge"),
        (1, "zero"),
        (0, "twice"),
        (1, "half"),
        *((2, lie) for lie in ["zero", "half", "twice", "huge"]),
    ]
    faults += [Fault("cuptiPmSamplingGetCounterDataSize", lie, skip=skip) for skip, lie in sizes]
    sweep(faults, ["windows", "exact"])


def test_false_answers_in_mid_run_give_no_false_values() -> None:
    lies = {
        DECODE: ["nothing", "full", "flag"],
        "cuptiGetTimestamp": ["zero", "huge"],
        "cuptiPmSamplingGetCounterDataInfo": [
            "zero",
            "half",
            "huge",
            "few-complete",
            "all-complete",
            "none-populated",
        ],
        "cuptiPmSamplingCounterDataGetSampleInfo": ["zero", "huge", "endless", "backwards", "stale"],
        "cuptiProfilerHostEvaluateToGpuValues": [
            "nothing",
            "all-nan",
            "all-negative",
            "last-nan",
            "last-huge",
        ],
    }
    sweep(Fault(function, lie, late=True, times=3) for function, words in lies.items() for lie in words)


def test_each_call_of_triggered_windows_may_fail() -> None:
    calls = {
        call for call in attempt("triggered-windows").log if call.startswith(("NVPW", "cuDeviceGetAttr"))
    }
    assert len(calls) == 18
    faults: list[Fault] = []
    for function in sorted(calls | EVERY_WINDOW):
        code, cause = failure(function, out_of_memory=len(faults) % 3 == 0)
        faults.append(Fault(function, code, cause=cause))
        if function in EVERY_WINDOW:
            # These two cost no restart: only one window's value, if that.
            restarts = not function.endswith(("Destroy", "EvaluateToGpuValues"))
            faults.append(Fault(function, code, late=True, recovers=restarts, cause=cause))
    sweep(faults, TRIGGERED_ROUTES)


def test_false_answers_to_triggered_windows_give_no_false_values() -> None:
    at_start = {"NVPW_GetDeviceCount": ["zero", "huge"], "NVPW_Device_GetPciBusIds": ["zero"]}
    in_mid_run = {
        f"{SAMPLER}GetRecordBufferStatus_V2": ["zero", "flag"],
        f"{SAMPLER}DecodeCounters_V3": ["garbled", "merged"],
        "NVPW_PeriodicSampler_CounterData_GetInfo": ["zero", "huge", "all-complete", "none-complete"],
        "NVPW_PeriodicSampler_CounterData_GetSampleTime": ["zero", "huge", "backwards"],
        "NVPW_CounterDataCombiner_Create": ["null"],
        "NVPW_CounterDataCombiner_CreateRange": ["huge"],
        "cuptiProfilerHostEvaluateToGpuValues": ["nothing", "all-negative", "last-nan", "last-huge"],
    }
    faults = [Fault(function, lie) for function, lies in at_start.items() for lie in lies]
    faults += [
        Fault(function, lie, late=True, times=3) for function, lies in in_mid_run.items() for lie in lies
    ]
    sweep(faults, TRIGGERED_ROUTES)


def test_a_sampler_that_falls_silent_holds_no_queue() -> None:
    silence = Fault(DECODE, "nothing", late=True, times=ALWAYS, cause="gives no samples")
    check_fault("windows", silence)
    check_fault("triggered-windows", replace(silence, function=TRIGGER))


def test_each_missing_symbol_is_named() -> None:
    def check(function: str) -> None:
        results = attempt("windows", library=stand_in_without(function)).results
        assert results and all(f"it lacks {function})" in reason for _, reason in results)

    check_all(check, sorted(clean_calls().keys() - {THREAD} | {"cuptiProfilerHostGetSupportedChips"}))


def test_a_chips_list_reports_a_failure_of_cupti() -> None:
    chips, properties = "cuptiProfilerHostGetSupportedChips", "cuptiProfilerHostGetMetricProperties"
    for fault, cause in [
        (f"{chips} 8", "ran out of memory"),
        (f"{chips} huge", "a false list"),
        (f"{chips} null", "a false list"),
        (f"{properties} 999", f"{properties} failed"),
    ]:
        listing = run(
            COMMAND, "list", "--chip", "GH100", env=stand_in(fail=f"clpmu {fault} 0 0 -1"), status=None
        )
        assert listing.returncode in (0, 1) and cause in listing.stdout + listing.stderr


def test_a_failure_in_the_commands_own_check_is_not_taken_for_a_bad_request() -> None:
    counters = f"{GROUPS},sm__inst_executed.sum"
    # After one plan for each counter, the next are those that split the set into passes.
    for fault in [
        "cuInit 2 0 0 1",
        "cuptiProfilerHostGetBaseMetrics zero 0 0 1",
        "cuptiProfilerHostGetNumOfPasses 8 0 2 -1",
    ]:
        table = stat(
            "-e",
            counters,
            "--",
            BIN / "gpu_launches",
            "stream",
            4,
            5,
            400,
            env=stand_in(fail=f"clpmu {fault}"),
        )
        assert only(table, counter=GROUPS)["value"] == "60"


def test_a_fork_child_is_refused_and_the_parent_counts_on() -> None:
    run(BIN / "gpu_windows", "fork_child", env=stand_in())


def test_our_threads_take_no_signals() -> None:
    run(BIN / "gpu_windows", "signal_masks", 1, env=stand_in())
    run(BIN / "gpu_windows", "signal_masks", 3, env=stand_in(library=stand_in_without(TRIGGER)))
