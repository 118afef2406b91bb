"""Writing recordings from docs/recordings.md, for what no program on one machine can produce."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

NORMAL_END = b"\6\0"
ABRUPT_END = bytes(100)

# A start and a duration, in ns.
Span = tuple[int, int]


def encoded(*fields: int | str) -> bytes:
    body = bytearray()
    for field in fields:
        if isinstance(field, str):
            body += encoded(len(field.encode())) + field.encode()
            continue
        while field >= 0x80:
            body.append(field & 0x7F | 0x80)
            field >>= 7
        body.append(field)
    return bytes(body)


class Recording:
    """One process's file."""

    def __init__(
        self, host: str = "node", pid: int = 1, rank: int | None = None, command: Sequence[str] = ("app",)
    ) -> None:
        self.records = bytearray()
        self.numbers: Counter[tuple[str, str]] = Counter()
        self.devices: dict[tuple[str, str], int] = {}
        self.add(1, host, pid, 0 if rank is None else rank + 1, len(command), *command)

    def add(self, kind: int, *fields: int | str) -> Self:
        body = encoded(*fields)
        self.records += encoded(kind, len(body)) + body
        return self

    def launch(
        self,
        device: str = "GPU",
        identity: str = "a",
        counts: Mapping[str, int | None] | None = None,
        kernel: str = "k",
        build: int = 1 << 32,
        span: Span | None = None,
        size: int = 64,
        is_on_cpu: bool = False,
        is_first: bool = False,
        compile_ns: int = 0,
        is_timed: bool = True,
    ) -> Self:
        """An empty `identity` gives the first release's record, which has none. A count of None is lost."""
        counts = counts or {"events": 1}
        if (device, identity) not in self.devices:
            counters: list[int | str] = []
            for name in counts:
                counters += [name, "count", 1 if is_on_cpu else 3, 0, ""]
            self.add(2, len(self.devices), device, len(counts), *counters, *filter(None, [identity]))
            self.devices[device, identity] = len(self.devices)
        index = self.devices[device, identity]
        self.numbers[identity, kernel] += 1
        self.add(3, 0, index, kernel, build, size, 0, 0, 0, 0, 0)
        if None in counts.values():
            self.add(4, 0, "it overflowed")
        readings = [field for count in counts.values() for field in ((4, 0) if count is None else (0, count))]
        number = self.numbers[identity, kernel]
        flags = is_first | (2 if is_timed else 0) | (16 if compile_ns else 0)
        times = (span or (2000 * number, 1000)) if is_timed else ()
        readings += [compile_ns] if compile_ns else []
        return self.add(5, 0, number, index + 1, flags, *times, *readings)

    def started(self, monotonic_ns: int, unix_ns: int) -> Self:
        return self.add(15, monotonic_ns, unix_ns)

    def ended(self, monotonic_ns: int) -> Self:
        return self.add(16, monotonic_ns)

    def named(self, name: str) -> Self:
        """Gives `name` the id 0, and the empty range the id 1."""
        return self.add(9, 0, name).add(9, 1, "")

    def transfer(self, span: Span, size: int) -> Self:
        """It goes to the device of the first launch."""
        return self.named("clEnqueueWriteBuffer").add(10, 0, 1, 0, 1, 0, 2 | 8, *span, size)

    def build(self, span: Span, options: str = "", source: str = "", build: int = 1 << 32) -> Self:
        """It is for the device of the first launch."""
        self.named("clBuildProgram").add(11, source)
        return self.add(12, 0, 1, 1, *span, 1, options, 0, 0, 1, 0, build)

    def wait(self, span: Span) -> Self:
        return self.named("clFinish").add(13, 0, 1, 1, *span)

    def range(self, path: str, span: Span) -> Self:
        return self.named(path).add(14, 0, 1, *span)

    def filtered(self, kernel: str, launches: int) -> Self:
        return self.add(7, kernel, launches)

    def warning(self, text: str) -> Self:
        return self.add(8, text)

    def save(self, path: str | Path, unfinished: int = 0, ending: bytes = NORMAL_END) -> None:
        enqueued = self.numbers.total() + unfinished
        header = b"\x89clpmu\r\n" + (1).to_bytes(8, "little") + enqueued.to_bytes(8, "little")
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_bytes(header + self.records + ending)
