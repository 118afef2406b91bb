"""Metrics, sets, filters and intervals."""

import sys
from pathlib import Path

from tool import COMMAND, LAUNCHES, has_pmu, launch_counts, only, rows, run, stat

MINE = """
[kib]
formula = Faults * 4
unit = KiB
[undefined]
formula = page-faults / major-faults
[mine]
counters = kib, cylces, task-clock
"""


def test_a_metric_comes_from_summed_inputs() -> None:
    table = stat("-e", "Page_Fault_Rate", "--", LAUNCHES, "touch")
    faults, rate = only(table, counter="page-faults"), only(table, counter="page-fault-rate")
    assert abs(float(rate["value"]) * int(rate["time_ns"]) / 1e9 / int(faults["value"]) - 1) < 1e-9


def test_sets_give_what_works_here_and_a_metric_says_why_it_does_not() -> None:
    table = stat("-e", "memory,compute,ipc,occupancy", "--", LAUNCHES, "touch")
    assert {"page-fault-rate", "cpus-used"} <= {row["counter"] for row in table if row["value"]}
    assert has_pmu() or "no hardware PMU" in only(table, counter="ipc", value="")["reason"]
    assert "lacks the metric's counters" in only(table, counter="occupancy", status="unavailable")["reason"]
    assert "did you mean cpus-used" in run(COMMAND, "stat", "-e", "cpu-used", "true", status=2).stderr
    only(rows(run(COMMAND, "list", "--format", "csv", "cpus-used").stdout), available="true")


def test_own_metrics_are_kept_in_the_recording() -> None:
    Path("mine.ini").write_text(MINE)
    run(
        COMMAND,
        "record",
        "-o",
        "run",
        "--metrics",
        "mine.ini",
        "-e",
        "mine,undefined",
        "--",
        LAUNCHES,
        "touch",
    )
    Path("mine.ini").write_text("[broken]\nformula = 1 +")
    table = rows(run(COMMAND, "report", "--format", "csv", "--skip-first", "run").stdout)
    assert float(only(table, counter="kib")["value"]) == 4 * int(only(table, counter="page-faults")["value"])
    assert "undefined" in only(table, counter="undefined", value="")["reason"]
    refusal = run(COMMAND, "stat", "--metrics", "mine.ini", "--", "true", status=2).stderr
    assert "mine.ini: line 2: at character 4" in refusal


def test_kernels_and_launches_can_be_chosen() -> None:
    assert launch_counts(stat("--kernel", "t*,other", "--", LAUNCHES, "pages")) == {"touch": 2}
    table = stat("-e", "faults", "--launches", "2,19-", "--per-launch", "--", LAUNCHES, "pages")
    chosen = [
        (row["kernel"], int(row["launch"]), round(int(row["value"]), -2), row["first"]) for row in table[1:]
    ]
    assert chosen == [("noise", 19, 1000, "false"), ("touch", 2, 300, "false"), ("noise", 20, 1000, "false")]
    assert "no range" in run(COMMAND, "stat", "--launches", "0", "true", status=2).stderr


def test_intervals_serve_a_program_with_no_kernel_and_add_up() -> None:
    def faults(pages: int) -> list[int]:
        program = (
            "import mmap, time; time.sleep(0.2); memory = mmap.mmap(-1, 5001 * mmap.PAGESIZE)\n"
            f"for page in range({pages}): memory[page * mmap.PAGESIZE] = 1"
        )
        table = stat("-e", "faults", "--interval", 20, "--per-launch", "--", sys.executable, "-c", program)
        assert {(row["kernel"], row["scope"]) for row in table} == {("(interval)", "process")}
        return [int(row["value"]) for row in table]

    few, many = faults(1), faults(5001)
    assert len(many) > 2 and abs(sum(many) - sum(few) - 5000) <= 100
