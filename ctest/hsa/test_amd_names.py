"""AMD's names for counters and derived counters: built in, and from ROCm's definitions."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
from amd import FIRST, PROGRAM, named_by, on_rocm, simulated, values, with_real_aqlprofile
from tool import BUILD, COMMAND, ROOT, Row, Variables, Word, only, rows, run, stat

Gpu = Callable[..., dict[str, Word]]
CHIPS = [f"gfx{n}" for n in (900, 902, 906, 908, "90a", 940, 942, 950, 1010, 1030, 1100, 1151, 1201)]
WAVES = 10

KEYED = """
SQ_LEVEL_WAVES:
  description: Waves in flight
  architectures:
    gfx90a/gfx942: {block: SQ, event: 5}
TCC_EVICTED:
  description: Lines thrown out, «once each»
  architectures:
    gfx908: {block: TCC, event: 70}
    gfx90a/gfx942: {block: TCC, event: 50}
EvictedPerUnit:
  architectures:
    gfx90a/gfx942: {expression: "reduce(TCC_EVICTED,sum)/CU_NUM"}
BusiestChannel:
  architectures:
    gfx90a/gfx942: {expression: "reduce(TCC_EVICTED,max)/reduce(TCC_EVICTED,avr)"}
OneChannel:
  architectures:
    gfx942: {expression: "select(TCC_EVICTED,[DIMENSION_XCC=[1],DIMENSION_INSTANCE=[2]])"}
MeanWaves:
  architectures:
    gfx90a/gfx942: {expression: "reduce(accumulate(SQ_LEVEL_WAVES,HIGH_RES),sum)/reduce(GRBM_GUI_ACTIVE,max)"}
EachChannel:
  architectures:
    gfx90a/gfx942: {expression: TCC_EVICTED/TCC_MISS}
"""

LISTED = """
rocprofiler-sdk:
  counters-schema-version: 1
  counters:
  - name: TCC_EVICTED
    description: Lines thrown out
    properties: []
    definitions:
    - architectures:
      - gfx90a
      - gfx942
      block: TCC
      event: {event}
