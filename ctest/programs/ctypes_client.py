"""Makes an OpenCL 2.0 queue through a loader that is not in the global scope."""

import ctypes

ALL_DEVICES = 0xFFFFFFFF


def main() -> None:
    loader = ctypes.CDLL("libOpenCL.so.1")
    loader.clCreateContext.restype = loader.clCreateCommandQueueWithProperties.restype = ctypes.c_void_p
    platform, device = ctypes.c_void_p(), ctypes.c_void_p()
    assert loader.clGetPlatformIDs(1, ctypes.byref(platform), None) == 0
    assert loader.clGetDeviceIDs(platform, ctypes.c_ulong(ALL_DEVICES), 1, ctypes.byref(device), None) == 0
    context = ctypes.c_void_p(loader.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
    print("made" if loader.clCreateCommandQueueWithProperties(context, device, None, None) else "refused")


if __name__ == "__main__":
    main()
