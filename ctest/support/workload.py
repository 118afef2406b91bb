"""Recordings of made-up programs whose every time is known, and what a table must look like."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from recording import Recording
from tool import COMMAND, Row, Word, rows, run

US = 1000
MS = 1000 * US


class Workload:
    """One process, in which things happen one after another."""

    def __init__(self, device: str = "cpu", start_ns: int = 0, command: str = "app") -> None:
        self.recording = Recording(command=[command]).started(0, start_ns)
        self.device = device
        self.now = 0

    def takes(self, time_ns: float) -> tuple[int, int]:
        self.now += round(time_ns)
        return self.now - round(time_ns), round(time_ns)

    def kernel(
        self,
        name: str,
        times: Iterable[float],
        size: int = 64,
        build: int = 1,
        options: str = "",
        counts: Mapping[str, int] | None = None,
        compile_ns: int = 0,
    ) -> Self:
        for index, time_ns in enumerate(times):
            compiling = compile_ns if index == 0 else 0
            span = self.takes(time_ns + compiling)
            self.recording.launch(
                self.device,
                "a",
                counts,
                name,
                build << 32,
                span,
                size,
                self.device == "cpu",
                index == 0,
                compiling,
            )
        if options:
            self.recording.build(self.takes(1), options, f"kernel void {name}(void) {{}}", build << 32)
        return self

    def save(self, path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self.recording.ended(self.now).save(Path(path, f"{len(list(Path(path).iterdir()))}.clpmu"))


def around(time_ns: float, launches: int = 20, spread: float = 0.02) -> list[float]:
    """Times on either side of `time_ns`, which is their median and the first."""
    return [time_ns * (1 + spread * (0, 1, -1, 0.5, -0.5)[index % 5]) for index in range(launches)]


def table(verb: str, *words: Word, status: int = 0) -> list[Row]:
    return rows(run(COMMAND, verb, "--format", "csv", *words, status=status).stdout)


def screen(*words: Word) -> str:
    """The table of `clpmu report WORDS`, which must fit one screen."""
    text = run(COMMAND, "report", *words).stdout
    assert len(text.splitlines()) <= 45 and max(map(len, text.splitlines())) <= 100, text
    return text


def line_of(text: str, start: str) -> list[str]:
    """The cells of the one line whose first cell is `start`."""
    lines = [[cell.strip() for cell in line.split("  ") if cell.strip()] for line in text.splitlines()]
    found = [cells[1:] for cells in lines if cells[:1] == [start]]
    assert len(found) == 1, text
    return found[0]
