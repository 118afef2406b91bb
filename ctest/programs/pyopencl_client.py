"""Launches the kernel `double_all` three times through PyOpenCL, and checks its result."""

import numpy
import pyopencl

SOURCE = "kernel void double_all(global int *values) { values[get_global_id(0)] *= 2; }"


def main() -> None:
    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    queue = pyopencl.CommandQueue(context)
    values = numpy.ones(1024, dtype=numpy.int32)
    buffer = pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    kernel = pyopencl.Program(context, SOURCE).build().double_all
    for _ in range(3):
        kernel(queue, values.shape, None, buffer)
    pyopencl.enqueue_copy(queue, values, buffer)
    assert (values == 8).all()


if __name__ == "__main__":
    main()
