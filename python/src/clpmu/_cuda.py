"""Which NVIDIA GPU the program uses, and waiting for it.

This asks the driver, so it serves PyTorch, CuPy and any other user of CUDA alike. It never makes a context.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_uint, c_void_p

from ._errors import Error

_DRIVER = "libcuda.so.1"


def gpu_in_use() -> int | None:
    """The calling thread's current GPU, or else the first that has a context. None if CUDA is not in use."""
    count = c_int()
    try:
        # It fails unless the program has started the driver.
        _call("cuDeviceGetCount", byref(count))
    except (OSError, Error):
        return None
    ordinals = range(count.value)
    current = next((ordinal for ordinal in ordinals if _is_current(_device(ordinal))), None)
    with_context = (ordinal for ordinal in ordinals if _has_primary_context(_device(ordinal)))
    return next(with_context, None) if current is None else current


def synchronize(ordinal: int) -> None:
    """Waits for every stream of the GPU's primary context, and of the calling thread's if that is on it."""
    device = _device(ordinal)
    if _is_current(device):
        _call("cuCtxSynchronize")
    if _has_primary_context(device):
        with _in_primary_context(device):
            _call("cuCtxSynchronize")


def _call(function: str, *arguments: object) -> None:
    if code := getattr(ctypes.CDLL(_DRIVER, os.RTLD_NOLOAD), function)(*arguments):
        raise Error(f"{function} failed with CUDA error {code}; check that the work runs without clpmu")


def _device(ordinal: int) -> int:
    device = c_int()
    _call("cuDeviceGet", byref(device), ordinal)
    return device.value


def _is_current(device: int) -> bool:
    context, current = c_void_p(), c_int()
    _call("cuCtxGetCurrent", byref(context))
    if context:
        _call("cuCtxGetDevice", byref(current))
    return bool(context) and current.value == device


def _has_primary_context(device: int) -> bool:
    flags, is_active = c_uint(), c_int()
    _call("cuDevicePrimaryCtxGetState", device, byref(flags), byref(is_active))
    return bool(is_active)


@contextmanager
def _in_primary_context(device: int) -> Iterator[None]:
    context = c_void_p()
    _call("cuDevicePrimaryCtxRetain", byref(context), device)
    try:
        _call("cuCtxPushCurrent_v2", context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(context))
    finally:
        _call("cuDevicePrimaryCtxRelease_v2", device)
