"""The parts of `clpmu.h` and `clpmu_cl.h` that the package uses."""

import ctypes
import os
import weakref
from ctypes import POINTER, byref, c_char_p, c_double, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from . import _files
from ._errors import Error, UnknownCounterError

NOT_READY = 1
ERROR_UNKNOWN = -2
NONE = 2**64 - 1
SCOPE_THREAD = 0
SCOPE_PROCESS = 2


class _Sized(ctypes.Structure):
    def __init__(self) -> None:
        super().__init__(struct_size=ctypes.sizeof(self))


class DeviceInfo(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("reason", c_char_p),
        ("block_count", c_size_t),
        ("event_count", c_size_t),
    )


class EventInfo(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("name", c_char_p),
        ("unit", c_char_p),
        ("description", c_char_p),
        ("reason", c_char_p),
        ("block", c_uint64),
        ("event", c_uint64),
        ("scope", c_uint32),
        ("reserved", c_uint32),
    )


class Value(_Sized):
    _fields_ = (
        ("struct_size", c_size_t),
        ("count", c_uint64),
        ("real", c_double),
        ("reason", c_char_p),
        ("fraction", c_double),
        ("scope", c_uint32),
        ("status", c_uint32),
    )


# The functions that give a `clpmu_result`, without `clpmu_`.
PARAMETERS: dict[str, list[Any]] = {
    "cl_device_open": [c_void_p, POINTER(c_void_p)],
    "cl_queue_open": [c_void_p, POINTER(c_void_p)],
    "collection_flush": [],
    "collection_start": [],
    "device_describe": [c_void_p, POINTER(DeviceInfo)],
    "device_find": [c_void_p, c_char_p, POINTER(EventInfo)],
    "device_open_cpu": [c_uint32, c_void_p, c_size_t, POINTER(c_void_p)],
    "device_open_cuda": [c_uint32, POINTER(c_void_p)],
    "device_release": [c_void_p],
    "group_begin": [c_void_p, c_void_p],
    "group_count": [c_void_p, POINTER(c_size_t)],
    "group_create_from_list": [c_void_p, c_char_p, POINTER(c_void_p)],
    "group_describe": [c_void_p, c_size_t, POINTER(EventInfo)],
    "group_end": [c_void_p, c_void_p],
    "group_passes": [c_void_p, POINTER(c_size_t)],
    "group_read": [c_void_p, c_size_t, POINTER(Value)],
    "group_release": [c_void_p],
    "group_wait": [c_void_p, c_uint64],
    "pause": [],
    "queue_release": [c_void_p],
    "range_pop": [],
    "range_push": [c_char_p],
    "resume": [],
}


def _load() -> ctypes.CDLL:
    try:
        # Under `clpmu stat` the process has a copy already. A second would compete with it for the hardware.
        library = ctypes.CDLL(_files.SONAME, os.RTLD_NOLOAD)
    except OSError:
        library = ctypes.CDLL(str(_files.library()))
    library.clpmu_last_error.restype = library.clpmu_version_string.restype = c_char_p
    for name, parameters in PARAMETERS.items():
        if not hasattr(library, f"clpmu_{name}"):
            raise Error(
                f"this process has libclpmu {library.clpmu_version_string().decode()}, which is older than "
                "the package; use the clpmu command that came with the package, and unset CLPMU_LIBRARY"
            )
        getattr(library, f"clpmu_{name}").argtypes = parameters
    return library


_library = _load()


def version() -> str:
    return decode(_library.clpmu_version_string())


def call(name: str, *arguments: object) -> bool:
    """Calls `clpmu_NAME`, and raises its error. Gives False for `CLPMU_NOT_READY`."""
    result: int = getattr(_library, f"clpmu_{name}")(*arguments)
    if result < 0:
        raise (UnknownCounterError if result == ERROR_UNKNOWN else Error)(decode(_library.clpmu_last_error()))
    return result != NOT_READY


def ask_size(name: str, handle: "Handle") -> int:
    size = c_size_t()
    call(name, handle, byref(size))
    return size.value


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"a name must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"the name {text!r} has a null character")
    return text.encode(errors="backslashreplace")


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


class Handle:
    """A device, group or queue of the library. It is released by `close`, or else when it is collected."""

    def __init__(self, kind: str, maker: str, *arguments: object) -> None:
        self._as_parameter_ = c_void_p()
        call(maker, *arguments, byref(self._as_parameter_))
        self.close = weakref.finalize(self, _release, kind, self._as_parameter_, os.getpid())
        self.close.atexit = False


def _release(kind: str, handle: c_void_p, owner: int) -> None:
    # A queue's release calls its OpenCL driver, which does not survive a fork.
    if kind != "queue" or os.getpid() == owner:
        call(f"{kind}_release", handle)
