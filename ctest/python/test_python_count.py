"""`clpmu.count`, against pages touched."""

import ctypes
import importlib
import sys
from pathlib import Path

import pytest
from python_package import FROM_CHECKOUT, script
from stand_in_gpu import GROUPS, stand_in
from tool import ROOT, has_pmu, run

TUNE = ROOT / "python/examples/tune.py"


@pytest.mark.parametrize(
    ("runtime", "scope", "slack"),
    [("pocl", "workers", 4), ("pocl_current", "workers", 4), ("intel", "process", 30)],
)
def test_a_queue_of_pypis_pyopencl_gives_its_kernels_pages(runtime: str, scope: str, slack: int) -> None:
    script("blocks.on_a_queue", scope, slack, runtime=runtime)


def test_a_queue_of_debians_pyopencl_gives_its_kernels_pages() -> None:
    if run("/usr/bin/python3", "-c", "import pyopencl", status=None).returncode != 0:
        pytest.skip("python3-pyopencl is not installed")
    script("blocks.on_a_queue", "workers", 4, python="/usr/bin/python3")


@pytest.mark.parametrize("runtime", ["pocl", "pocl_current"])
def test_the_systems_loader_can_be_there_beside_pyopencls(runtime: str) -> None:
    script("blocks.with_a_second_loader", runtime=runtime)


def test_nested_blocks_and_threads_count_their_own_pages() -> None:
    script("blocks.with_no_queue")
    script("blocks.in_threads")


def test_metrics_sets_and_other_spellings_work() -> None:
    Path("mine.ini").write_text("[half]\nformula = page-faults / 2\n[mine]\ncounters = half, minor-faults\n")
    script("blocks.names", env={"CLPMU_METRICS": "mine.ini"})


def test_a_counter_that_the_machine_lacks_is_none_with_its_reason() -> None:
    if has_pmu():
        pytest.skip("this machine has a PMU")
    script("blocks.with_no_pmu")


def test_each_mistake_names_its_fix() -> None:
    script("blocks.mistakes")


def test_an_exception_ctrl_c_or_a_fork_loses_only_that_count() -> None:
    script("blocks.cut_short")
    script("blocks.across_a_fork")


def test_finished_counts_hold_no_descriptor() -> None:
    script("blocks.many_times")


def test_a_gpu_with_no_queue_is_waited_for_at_both_ends() -> None:
    script("on_stand_in.with_no_queue", env=stand_in())


def test_the_names_and_the_use_of_cuda_choose_the_device() -> None:
    script("on_stand_in.choice_of_device", env=stand_in())


def test_a_gpus_queue_and_several_passes_give_the_work_groups() -> None:
    script("on_stand_in.on_a_queue", env=stand_in())
    script("on_stand_in.in_passes", env=stand_in())


def test_a_gpu_without_cupti_gives_none_with_the_fix() -> None:
    script("on_stand_in.with_no_cupti", env=stand_in() | {"CLPMU_CUPTI": Path("missing").absolute()})


def test_kernel_tuner_finds_the_variant_with_the_least_of_a_counter() -> None:
    assert "'by_rows': 1" in run(sys.executable, TUNE, env=FROM_CHECKOUT).stdout.splitlines()[-1]
    best = run(sys.executable, TUNE, GROUPS, env=FROM_CHECKOUT | stand_in()).stdout.splitlines()[-1]
    assert "'block_size_x': 256" in best and f"'{GROUPS}': {2048 / 256}" in best


def test_the_declarations_are_those_of_the_headers(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.syspath_prepend(FROM_CHECKOUT["PYTHONPATH"])
    monkeypatch.setenv("CLPMU_LIBRARY", str(FROM_CHECKOUT["CLPMU_LIBRARY"]))
    native, counting = (importlib.import_module(f"clpmu.{name}") for name in ["_native", "_counting"])
    facts = {
        f"CLPMU_{name}": getattr(native, name) for name in ["NOT_READY", "ERROR_UNKNOWN", "SCOPE_PROCESS"]
    }
    for kind, words in [("SCOPE", counting.SCOPES), ("STATUS", counting.STATUSES)]:
        facts |= {f"CLPMU_{kind}_{word.upper()}": number for number, word in enumerate(words)}
    for name, ours in [
        ("device_info", native.DeviceInfo),
        ("event_info", native.EventInfo),
        ("value", native.Value),
    ]:
        facts[f"sizeof(clpmu_{name})"] = ctypes.sizeof(ours)
        facts |= {
            f"offsetof(clpmu_{name}, {field})": getattr(ours, field).offset for field, _ in ours._fields_
        }
    checks = [f"_Static_assert({fact} == {value});" for fact, value in facts.items()]
    # A call with the wrong number of arguments does not compile.
    calls = [f"clpmu_{name}({', '.join('0' * len(types))});" for name, types in native.PARAMETERS.items()]
    Path("check.c").write_text("\n".join(["#include <clpmu_cl.h>", *checks, "void f(void) {", *calls, "}"]))
    run("cc", "-fsyntax-only", "-Werror=implicit", "-I", ROOT / "include", "check.c")
