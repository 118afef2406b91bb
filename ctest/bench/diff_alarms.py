"""How often `clpmu diff --threshold 5` fails on PoCL: for an unchanged program, and for four changes."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tool import BIN, COMMAND, run

COMPARISONS = 20
RUNS = [1, 3, 5]
# The arguments of mixed_work.c.
PROGRAMS = {
    "before": [500, 20, 0],
    "unchanged": [500, 20, 0],
    "one work size 20% slower": [600, 20, 0],
    "one work size ten times slower": [5000, 20, 0],
    "ten times the launches": [500, 200, 0],
    "a new dominant kernel": [500, 20, 5],
}


def compare(folder: Path, alarms: Counter[tuple[str, int]]) -> None:
    for index in range(max(RUNS)):
        for name, arguments in PROGRAMS.items():
            run(
                COMMAND,
                "record",
                "-o",
                folder / name / str(index),
                "--",
                BIN / "bench_mixed_work",
                "work",
                *arguments,
            )
    for name in list(PROGRAMS)[1:]:
        for runs in RUNS:
            before, after = (
                [folder / side / str(index) for index in range(runs)] for side in ("before", name)
            )
            finished = run(
                COMMAND, "diff", "--threshold", 5, "--before", *before, "--after", *after, status=None
            )
            assert finished.returncode in (0, 1), finished.stderr
            alarms[name, runs] += finished.returncode


def main() -> None:
    """An argument names a folder in which to keep the recordings."""
    alarms: Counter[tuple[str, int]] = Counter()
    with tempfile.TemporaryDirectory() as temporary:
        for comparison in range(COMPARISONS):
            compare(Path(*sys.argv[1:] or [temporary], str(comparison)), alarms)
    print(f"alarms in {COMPARISONS} comparisons, with {RUNS} runs a side")
    for name in list(PROGRAMS)[1:]:
        print(f"{name:32}", *(f"{alarms[name, runs]:3}" for runs in RUNS))


if __name__ == "__main__":
    main()
