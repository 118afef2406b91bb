"""Making each call of AMD's libraries go wrong in turn, as stand_ins/amd_gpu/fault.h describes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from tool import Row, Variables

FOREVER = 1 << 30


@dataclass(frozen=True)
class Fault:
    name: str
    kind: str
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.name} {self.kind} {self.first} {self.last}"


# Runs a program with these variables added, and checks it. The clean run has no fault.
Trial = Callable[[Variables, Fault | None], None]


def calls_of(trial: Trial, fault: Fault | None) -> list[str]:
    calls = Path("calls.txt").absolute()
    calls.write_text("")
    try:
        trial({"CALLS": calls, **({"FAULT": str(fault)} if fault else {})}, fault)
    except AssertionError as failure:
        raise AssertionError(f"with FAULT='{fault}': {failure}") from failure
    return calls.read_text().splitlines()


def faults(calls: list[str], can_be_short: Collection[str], places: int) -> Iterator[Fault]:
    """Each symbol missing, and each function going wrong always, from half way, and at `places` calls."""
    for name, count in Counter(calls).items():
        if name.startswith("symbol "):
            yield Fault(name.removeprefix("symbol "), "MISSING", 0, 0)
            continue
        short = ["SHORT"] if name in can_be_short else []
        singles = sorted({1 + (count - 1) * place // max(places - 1, 1) for place in range(places)})
        yield from (Fault(name, kind, call, call) for kind in ["FAILS", *short] for call in singles)
        yield from (Fault(name, kind, 1, FOREVER) for kind in ["EXHAUSTED", *short])
        if count > 1:
            yield Fault(name, "EXHAUSTED", count // 2 + 1, FOREVER)


def sweep(trial: Trial, can_be_short: Collection[str], places: int, only: Collection[str] = ()) -> list[str]:
    """Gives the calls of a clean `trial`, after running it with each of their faults, or `only` some."""
    clean = calls_of(trial, None)
    chosen = [call for call in clean if not only or call in only]
    assert chosen and set(only) <= set(chosen)
    for fault in faults(chosen, can_be_short, places):
        # How many calls follow the first depends on timing.
        assert "fault" in calls_of(trial, fault) or fault.first > 1, fault
    return clean


def check_value(row: Row, right: int) -> bool:
    """Whether the row has a value. If so it is right, or says that it may hold more; if not, it says why."""
    if not row["value"]:
        assert row["status"] in ("lost", "unavailable") and row["reason"] and "a bug" not in row["reason"], (
            row
        )
        return False
    value = int(row["value"])
    assert (row["status"], value) == ("exact", right) or (row["status"] == "overlapped" and value >= right), (
        row
    )
    return True
