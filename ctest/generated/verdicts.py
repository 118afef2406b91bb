"""Compares a run under clpmu with the bare run, and the report with the pages that launches touched."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from batches import Batch
from outcomes import WARM_UP, Launch, Outcome, Process
from tool import Row

# The launches that are numbered together: a kernel's name, and a device.
Series = tuple[str, int]


EXPECTED_NOTICE = re.compile("nothing matched")


@dataclass(frozen=True)
class Fault:
    # The program at fault, or None for the process as a whole.
    seed: int | None
    # A few words, by which faults are counted.
    kind: str
    detail: str


def ending_faults(batch: Batch, process: Process) -> Iterator[Fault]:
    """The process must run all its programs, free its context and exit cleanly."""
    unfinished = next((seed for seed in batch.seeds if seed not in process.outcomes), None)
    if process.status != 0 or process.context_freed is None:
        kind = "hang" if "is stuck" in process.stderr else "crash"
        yield Fault(unfinished, kind, f"exit status {process.status}\n{process.stderr.strip()}")
    elif not process.context_freed:
        yield Fault(None, "context not freed", "its destructor callback did not run")
    # Kernels that a filter leaves out really are missing.
    elif any(not EXPECTED_NOTICE.search(line) for line in process.stderr.splitlines()):
        yield Fault(None, "needless warning", process.stderr.strip())


def bare_faults(batch: Batch, bare: Process) -> Iterator[Fault]:
    """These are faults of the generator or the runtime, and not of clpmu."""
    for fault in ending_faults(batch, bare):
        yield Fault(fault.seed, f"bare {fault.kind}", fault.detail)
    for outcome in bare.outcomes.values():
        if outcome.results["buffers not freed"] != "0":
            yield Fault(outcome.seed, "bare buffers not freed", outcome.results["buffers not freed"])


def result_faults(bare: Outcome, measured: Outcome) -> Iterator[Fault]:
    for name, expected in bare.results.items():
        if measured.results[name] != expected:
            kind = "different result" if name.startswith("#") else name
            yield Fault(bare.seed, kind, f"{name}: {measured.results[name]}; but bare, {expected}")


def value_fault(outcome: Outcome, launch: Launch, row: Row) -> str | None:
    if launch.failed:
        return None if (row["status"], row["value"]) == ("lost", "") else "failed launch not lost"
    if row["status"] not in ("exact", "overlapped"):
        return "no value"
    if row["counter"] == "time":
        return None if int(row["value"]) > 0 else "no time"
    excess = int(row["value"]) - launch.pages
    if excess < 0:
        return "too few faults"
    if row["status"] == "overlapped":
        return "needlessly overlapped" if outcome.is_sequential else None
    if excess > outcome.allowance and row["first"] != "true" and not launch.warms_up:
        return "wrong but exact"
    return None


class Report:
    """clpmu's rows for one process. A launch finds its row by its global size."""

    def __init__(self, batch: Batch, process: Process) -> None:
        self.batch = batch
        self.process = process
        self.rows: dict[int, list[Row]] = defaultdict(list)
        for row in process.report:
            # The programs do not list the launches of their command buffers.
            if row["kernel"] != "recorded":
                self.rows[int(row["global_size"].split("x")[0])].append(row)

    def pairs(self, outcome: Outcome) -> Iterator[tuple[Launch, Row]]:
        return ((launch, row) for launch in outcome.launches for row in self.rows.get(launch.items, []))

    def faults(self) -> Iterator[Fault]:
        # A kernel's launches may be numbered on each device or across them, but in only one of these ways.
        yield from min((list(self.numbering_faults(by_device)) for by_device in (False, True)), key=len)
        devices = set()
        for outcome in self.process.outcomes.values():
            for launch, row in self.pairs(outcome):
                devices.add((launch.device, row["device"]))
                if kind := value_fault(outcome, launch, row):
                    found = f"{row['value']} {row['status']} {row['reason']}".strip()
                    yield Fault(outcome.seed, kind, f"#{launch.step} touches {launch.pages} pages: {found}")
        if not len(devices) == len(dict(devices)) == len({name for _, name in devices}):
            yield Fault(None, "devices mixed up", str(sorted(devices)))
        # The program at which a process ends early has rows too, but never lists its launches.
        if self.process.context_freed is not None:
            known = {
                launch.items for outcome in self.process.outcomes.values() for launch in outcome.launches
            }
            for items in self.rows.keys() - known:
                yield Fault(None, "row of no launch", str(self.rows[items]))

    def numbering_faults(self, by_device: bool) -> Iterator[Fault]:
        next_numbers: dict[Series, int] = defaultdict(lambda: 1)
        for outcome in self.process.outcomes.values():
            members: dict[Series, list[Launch]] = defaultdict(list)
            for launch in outcome.launches:
                members[launch.kernel, launch.device if by_device else 0].append(launch)
            for series, launches in members.items():
                yield from self.series_faults(outcome.seed, launches, next_numbers[series])
                next_numbers[series] += len(launches)

    def series_faults(self, seed: int, launches: list[Launch], first: int) -> Iterator[Fault]:
        """Each launch that the filters pick has one row. Numbers rise from `first` in each thread."""
        kernel = launches[0].kernel
        numbers = range(first, first + len(launches))
        wanted = [number for number in numbers if self.batch.admits(kernel, number)]
        pairs = [(launch, row) for launch in launches for row in self.rows.get(launch.items, [])]
        found = {int(row["launch"]): launch for launch, row in pairs if row["kernel"] == kernel}
        detail = f"{kernel} should have {wanted}: " + ", ".join(
            f"#{launch.step} is {row['kernel']} {row['launch']}" for launch, row in pairs
        )
        if sorted(found) != wanted or not len(pairs) == len(set(found.values())) == len(wanted):
            yield Fault(seed, "launches missing or repeated", detail)
        elif not is_possible_order(launches, {number - first: launch for number, launch in found.items()}):
            yield Fault(seed, "launches misnumbered", detail)

    def tally(self) -> Counter[str]:
        """How many launches had each status, in sequential programs and in the others."""
        tally: Counter[str] = Counter()
        for outcome in self.process.outcomes.values():
            for launch, row in self.pairs(outcome):
                is_counted = row["counter"] != "time" and not launch.failed
                if is_counted and outcome.seed != WARM_UP and not launch.warms_up:
                    status = "first" if row["first"] == "true" else row["status"]
                    tally[f"{'sequential' if outcome.is_sequential else 'concurrent'} {status}"] += 1
        return tally


def is_possible_order(launches: list[Launch], places: dict[int, Launch]) -> bool:
    """Whether `places`, counted from 0, leave room for each thread's earlier and later launches."""
    for thread in {launch.thread for launch in launches if launch.thread >= 0}:
        own = [launch for launch in launches if launch.thread == thread]
        # How many launches of others came before each of this thread's. It cannot fall.
        others = [place - own.index(launch) for place, launch in sorted(places.items()) if launch in own]
        bounded = [0, *others, len(launches) - len(own)]
        if bounded != sorted(bounded):
            return False
    return True
