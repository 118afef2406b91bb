"""LIKWID's group files as metric files."""

import ctypes.util
import os
import platform
import re
from pathlib import Path

import pytest
from tool import COMMAND, LAUNCHES, Row, has_pmu, only, rows, run, stat

GROUP = """SHORT Branches and memory

EVENTSET
FIXC0 INSTR_RETIRED_ANY
FIXC1 CPU_CLK_UNHALTED_CORE
PMC0  BR_MISP_RETIRED_ALL_BRANCHES
PMC1:KERNEL  r01c4
PMC2  NO_SUCH_EVENT
PMC3  L1D_REPLACEMENT
PWR0  PWR_PKG_ENERGY
MBOX0C0 CAS_COUNT_RD

METRICS
Runtime (RDTSC) [s] time
CPI  FIXC1/FIXC0
Good branches [%]  100*(PMC1-PMC0)/PMC1
Nominal clock [MHz]  1.E-06/inverseClock+0*FIXC1
Odd  PMC2/time
Power [W] PWR0/time
Memory read bandwidth [MBytes/s] 1.0E-06*MBOX0C0*64.0/time

LONG
Formulas:
CPI = CPU_CLK_UNHALTED_CORE/INSTR_RETIRED_ANY
"""


def as_skylake() -> dict[str, str]:
    """libpfm4's own switch makes it take this machine for one."""
    if platform.machine() != "x86_64" or not ctypes.util.find_library("pfm"):
        pytest.skip("this needs libpfm4 on x86-64")
    return {"LIBPFM_FORCE_PMU": "skl"}


def listed(files: str, pattern: str) -> list[Row]:
    table = rows(
        run(COMMAND, "list", "--format", "csv", pattern, env=as_skylake() | {"CLPMU_METRICS": files}).stdout
    )
    return [row for row in table if row["device"] == table[0]["device"]]


def test_counts_a_group_and_gives_the_reason_for_each_row_that_it_cannot() -> None:
    Path("MINE.txt").write_text(GROUP)
    for events in ([], ["-e", "mine"]):
        table = stat("--metrics", "MINE.txt", *events, "--", LAUNCHES, "touch", env=as_skylake())
        assert int(only(table, counter="time", unit="ns")["value"]) > 0
        for name, reason in [
            ("Power", "PWR0 measures a whole socket"),
            ("Memory read bandwidth", "MBOX0C0 is outside the cores"),
            ("Odd", "does not know LIKWID's event NO_SUCH_EVENT"),
        ]:
            assert reason in only(table, counter=name, value="", status="unavailable")["reason"]
        ratio = only(table, counter="CPI")
        assert float(ratio["value"]) > 0 if has_pmu() else "no hardware PMU" in ratio["reason"]


def test_events_get_the_vendors_codes_and_metrics_their_units() -> None:
    Path("MINE.txt").write_text(GROUP)
    table = listed("MINE.txt", "MINE")
    for name, code in [
        ("instructions", 1),
        ("BR_MISP_RETIRED:ALL_BRANCHES", 0xC5),
        ("L1D:REPLACEMENT", 0x151),
    ]:
        assert int(only(table, counter=name)["event"]) & 0xFFFF == code
    only(table, counter="r1c4:uk")
    only(table, counter="Good branches", unit="%", description="Branches and memory")


def test_a_group_reads_the_same_however_it_was_saved() -> None:
    def read(content: bytes) -> list[Row]:
        Path("MINE.txt").write_bytes(content)
        return listed("MINE.txt", "MINE")

    clean = read(GROUP.encode())
    assert len(clean) > 10
    untidy = "# mine\n" + GROUP.replace("  ", "\t").replace("\n", " \n").replace(
        "FIXC1/FIXC0", "FIXC1 / FIXC0"
    )
    for content in (
        GROUP.replace("\n", "\r\n").encode("utf-8-sig"),
        GROUP.encode("utf-16"),
        untidy.rstrip().encode(),
    ):
        assert read(content) == clean


def test_two_groups_keep_their_own_formulas_for_one_title() -> None:
    Path("A.txt").write_text(GROUP)
    Path("B.txt").write_text(GROUP.replace("FIXC1/FIXC0", "FIXC0/FIXC1"))
    names = [row["counter"] for row in listed("A.txt:B.txt", "B")]
    assert "CPI (B)" in names and "CPI" not in names and names.count("Good branches") == 1


def test_a_formula_can_use_a_groups_metrics() -> None:
    Path("MINE.txt").write_text(GROUP)
    Path("more.ini").write_text("[half]\nformula = good-branches / 2\n[milliwatts]\nformula = 1000 * Power")
    table = listed("more.ini:MINE.txt", "half,milliwatts")
    assert only(table, counter="half")["unit"] == "ratio"
    assert "PWR0 measures a whole socket" in only(table, counter="milliwatts")["reason"]


def test_a_formula_can_use_the_nominal_clock() -> None:
    """The kernel's count of the same clock is the ground truth."""
    if os.geteuid() != 0 or not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this needs root and x86's msr PMU")
    Path("mine.ini").write_text("[ratio]\nformula = {msr/tsc/} * likwid::inverseClock / (task-clock / 1e9)")
    table = stat("--metrics", "mine.ini", "-e", "ratio", "--", LAUNCHES, "touch", 20000)
    assert float(only(table, counter="ratio")["value"]) == pytest.approx(1, rel=0.05)


def test_a_broken_group_is_refused_with_its_line() -> None:
    for text, message in [
        ("SHORT Nothing\nMETRICS\nCPI PMC0", "line 1: this LIKWID group has no events"),
        ("EVENTSET\nPMC0", "line 2: write a register and an event"),
        (GROUP + GROUP, r"line \d+: FIXC0 has an event already"),
    ]:
        Path("BAD.txt").write_text(text)
        refusal = run(COMMAND, "stat", "--metrics", "BAD.txt", "--", "true", status=2).stderr
        assert re.search(f"BAD.txt: {message}", " ".join(refusal.split()))
