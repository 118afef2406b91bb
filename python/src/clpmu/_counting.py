"""Counting a block of code."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from ctypes import byref
from dataclasses import dataclass
from types import TracebackType
from typing import Literal

from . import _devices
from ._errors import Error
from ._native import NONE, EventInfo, Handle, Value, ask_size, call, decode, encode

Scope = Literal["thread", "workers", "process", "device"]
Status = Literal["exact", "scaled", "interpolated", "overlapped", "lost", "unavailable"]

# In the order of their numbers in clpmu.h.
SCOPES: list[Scope] = ["thread", "workers", "process", "device"]
STATUSES: list[Status] = ["exact", "scaled", "interpolated", "overlapped", "lost", "unavailable"]

# Python handles Ctrl-C only between calls of the library.
_LONGEST_WAIT_NS = 50_000_000


@dataclass(frozen=True)
class Reading:
    """One counter's or metric's result."""

    value: int | float | None
    """An int for a count and a float for a ratio. It is None if there is no value."""
    unit: str
    scope: Scope
    """Whose work it includes."""
    status: Status
    """How far it can be trusted."""
    reason: str | None
    """Why there is no value, with the fix."""
    fraction: float
    """The part of the block in which the hardware counted, from 0 to 1."""


class _Window:
    """The library's objects for one measurement. They hold the hardware until `close`."""

    def __init__(self, names: str, queue: _devices.Queue | None, device: object) -> None:
        self.process = os.getpid()
        # First, since it is refused after a fork, when the driver must not be asked about the device.
        self.queue = None if queue is None else Handle("queue", "cl_queue_open", queue.int_ptr)
        self.device, self.group = _devices.open_group(names, queue, device)
        self.passes = ask_size("group_passes", self.group)

    def begin(self) -> None:
        self.device.synchronize()
        call("group_begin", self.group, self.queue)

    def end(self) -> None:
        self.device.synchronize()
        call("group_end", self.group, self.queue)

    def read(self) -> dict[str, Reading]:
        while not call("group_wait", self.group, _LONGEST_WAIT_NS):
            pass
        readings, value = {}, Value()
        for index, info in enumerate(self._entries()):
            call("group_read", self.group, index, byref(value))
            reason = None if value.reason is None else decode(value.reason)
            number = None if reason is not None else value.real if value.count == NONE else value.count
            readings[decode(info.name)] = Reading(
                number, decode(info.unit), SCOPES[value.scope], STATUSES[value.status], reason, value.fraction
            )
        return readings

    def lose(self, reason: str) -> dict[str, Reading]:
        return {
            decode(info.name): Reading(None, decode(info.unit), SCOPES[info.scope], "lost", reason, 0.0)
            for info in self._entries()
        }

    def close(self) -> None:
        self.group.close()
        if self.queue is not None:
            self.queue.close()

    def _entries(self) -> Iterator[EventInfo]:
        for index in range(ask_size("group_count", self.group)):
            info = EventInfo()
            call("group_describe", self.group, index, byref(info))
            yield info


class Counts(Mapping[str, Reading]):
    """What `count` gives: a context manager, and after its block the readings by name.

    It can be used again, and then has the readings of its last block.
    """

    def __init__(self, names: str, queue: _devices.Queue | None, device: object) -> None:
        self._request = (names, queue, device)
        self._window: _Window | None = None
        self._result: tuple[_devices.Device, dict[str, Reading]] | None = None

    def start(self) -> "Counts":
        """Begins to count, for a caller that cannot use `with`."""
        window = self._open()
        try:
            if window.passes > 1:
                raise Error(
                    f"these counters need {window.passes} passes over the same work; "
                    "put it in a function, and use clpmu.count(...).run(function)"
                )
            window.begin()
        except BaseException as error:
            self._abandon(window, error)
            raise
        return self

    def stop(self) -> "Counts":
        """Ends the count that `start` began, and waits for the device to finish its work."""
        self._finish(None)
        return self

    def run(self, work: Callable[[], object]) -> "Counts":
        """Counts `work`, which is called once for each pass that the counters need."""
        window = self._open()
        try:
            for done in range(window.passes):
                if done:
                    window.end()
                window.begin()
                work()
        except BaseException as error:
            self._abandon(window, error)
            raise
        return self.stop()

    @property
    def device(self) -> str:
        """The name of the device that was counted."""
        return self._finished()[0].name()

    def __enter__(self) -> "Counts":
        return self.start()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._finish(error)

    def __getitem__(self, name: str) -> Reading:
        device, readings = self._finished()
        if name in readings:
            return readings[name]
        # It may be spelled as it was asked for, such as `faults` for `page-faults`.
        meant = _folded(device.own_name(name) or name) if isinstance(name, str) else None
        for known, reading in readings.items():
            if _folded(known) == meant:
                return reading
        raise KeyError(f"{name} was not counted; there are {', '.join(readings)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._finished()[1])

    def __len__(self) -> int:
        return len(self._finished()[1])

    def __repr__(self) -> str:
        if self._result is None:
            return f"<clpmu.Counts of {self._request[0] or 'the default set'}, not finished>"
        return f"<clpmu.Counts on {self.device}: {'; '.join(map(_summary, self, self.values()))}>"

    def _open(self) -> _Window:
        if self._window is not None:
            raise Error("this count is running already; call clpmu.count again for a nested block")
        self._window, self._result = _Window(*self._request), None
        return self._window

    def _finish(self, error: BaseException | None) -> None:
        window = self._window
        if window is None:
            raise Error("this count is not running; start it first")
        if error is not None:
            return self._abandon(window, error)
        if window.process != os.getpid():
            return self._close(window, window.lose("the block began before a fork; count inside the child"))
        try:
            window.end()
            readings = window.read()
        except BaseException as failure:
            self._abandon(window, failure)
            raise
        self._close(window, readings)

    def _abandon(self, window: _Window, error: BaseException) -> None:
        # Nothing is waited for, since the work may now never finish.
        self._close(window, window.lose(f"the count was cut short by {error!r}"))

    def _close(self, window: _Window, readings: dict[str, Reading]) -> None:
        self._window, self._result = None, (window.device, readings)
        window.close()

    def _finished(self) -> tuple[_devices.Device, dict[str, Reading]]:
        if self._result is None:
            raise Error("there are no counts yet; read them after the `with` block has ended")
        return self._result


def count(*names: str | Iterable[str], queue: _devices.Queue | None = None, device: object = None) -> Counts:
    """Counts a `with` block. At its end, it waits for the queue or the GPU to finish the block's work.

    `names` are counters, metrics and sets, as for `clpmu stat -e`. None means the device's default set.

    `queue` is a PyOpenCL queue. Without one, `device` is "cpu" for this process, "thread" for this thread,
    "cuda" or "cuda:N" for an NVIDIA GPU, or a device of PyTorch or CuPy. With neither, a CPU counter among
    the names chooses the CPU. Otherwise it is the GPU if the program uses CUDA or the CPU does not know a
    name, and else the CPU.
    """
    _devices.check(queue, device)
    return Counts(counter_list(names), queue, device)


def counter_list(names: Iterable[str | Iterable[str]]) -> str:
    """The names, and those of any lists among them, with commas between."""
    try:
        flat = [name for item in names for name in ([item] if isinstance(item, str) else item)]
    except TypeError:
        raise TypeError("counters are named by str; give the rest by keyword, such as queue=") from None
    return decode(b",".join(map(encode, flat)))


def _folded(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def _summary(name: str, reading: Reading) -> str:
    return f"{name} = {reading.value} ({reading.reason or reading.status})"
