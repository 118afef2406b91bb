"""What `count`'s `queue` and `device` stand for."""

import re
from ctypes import byref
from dataclasses import dataclass
from typing import Any, Protocol

from . import _cuda
from ._errors import Error, UnknownCounterError
from ._native import SCOPE_PROCESS, SCOPE_THREAD, DeviceInfo, EventInfo, Handle, call, decode, encode


class Queue(Protocol):
    """A `pyopencl.CommandQueue`."""

    @property
    def int_ptr(self) -> int: ...

    @property
    def device(self) -> Any: ...  # noqa: ANN401


@dataclass(frozen=True)
class Device:
    handle: Handle
    # CUDA's number for it, if its work is waited for through CUDA.
    ordinal: int | None = None

    def name(self) -> str:
        info = DeviceInfo()
        call("device_describe", self.handle, byref(info))
        return decode(info.name)

    def own_name(self, name: str) -> str | None:
        """What the device calls the counter that `name` means. None for a metric, a set or a mistake."""
        info = EventInfo()
        try:
            call("device_find", self.handle, encode(name), byref(info))
        except Error:
            return None
        return decode(info.name)

    def synchronize(self) -> None:
        if self.ordinal is not None:
            _cuda.synchronize(self.ordinal)


def open_group(names: str, queue: Queue | None, wanted: object) -> tuple[Device, Handle]:
    """The device, and a group of `names` on it."""

    def group_on(device: Device) -> tuple[Device, Handle]:
        return device, Handle("group", "group_create_from_list", device.handle, encode(names))

    if queue is not None:
        return group_on(Device(Handle("device", "cl_device_open", queue.device.int_ptr)))
    if wanted is not None:
        return group_on(_named(wanted))
    cpu = _cpu(SCOPE_PROCESS)
    has_perfs_syntax = re.search("[{/:]", names)
    if has_perfs_syntax or any(map(cpu.own_name, re.split("[,\r\n]", names))):
        return group_on(cpu)
    if (ordinal := _cuda.gpu_in_use()) is not None:
        return group_on(_gpu(ordinal))
    try:
        return group_on(cpu)
    except UnknownCounterError as unknown:
        # The block may be the first to use CUDA.
        try:
            gpu = _gpu(0)
        except Error:
            raise unknown from None
    return group_on(gpu)


def check(queue: object, wanted: object) -> None:
    """Refuses what the library would take for a queue's address, and what is meant two ways."""
    if queue is not None and wanted is not None:
        raise TypeError("count takes a queue or a device, not both; a queue has its own device")
    if queue is not None and not all(hasattr(queue, part) for part in ["int_ptr", "device", "finish"]):
        raise TypeError(
            f"queue must be a pyopencl.CommandQueue, not {type(queue).__name__}; for CUDA, pass device='cuda'"
        )


def _named(wanted: object) -> Device:
    # A torch.device prints as its name. CuPy's has a number.
    is_of_cupy = type(wanted).__module__.startswith("cupy")
    name = f"cuda:{getattr(wanted, 'id', wanted)}" if is_of_cupy else str(wanted).strip().lower()
    if name in ("cpu", "thread"):
        return _cpu(SCOPE_PROCESS if name == "cpu" else SCOPE_THREAD)
    if gpu := re.fullmatch(r"(?:cuda|gpu)(?::([0-9]{1,9}))?", name):
        return _gpu(int(gpu[1] or _cuda.gpu_in_use() or 0))
    raise ValueError(
        f"device={wanted!r} is not known; use 'cpu', 'thread', 'cuda' or 'cuda:N', "
        "or pass an OpenCL queue as queue"
    )


def _cpu(scope: int) -> Device:
    return Device(Handle("device", "device_open_cpu", scope, None, 0))


def _gpu(ordinal: int) -> Device:
    try:
        return Device(Handle("device", "device_open_cuda", ordinal), ordinal)
    except Error as error:
        raise Error(f"{error}. For another vendor's GPU, pass an OpenCL queue or use clpmu.collect") from None
