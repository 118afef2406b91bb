"""When the OpenCL runtime fails a call of ours, each value is right, or its absence is reported."""

import re
from itertools import count
from pathlib import Path

from tool import BIN, COMMAND, LIBRARY, Row, Variables, Word, rows, run

PROGRAM = BIN / "failing_runtime"
FAULTY = BIN / "libfaulty_layer.so"
LAYERS: Variables = {"FAULTY_LAYER": FAULTY, "OPENCL_LAYERS": f"{FAULTY}:{LIBRARY}"}
# Native kernels on both kinds of queue, and callbacks.
ROUTES = [("pocl", 0), ("pocl", 1), ("rusticl", 0)]


def counted(*words: Word, runtime: str = "pocl") -> tuple[int, list[Row], int]:
    """What the program printed, its launches, and how many more were said to have no result."""
    options = ["-e", "faults", "--per-launch", "-o", "out.csv", "--"]
    finished = run(COMMAND, "stat", *options, PROGRAM, *words, runtime=runtime, env=LAYERS)
    table = rows(Path("out.csv").read_text())
    assert all(bool(row["value"]) != bool(row["reason"]) for row in table)
    missing = re.search(r"(\d+) launch(?:es)? had not finished", finished.stderr)
    assert bool(missing) == ("is not counted" in finished.stderr)
    return int(finished.stdout), table, int(missing[1]) if missing else 0


def test_launches() -> None:
    for runtime, out_of_order in ROUTES:
        rounds, table, missing = counted("launches", out_of_order, runtime=runtime)
        assert rounds > 40 and len(table) + missing == 3 * rounds
        assert any(row["status"] == "lost" for row in table)
        # One call fails in each round of three launches.
        assert sum(row["status"] == "exact" for row in table[60:]) > len(table[60:]) / 2, runtime
        for row in table[60:]:
            pages = {"noise": 1024, "touch": 256}[row["kernel"]]
            assert row["status"] != "exact" or abs(int(row["value"]) - pages) <= 16, (runtime, row)


def test_the_first_launch() -> None:
    for nth in count(1):
        came, table, missing = counted("first_launch", 0, nth)
        assert len(table) + missing == 1
        assert all(int(row["value"]) >= 256 for row in table if row["value"])
        if not came:
            break
    assert nth > 10 and table[0]["status"] == "exact"


def test_events_that_fail_to_be_retained_released_or_set() -> None:
    for runtime, out_of_order in ROUTES:
        failed, table, missing = counted("faltering_events", out_of_order, runtime=runtime)
        assert failed >= 40 and (len(table), missing) == (80, 0)
        for row in table[40:]:
            pages = {"noise": 1024, "touch": 256}[row["kernel"]]
            assert row["status"] == "exact" and abs(int(row["value"]) - pages) <= 16, (runtime, row)


def test_begin_and_end() -> None:
    for runtime, out_of_order in ROUTES:
        run(PROGRAM, "windows", out_of_order, runtime=runtime, env=LAYERS)


def test_a_failed_question_is_not_a_failed_command() -> None:
    for runtime, out_of_order in ROUTES:
        run(PROGRAM, "unanswered_statuses", out_of_order, runtime=runtime, env=LAYERS)


def test_a_launch_that_fails_by_itself_is_lost() -> None:
    for runtime in ["rusticl", "oclgrind"]:
        written, table, missing = counted("a_launch_fails", runtime=runtime)
        assert (written, missing) == (0, 0)
        assert [row["status"] for row in table] == ["exact", "exact", "lost", "exact"], runtime
