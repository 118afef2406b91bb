"""The power level of gfx11 and gfx12, which decides whether their counters run."""

from pathlib import Path

from amd import FIRST, PROGRAM, on_rocm, stand_in, values
from tool import BIN, COMMAND, Row, Variables, Word, only, rows, run, stat

# The simulated GPU has this address.
LEVEL_FILE = "0000:00:00.0/power_dpm_force_performance_level"
FIX = f"echo profile_standard | sudo tee /sys/bus/pci/devices/{LEVEL_FILE}"
ONLY_GRBM_RUNS = 2


def at_level(chip: str, level: str | None, **variables: Word) -> dict[str, Word]:
    """A GPU whose sysfs has `level`, or no such file."""
    file = Path(LEVEL_FILE).absolute()
    file.parent.mkdir(exist_ok=True)
    file.unlink(missing_ok=True)
    if level:
        file.write_text(f"{level}\n")
    env = on_rocm(SIMULATED_CHIP=chip, SIMULATED_PCI_DEVICES=Path.cwd(), LEVEL_FILE=file, **variables)
    return {**env, "LD_PRELOAD": f"{env['LD_PRELOAD']}:{stand_in('pci_devices')}"}


def launch(env: Variables) -> list[Row]:
    words: list[Word] = ["-e", "GRBM_COUNT,SQ_WAVES,L2CacheHit", "--", PROGRAM, "one_queue", 1]
    return [row for row in stat("--per-launch", *words, runtime="none", env=env) if row["kernel"] == FIRST]


def findings(env: Variables, status: int = 0) -> list[tuple[str, str]]:
    table = rows(run(COMMAND, "check", "--format", "csv", runtime="none", env=env, status=status).stdout)
    return [(row["status"], row["detail"]) for row in table if "power level" in row["detail"]]


def test_a_wrong_level_is_refused_with_the_fix_though_the_clock_runs() -> None:
    for chip in "1100", "1201":
        env = at_level(chip, "auto", SIMULATED_STALL=ONLY_GRBM_RUNS, CLPMU_AMD_POWER_LEVEL="profile_standard")
        table = launch(env)
        for counter in "GRBM_COUNT", "SQ_WAVES", "L2CacheHit":
            row = only(table, counter=counter)
            assert (row["status"], row["value"]) == ("unavailable", "") and FIX in row["reason"]
    listed = rows(run(COMMAND, "list", "SQ_WAVES", "--format", "csv", runtime="none", env=env).stdout)
    assert FIX in only(listed, counter="SQ_WAVES", available="false")["reason"]
    [(status, detail)] = findings(env)
    assert status == "unavailable" and FIX in detail


def test_a_profiling_level_counts_and_earlier_chips_need_none() -> None:
    for chip, level in ("1201", "profile_peak"), ("1030", "auto"), ("942", "auto"):
        assert values(launch(at_level(chip, level)), FIRST, "SQ_WAVES") == [10]
    assert findings(at_level("1100", "profile_standard")) == [("ok", "power level: profile_standard")]


def test_where_the_level_cannot_be_read_only_zeros_are_doubted() -> None:
    table = launch(at_level("1100", None, SIMULATED_STALL=ONLY_GRBM_RUNS))
    assert values(table, FIRST, "GRBM_COUNT") == [1010]
    lost = only(table, counter="SQ_WAVES", status="lost", value="")
    assert "CLPMU_AMD_POWER_LEVEL=profile_standard" in lost["reason"]
    vouched = at_level("1100", None, SIMULATED_STALL=ONLY_GRBM_RUNS, CLPMU_AMD_POWER_LEVEL="profile_standard")
    assert values(launch(vouched), FIRST, "SQ_WAVES") == [0]
    [(status, detail)] = findings(at_level("1100", None, CLPMU_AMD_POWER_LEVEL="yes"), status=1)
    assert status == "invalid" and "'yes'" in detail


def test_the_api_follows_a_level_that_changes() -> None:
    run(BIN / "hsa_power", "follows_the_level", runtime="none", env=at_level("1100", "auto"))
