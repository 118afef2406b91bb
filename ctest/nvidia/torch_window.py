"""Counts a PyTorch operation with the native API, in a process with no OpenCL. It prints the bytes read.

Usage: torch_window.py LIBRARY
"""

import ctypes
import importlib
import sys


class Value(ctypes.Structure):
    _fields_ = (("struct_size", ctypes.c_size_t), ("count", ctypes.c_uint64), ("rest", ctypes.c_uint64 * 4))


def main() -> None:
    torch = importlib.import_module("torch")
    numbers = torch.ones(1 << 28, device="cuda")
    results = numbers + 1
    clpmu = ctypes.CDLL(sys.argv[1])
    clpmu.clpmu_last_error.restype = ctypes.c_char_p

    def call(function: str, *arguments: object) -> None:
        assert getattr(clpmu, function)(*arguments) == 0, clpmu.clpmu_last_error()

    devices, count, group = (ctypes.c_void_p * 2)(), ctypes.c_size_t(), ctypes.c_void_p()
    call("clpmu_device_list", devices, ctypes.c_size_t(2), ctypes.byref(count))
    names = (ctypes.c_char_p * 1)(b"dram__bytes_read.sum")
    call("clpmu_group_create", ctypes.c_void_p(devices[1]), names, ctypes.c_size_t(1), ctypes.byref(group))
    torch.cuda.synchronize()
    call("clpmu_group_begin", group, None)
    torch.add(numbers, 1, out=results)
    torch.cuda.synchronize()
    call("clpmu_group_end", group, None)
    value = Value(ctypes.sizeof(Value))
    call("clpmu_group_read", group, ctypes.c_size_t(0), ctypes.byref(value))
    print(value.count)


if __name__ == "__main__":
    main()