"""


def install(prefix: Path | str, content: str | bytes, name: str = "counter_defs.yaml") -> Path:
    """Makes a ROCm that has only a file of definitions."""
    folder = Path(prefix, "share/rocprofiler-sdk").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(prefix).absolute()


def no_definitions() -> dict[str, Word]:
    """Hides those that this machine may have."""
    return {"ROCM_PATH": install("empty", "A: {architectures: {gfx7: {block: SQ, event: 2}}}")}


def listed(*words: Word, env: Variables) -> list[Row]:
    return rows(run(COMMAND, "list", *words, "--format", "csv", runtime="none", env=env).stdout)


def launch(names: str, env: Variables, *options: Word) -> list[Row]:
    words = ["--per-launch", *options, "-e", names, "--", PROGRAM, "one_queue", 1]
    return [row for row in stat(*words, runtime="none", env=env) if row["kernel"] == FIRST]


def exact(table: list[Row], counter: str) -> object:
    return pytest.approx(float(only(table, counter=counter, status="exact")["value"]))


def total(event: int, instances: int = 1) -> int:
    """What the simulated GPU counts for the first launch."""
    return WAVES * (event + 1) * instances * (instances + 1) // 2


def test_every_chip_is_listed_with_no_gpu_and_no_rocm() -> None:
    for chip in CHIPS:
        table = listed("--chip", chip, env=no_definitions())
        names = {row["counter"] for row in table}
        assert names >= {
            "FETCH_SIZE",
            "WRITE_SIZE",
            "L2CacheHit",
            "LDSBankConflict",
            "GPUBusy",
            "MemUnitBusy",
        }
        assert names >= {"dram-bandwidth", "occupancy", "cache-miss-rate"}
        refused = {row["counter"] for row in table if row["available"] != "true" or not row["description"]}
        assert refused == ({"WRITE_SIZE", "dram-bandwidth"} if chip == "gfx1201" else set()), chip
    table = listed("--chip", " GFX942:xnack-", env=no_definitions())
    assert only(table, counter="SQ_WAVES", block=14, event=4) and only(table, counter="TCC_HIT", block="")
    assert only(table, counter="SQ_WAVES", passes=1) and only(table, counter="dram-bandwidth", passes="")
    refusal = run(COMMAND, "list", "--chip", "gfx803", runtime="none", status=None)
    assert refusal.returncode and "gfx803" in refusal.stderr and "gfx900" in refusal.stderr


def check_built_in_metrics(gpu: Gpu) -> None:
    names = "FETCH_SIZE,WRITE_SIZE,L2CacheHit,LDSBankConflict,MemUnitBusy,occupancy,dram-bandwidth"
    # 64 compute units of 32 wavefronts, 8 engines, and each die with half of the busy cycles.
    table = launch(names, gpu(SIMULATED_CHIP=942, SIMULATED_DIES=2, **no_definitions()), "--replay")
    busy, small, wide = total(2) / 2, total(39, 16), total(56, 16)
    read = 32 * small + 128 * wide + 64 * (total(38, 16) - small - wide)
    written = 64 * total(27, 16) + 32 * (total(26, 16) - total(27, 16))
    assert (exact(table, "FETCH_SIZE"), exact(table, "WRITE_SIZE")) == (read / 1024, written / 1024)
    assert exact(table, "L2CacheHit") == 100 * 18 / (18 + 20)
    assert exact(table, "LDSBankConflict") == 100 * total(126) / 64 / busy
    assert exact(table, "MemUnitBusy") == 100 * (total(13) * 16 / 8) / busy
    assert exact(table, "occupancy") == 100 * 4 * total(79) / (64 * 32) / busy
    seconds = int(only(table, counter="dram-bandwidth")["time_ns"]) / 1e9
    assert exact(table, "dram-bandwidth") == (read + written) / seconds

    # 32 compute units of 16 wavefronts.
    table = launch(names, gpu(SIMULATED_CHIP=1201, **no_definitions()), "--replay")
    read = sum(size * total(event, 32) for size, event in ((32, 146), (64, 147), (128, 148), (256, 149)))
    assert exact(table, "FETCH_SIZE") == read / 1024
    assert exact(table, "LDSBankConflict") == 100 * 289 / 294
    assert exact(table, "occupancy") == 100 * total(24) / (32 * 16) / total(2)
    for name in "WRITE_SIZE", "dram-bandwidth":
        assert "GL2C_EA_WRREQ" in only(table, counter=name, status="unavailable", value="")["reason"]


def test_built_in_metrics_have_their_values() -> None:
    check_built_in_metrics(on_rocm)


def test_a_kernels_traffic_adds_up_and_serves_in_a_users_formula() -> None:
    Path("mine.ini").write_text("[bytes-per-unit]\nformula = 1024 * write_size / CU_NUM\n")
    words: list[Word] = [
        "--metrics",
        "mine.ini",
        "-e",
        "WRITE_SIZE,bytes-per-unit",
        "--",
        PROGRAM,
        "one_queue",
    ]
    table = stat(*words, runtime="none", env=simulated(**no_definitions()))
    table = [row for row in table if row["kernel"] == FIRST]
    written = (1 + 2 + 3) * 32 * (total(26, 32) + total(27, 32))
    assert (exact(table, "WRITE_SIZE"), exact(table, "bytes-per-unit")) == (written / 1024, written / 64)
    assert only(table, counter="WRITE_SIZE")["unit"] == "KiB"


def check_installed_definitions(gpu: Gpu) -> None:
    env = gpu(SIMULATED_CHIP=942, SIMULATED_DIES=2, ROCM_PATH=install("rocm", KEYED))
    table = launch("TCC_EVICTED_sum,EvictedPerUnit,BusiestChannel,OneChannel,MeanWaves,EachChannel", env)
    assert values(table, FIRST, "TCC_EVICTED") == [total(50, 16)]
    assert exact(table, "EvictedPerUnit") == total(50, 16) / 64
    assert exact(table, "BusiestChannel") == 16 / 8.5
    assert exact(table, "OneChannel") == total(50) * 3 / 2
    assert exact(table, "MeanWaves") == total(184) / (total(2) / 2)
    assert "each copy" in only(table, counter="EachChannel", status="unavailable", value="")["reason"]


def test_installed_definitions_are_counted() -> None:
    check_installed_definitions(on_rocm)
    env = simulated(ROCM_PATH=install("rocm", KEYED))
    table = listed(env=env)
    assert only(table, counter="TCC_EVICTED")["description"] == "Lines thrown out, «once each»"
    assert only(table, counter="MeanWaves", available="true")
    assert "each copy" in only(table, counter="EachChannel", available="false")["reason"]
    typo = run(COMMAND, "stat", "-e", "MeanWave", "--", "true", runtime="none", env=env, status=None)
    assert typo.returncode and "did you mean MeanWaves" in typo.stderr


def test_the_file_is_found_under_each_name_and_in_each_place() -> None:
    def event(env: Variables) -> float:
        return values(launch("TCC_EVICTED[0]", env), FIRST, "TCC_EVICTED[0]")[0] / WAVES - 1

    runtime = Path(install("beside", LISTED.format(event=60)), "lib")
    runtime.mkdir()
    cache = (BUILD / "CMakeCache.txt").read_text() if PROGRAM.exists() else pytest.skip("no HSA runtime")
    shutil.copy(
        cache.split("CLPMU_HSA_RUNTIME:FILEPATH=")[1].split("\n")[0], runtime / "libhsa-runtime64.so.1"
    )
    env = {**simulated(ROCM_PATH="nowhere"), "LD_PRELOAD": runtime / "libhsa-runtime64.so.1"}
    assert event(env) == 60
    env["ROCM_PATH"] = install("rocm", LISTED.format(event=61), "config.yaml")
    assert event(env) == 61
    saved_on_windows = LISTED.format(event=62).replace("\n", "\r\n").encode("utf-8-sig")
    env["ROCPROFILER_METRICS_PATH"] = install("mine", saved_on_windows) / "share/rocprofiler-sdk"
    assert event(env) == 62


def test_a_damaged_file_is_named_and_the_built_in_names_still_work() -> None:
    for content, cause in (
        (KEYED[: KEYED.index("/CU_NUM")], "line 13"),
        (b"\0\xff" * 99, "("),
        ("", "no counter"),
    ):
        env = simulated(ROCM_PATH=install("rocm", content))
        finished = run(COMMAND, "list", "--chip", "gfx90a", "FETCH_SIZE", runtime="none", env=env)
        assert "FETCH_SIZE" in finished.stdout and "counter_defs.yaml" in finished.stderr
        assert cause in " ".join(finished.stderr.split())
    table = launch("SQ_WAVES,L2CacheHit,TCC_EVICTED", env)
    assert values(table, FIRST, "SQ_WAVES") == [WAVES] and exact(table, "L2CacheHit") == 100 * 18 / 38
    assert "counter_defs.yaml" in only(table, counter="TCC_EVICTED", status="unavailable")["reason"]
    checked = rows(run(COMMAND, "check", "--format", "csv", runtime="none", env=env).stdout)
    assert [row["status"] for row in checked if "counter_defs.yaml" in row["detail"]] == ["unavailable"]


def check_shared_registers(gpu: Gpu) -> None:
    def refusal(names: str, env: Variables) -> str:
        finished = run(COMMAND, "stat", "-e", names, "--", "true", runtime="none", env=env, status=None)
        assert finished.returncode
        return finished.stderr

    env = gpu(SIMULATED_CHIP=1201)
    counters = {
        f"{block}[{instance}]:{11 + 2 * instance}": instance
        for block in ("TA", "TCP", "TD")
        for instance in (0, 1)
    }
    table = launch(",".join(counters), env)
    for name, instance in counters.items():
        assert values(table, FIRST, name) == [total(11 + 2 * instance) * (instance + 1)]
    assert "need 2 passes" in refusal("TA[0]:11,TA[0]:12,TA[1]:13", env)
    eight = ",".join(f"SQ:{event}" for event in range(10, 18))
    assert "need 2 passes" in refusal(f"{eight},SQ:18", env)

    env = gpu(SIMULATED_CHIP="90a")
    assert "need 2 passes" in refusal(f"{eight},SQCS:9", env)
    table = launch(f"{eight},SQCS:9", env, "--replay")
    assert values(table, FIRST, "SQ:17") + values(table, FIRST, "SQCS:9") == [total(17), total(9)]


def test_blocks_that_share_registers_give_each_event_its_own_count() -> None:
    check_shared_registers(on_rocm)


def test_the_same_holds_with_amds_aqlprofile() -> None:
    for check in check_built_in_metrics, check_installed_definitions, check_shared_registers:
        check(with_real_aqlprofile)


def test_built_in_names_agree_with_amds_definitions() -> None:
    env = {"CLPMU_TEST_ROCM_DEFINITIONS": named_by("CLPMU_TEST_ROCM_DEFINITIONS")}
    cargo = shutil.which("cargo", path=f"{os.environ['PATH']}:{Path.home()}/.cargo/bin") or "cargo"
    words: list[Word] = ["--manifest-path", ROOT / "Cargo.toml", "--target-dir", COMMAND.parents[1], "--lib"]
    finished = run(
        cargo, "test", "--locked", *words, "--", "--ignored", "agree_with_rocm", runtime="none", env=env
    )
    assert "ok. 1 passed" in finished.stdout


def test_amds_definitions_are_offered_or_refused_for_a_known_reason() -> None:
    rocm = install("rocm", named_by("CLPMU_TEST_ROCM_DEFINITIONS").read_bytes())
    reasons = ("_ACCUM", "false 0", "a mean needs", "GL2C_EA_WRREQ", "subtracts the reads", "does not reach")
    for chip in CHIPS:
        table = listed("--chip", chip, env={"ROCM_PATH": rocm})
        refused = [row["reason"] for row in table if row["available"] != "true"]
        assert all(any(known in reason for known in reasons) for reason in refused), (chip, refused)
        assert chip != "gfx942" or len(table) > 300
