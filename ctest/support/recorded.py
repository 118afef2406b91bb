"""Reading recordings from docs/recordings.md, for what no report shows in full."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

HEADER_BYTES = 24
DIRECTIONS = ["to-device", "to-host", "on-device", "fill", "map", "unknown"]
TIMED, SIZED = 2, 8


@dataclass
class Activity:
    """A launch, a transfer, a build, a wait or a range."""

    name: str
    start: int | None = None
    duration: int = 0
    range: str = ""
    thread: int = 0
    direction: str = ""
    size: int | None = None
    succeeded: bool = True
    options: str = ""
    source: str = ""
    # A launch's build, or those that a build made.
    hashes: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        assert self.start is not None
        return self.start + self.duration

    def lies_in(self, start: int, end: int, slack: int = 0) -> bool:
        return self.start is not None and start - slack <= self.start and self.end <= end + slack


class Body(BytesIO):
    def number(self) -> int:
        value = shift = 0
        while (byte := self.read(1)[0]) >= 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def numbers(self, count: int) -> list[int]:
        return [self.number() for _ in range(count)]

    def text(self) -> str:
        return self.read(self.number()).decode()


class Recorded:
    """One process's file."""

    def __init__(self, path: Path) -> None:
        self.launches: list[Activity] = []
        self.transfers: list[Activity] = []
        self.builds: list[Activity] = []
        self.waits: list[Activity] = []
        self.ranges: list[Activity] = []
        self.warnings: list[str] = []
        self.started = self.started_in_unix_time = self.ended = 0
        self._names: dict[int, str] = {}
        self._kernels: dict[int, tuple[str, int]] = {}
        self._source = self._pieces = b""
        for kind, body in records(path):
            self._add(kind, body)

    def _add(self, kind: int, body: Body) -> None:
        if kind == 3:
            key, _ = body.numbers(2)
            self._kernels[key] = body.text(), body.number()
        elif kind == 5:
            kernel, _, _, flags = body.numbers(4)
            name, build = self._kernels[kernel]
            self.launches.append(timed(Activity(name, hashes=[build]), body, flags))
        elif kind == 8:
            self.warnings.append(body.text())
        elif kind == 9:
            key = body.number()
            self._names[key] = body.text()
        elif kind == 10:
            transfer = self._call(body)
            _, _, direction, flags = body.numbers(4)
            self.transfers.append(timed(transfer, body, flags))
            transfer.direction, transfer.size = (
                DIRECTIONS[direction],
                body.number() if flags & SIZED else None,
            )
        elif kind == 11:
            self._pieces += body.text().encode()
        elif kind == 12:
            self.builds.append(self._build(body))
        elif kind == 13:
            self.waits.append(on_thread(self._call(body), body))
        elif kind == 14:
            self.ranges.append(on_thread(Activity(self._names[body.number()]), body))
        elif kind == 15:
            self.started, self.started_in_unix_time = body.numbers(2)
        elif kind == 16:
            self.ended = body.number()

    def _call(self, body: Body) -> Activity:
        return Activity(self._names[body.number()], range=self._names[body.number()])

    def _build(self, body: Body) -> Activity:
        build = on_thread(self._call(body), body)
        build.succeeded, build.options = body.number() == 1, body.text()
        kept_start, kept_end, targets = body.numbers(3)
        source = self._source[:kept_start] + self._pieces + self._source[len(self._source) - kept_end :]
        self._source, self._pieces = source or self._source, b""
        build.source, build.hashes = source.decode(), body.numbers(2 * targets)[1::2]
        return build


def timed(activity: Activity, body: Body, flags: int = TIMED) -> Activity:
    if flags & TIMED:
        activity.start, activity.duration = body.numbers(2)
    return activity


def on_thread(activity: Activity, body: Body) -> Activity:
    activity.thread = body.number()
    return timed(activity, body)


def records(path: Path) -> Iterator[tuple[int, Body]]:
    file = Body(path.read_bytes()[HEADER_BYTES:] + b"\0")
    while kind := file.number():
        yield kind, Body(file.read(file.number()))


def named(activities: list[Activity], name: str) -> list[Activity]:
    return [activity for activity in activities if activity.name == name]
