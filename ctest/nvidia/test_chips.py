"""The host half of the oldest, the pinned and the newest CUPTI, on each family of chips. It needs no GPU."""

import shutil
import sys
from pathlib import Path

import pytest
from stand_in_gpu import real_cupti, stand_in
from tool import BUILD, COMMAND, Row, Variables, Word, only, rows, run

TURING, A100, RTX_30, RTX_40, HOPPER = "TU102", "GA100", "GA102", "AD102", "GH100"
BLACKWELL, RTX_50, ORIN, THOR = "GB100", "GB202", "GA10B", "GB10B"
CHIPS = [TURING, A100, RTX_30, RTX_40, HOPPER, BLACKWELL, RTX_50, ORIN, THOR]
METRICS = [
    *["ipc", "instruction-rate", "occupancy", "dram-bandwidth", "l2-bandwidth"],
    *["cache-miss-rate", "l1-hit-rate", "l2-hit-rate"],
    *[f"{unit}-of-peak" for unit in ["memory", "arithmetic", "fp32", "fp64", "tensor"]],
]
NO_DRAM = "has no DRAM counters of its own"
ONLY_NSIGHTS = "is a metric of Nsight Compute, which the sampler"
JETSON: dict[str, int | str] = {"dram-bandwidth": NO_DRAM, "memory-of-peak": NO_DRAM}
# Every metric takes one pass, but for these: each has its passes, or the reason why the chip cannot count it.
EXCEPTIONS: dict[str, dict[str, int | str]] = {
    TURING: {"cache-miss-rate": 2, "l2-hit-rate": 2, "tensor-of-peak": 2},
    A100: {"cache-miss-rate": 2, "l2-hit-rate": 2},
    ORIN: JETSON,
    THOR: JETSON,
}
# The oldest cannot add up passes.
ONE_PASS = "use CUPTI 12.8 or later"
BEFORE_13: dict[str, int | str] = {"dram-bandwidth": ONLY_NSIGHTS, "l2-bandwidth": ONLY_NSIGHTS}


def folder_of(release: str) -> Path:
    return next((BUILD / "cupti" / release).glob("nvidia/*/lib"), None) or pytest.skip(f"no {release} CUPTI")


def with_driver() -> Variables:
    driver = BUILD / "cuda/cuda-compat"
    return {"LD_LIBRARY_PATH": driver} if driver.exists() else pytest.skip("no libcuda.so.1")


def listed(chip: str, pattern: str, variables: Variables) -> list[Row]:
    return rows(run(COMMAND, "list", "--chip", chip, "--format", "csv", pattern, env=variables).stdout)


def check_chips(variables: Variables, chips: list[str], is_oldest: bool = False) -> None:
    """Checks the table above, the default set and the units."""
    # A set that starts with a metric of several passes is taken whole.
    Path("all.ini").write_text(f"[all]\ncounters = smsp__warps_issue_stalled_barrier, {', '.join(METRICS)}")
    for chip in chips:
        expected = EXCEPTIONS.get(chip, {})
        if is_oldest:
            expected = BEFORE_13 | {name: ONE_PASS if way == 2 else way for name, way in expected.items()}
        table = listed(chip, "default", variables) + listed(chip, "stalls", variables)
        defaults = [row["counter"] for row in table if row["passes"] == "1"]
        for role in ["inst_executed.sum", "inst_executed.sum.pct", "ctas_launched"]:
            assert any(role in name for name in defaults), (chip, role)
        if "dram-bandwidth" not in expected:
            assert len(defaults) == 6, (chip, defaults)
        if is_oldest:
            assert ONE_PASS in only(table, counter="stalls")["reason"]
        else:
            assert sum("issue_stalled" in row["counter"] and row["passes"] != "" for row in table) >= 16, chip
        # One listing has all but those that the chip lacks, which only their whole names give.
        usable = listed(chip, "all", {**variables, "CLPMU_METRICS": "all.ini"})
        for name in METRICS:
            table = usable if any(row["counter"] == name for row in usable) else listed(chip, name, variables)
            row, wanted = only(table, counter=name), expected.get(name, 1)
            assert (wanted in row["reason"]) if isinstance(wanted, str) else row["passes"] == str(wanted), row
    for name, unit in [
        ("sm__inst_executed.sum.pct_of_peak_sustained_elapsed", "%"),
        ("sm__inst_executed.sum.per_second", "instruction/s"),
        ("pcie__read_bytes.sum.per_second", "bytes/s"),
        ("sm__warps_active.avg.per_cycle_active", "warp"),
    ]:
        only(listed(HOPPER, name, variables), counter=name, unit=unit)


