"""Which launches of alternating.c were counted, as their page faults show."""

from tool import BIN, COMMAND, Row, Variables, Word, run, stat

PROGRAM: list[Word] = [BIN / "alternating", "six_launches"]
WARM_UPS = {"noise": 18, "touch": 1}
PAGES = 512


def turns_in(table: list[Row], tolerance: int = 8) -> list[int]:
    """Which of the last six launches have a row, counted from 1. Each must have its own count and number."""
    turns = []
    for row in table:
        own_number = int(row["launch"]) - WARM_UPS[row["kernel"]]
        if row["counter"] == "page-faults" and own_number > 0:
            turns.append(2 * own_number - (row["kernel"] == "touch"))
            assert abs(int(row["value"]) - PAGES * turns[-1]) <= tolerance, row
    return turns


def counted(*options: Word, refused: int = 0, env: Variables | None = None) -> tuple[int, list[int]]:
    """How many warm-up launches `clpmu stat OPTIONS` counts, and which of the six others."""
    table = stat("--per-launch", *options, "--", *PROGRAM, refused, env=env)
    turns = turns_in(table)
    return sum(row["counter"] == "page-faults" for row in table) - len(turns), turns


def refusal(*words: Word) -> str:
    """The message for arguments that must keep the program from starting."""
    finished = run(COMMAND, *words, "--", "echo", "started", status=2)
    assert finished.stdout == ""
    return finished.stderr