def test_every_card_with_the_pinned_cupti() -> None:
    check_chips({"CLPMU_CUPTI": real_cupti()}, CHIPS)


def test_every_card_with_the_newest_cupti() -> None:
    check_chips({"CLPMU_CUPTI": folder_of("newest"), **with_driver()}, CHIPS)


def test_every_card_with_the_oldest_cupti() -> None:
    variables = {"CLPMU_CUPTI": folder_of("oldest")}
    check_chips(variables, [chip for chip in CHIPS if not chip.startswith("GB")], is_oldest=True)
    assert HOPPER in run(COMMAND, "list", "--chip", RTX_50, env=variables, status=2).stderr


def test_every_card_has_the_counters_that_explain_needs() -> None:
    kinds = [
        "issue_stalled_barrier",
        "long_scoreboard",
        "bank_conflicts",
        "mem_local",
        "op_atom",
        "fp64",
        "pipe_xu",
    ]
    for chip in CHIPS:
        table = listed(chip, "explain", {"CLPMU_CUPTI": real_cupti()})
        assert {row["available"] for row in table} == {"true"}, chip
        for kind in [*kinds, "thread_inst", "ctas_launched", "lts__t_requests", "pipe_tex"]:
            assert any(kind in row["counter"] for row in table), (chip, kind)


def test_the_newest_cupti_with_no_driver_says_so() -> None:
    if shutil.which("nvidia-smi"):
        pytest.skip("this machine has the driver")
    finished = run(COMMAND, "list", "--chip", HOPPER, env={"CLPMU_CUPTI": folder_of("newest")}, status=None)
    assert finished.returncode in (1, 2) and "does nothing without NVIDIA's driver" in finished.stderr


def install(prefix: Path, folder: Path) -> Path:
    """Lays CUPTI's folder out as pip would under `prefix`."""
    package = prefix.absolute() / "lib/python3.12/site-packages/nvidia" / folder.parent.name
    package.mkdir(parents=True)
    (package / "lib").symlink_to(folder)
    return package / "lib"


def loaded_cupti(variables: Variables, command: Word = COMMAND) -> str:
    """What the command says when it loads CUPTI, with no Python on its path."""
    if list(Path("/usr/local").glob("cuda*")):
        pytest.skip("a toolkit would be found first")
    bare: Variables = {
        "PATH": "",
        "HOME": Path.cwd(),
        "VIRTUAL_ENV": "",
        "PYENV_ROOT": "",
        "CLPMU_LOG": "info",
    }
    return run(command, "list", "--chip", HOPPER, "gr__dispatch_count", env={**bare, **variables}).stderr


def test_cupti_is_found_under_pyenv_and_in_a_venv_that_is_not_active() -> None:
    assert str(install(Path("root/versions/3.12.1"), real_cupti())) in loaded_cupti(
        {"PYENV_ROOT": Path("root").absolute()}
    )
    assert str(install(Path(".pyenv/versions/3.9.0"), real_cupti())) in loaded_cupti({})
    in_venv = install(Path("venv"), real_cupti())
    shutil.copy(Path(sys.prefix, "pyvenv.cfg"), "venv")
    Path("venv/bin").mkdir()
    Path("venv/bin/program").symlink_to(COMMAND)
    assert str(in_venv) in loaded_cupti({}, "venv/bin/program")


def test_a_cupti_that_does_not_fit_the_driver_is_passed_over() -> None:
    newest = install(Path(".pyenv/versions/3.13.0"), folder_of("newest"))
    pinned = install(Path(".pyenv/versions/3.12.0"), real_cupti())
    oldest = install(Path(".pyenv/versions/3.9.0"), folder_of("oldest"))
    driver = str(stand_in()["LD_LIBRARY_PATH"]).split(":")[0]
    assert str(oldest) in loaded_cupti({"LD_LIBRARY_PATH": driver, "STAND_IN_FAULT": "old-driver"})
    assert str(pinned) in loaded_cupti({})
    assert str(newest) in loaded_cupti(with_driver())


def test_a_metric_of_nsight_compute_alone_is_not_taken_for_a_typo() -> None:
    for name in ["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", "launch__registers_per_thread"]:
        assert ONLY_NSIGHTS in run(COMMAND, "stat", "-e", name, "--", "true", env=stand_in(), status=2).stderr
        row = only(listed(HOPPER, name, {"CLPMU_CUPTI": real_cupti()}), counter=name, available="false")
        assert ONLY_NSIGHTS in row["reason"]
