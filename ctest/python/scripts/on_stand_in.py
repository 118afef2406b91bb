"""The package on the stand-in for an NVIDIA GPU. OpenCL's kernels stand for CUDA's asynchronous work."""

import ctypes
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy
import pyopencl
from ground_truth import main, new_queue, raises

import clpmu

GROUPS = "gr__ctas_launched.sum"
SOURCE = """
kernel void spin(global float *out, uint rounds) {
    float sum = 0;
    for (uint round = 0; round < rounds; round++) sum = sum * 0.5f + round;
    out[0] = sum;
}
"""


class Gpu:
    def __init__(self) -> None:
        # The stand-in sees the kernels of a queue that has stamps.
        self.queue: Any = new_queue(properties=pyopencl.command_queue_properties.PROFILING_ENABLE)
        self.kernel = pyopencl.Kernel(
            pyopencl.Program(self.queue.context, SOURCE).build(cache_dir=False), "spin"
        )
        self.buffer = pyopencl.Buffer(self.queue.context, pyopencl.mem_flags.READ_WRITE, 4)
        self.launch(1)
        self.queue.finish()

    def launch(self, groups: int) -> None:
        """It returns at once, and each group takes some milliseconds."""
        self.kernel(self.queue, (groups,), (1,), self.buffer, numpy.uint32(2_000_000))
        self.queue.flush()


def use_cuda(ordinal: int, is_current: bool = True) -> None:
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal) == 0
    assert not is_current or driver.cuCtxPushCurrent_v2(context) == 0


def with_no_queue() -> None:
    gpu = Gpu()

    def check(device: object) -> None:
        counts = clpmu.count("gr__ctas_launched", device=device)
        for _ in range(2):
            gpu.launch(50)
            with counts:
                gpu.launch(30)
            assert (counts[GROUPS].value, counts[GROUPS].status, counts[GROUPS].scope) == (
                30,
                "exact",
                "device",
            )
        assert counts["gr__ctas_launched"] is counts[GROUPS]

    class CupyDevice:
        __module__ = "cupy.cuda.device"
        id = 1

    # The stand-in's kernels run on CUDA's second GPU.
    use_cuda(1, is_current=False)
    for device in [None, "cuda", "cuda:1", CupyDevice()]:
        check(device)
    use_cuda(0, is_current=False)
    use_cuda(1)
    check(None)
    ThreadPoolExecutor().submit(check, "cuda:1").result()


def choice_of_device() -> None:
    def chosen(*names: str) -> str:
        return clpmu.count(names).run(lambda: None).device

    assert chosen("time") == chosen() == "host CPU"
    assert chosen(GROUPS) == "Stand-in GPU"
    use_cuda(1)
    assert chosen("time,\r\nfaults") == chosen("{cs,faults}") == "host CPU"
    assert chosen("dram-bandwidth") == chosen("memory") == chosen() == "Stand-in GPU #2"
    with raises(clpmu.UnknownCounterError, GROUPS.removesuffix(".sum")):
        chosen("gr__ctas_lanuched.sum")
    with raises(clpmu.UnknownCounterError, "did you mean page-faults"):
        chosen("page-fualts")
    with raises(clpmu.Error, "CUDA has no GPU 2; it sees 2"):
        clpmu.count(GROUPS, device="cuda:2").start()


def on_a_queue() -> None:
    gpu = Gpu()
    gpu.launch(9)
    with clpmu.count(GROUPS, "time", "page-faults", queue=gpu.queue) as outer:
        gpu.launch(5)
        with clpmu.count(GROUPS, queue=gpu.queue) as inner:
            gpu.launch(7)
    assert (outer[GROUPS].value, inner[GROUPS].value) == (12, 7) and (outer["time"].value or 0) > 0
    assert (outer["page-faults"].value, outer["page-faults"].status) == (None, "unavailable")

    # The GPU counts one set at a time.
    with clpmu.count(GROUPS, queue=gpu.queue) as outer:
        gpu.launch(5)
        with clpmu.count("sm__ctas_launched.sum", queue=gpu.queue) as inner:
            gpu.launch(7)
    crowded_out = inner["sm__ctas_launched.sum"]
    assert (outer[GROUPS].value, crowded_out.value) == (12, None) and "another set" in str(crowded_out.reason)

    with raises(ZeroDivisionError), outer:
        raise ZeroDivisionError
    assert inner.run(lambda: gpu.launch(3))["sm__ctas_launched.sum"].value == 3
    alone = clpmu.count("time", queue=gpu.queue).run(lambda: gpu.launch(1))["time"]
    assert alone.value is None and "add a counter" in str(alone.reason)


def in_passes() -> None:
    gpu = Gpu()
    use_cuda(1)
    counts = clpmu.count("smsp__thread_inst_executed.sum", "sm__inst_executed.sum", GROUPS)
    with raises(clpmu.Error, "run(function)"):
        counts.start()
    counts.run(lambda: gpu.launch(20))
    assert counts[GROUPS].value == 20
    assert counts["smsp__thread_inst_executed.sum"].value == 32 * (
        counts["sm__inst_executed.sum"].value or -1
    )


def with_no_cupti() -> None:
    gpu = Gpu()
    for counts in [
        clpmu.count(GROUPS, queue=gpu.queue),
        clpmu.count(GROUPS),
        clpmu.count(GROUPS, device="cuda"),
    ]:
        reading = counts.run(lambda: gpu.launch(1))[GROUPS]
        assert (reading.value, reading.status) == (None, "unavailable") and "CUPTI" in str(reading.reason)

    with raises(clpmu.UnknownCounterError, "did you mean page-faults"):
        clpmu.count("page-fualts").start()


def every_launch() -> None:
    run = clpmu.collect(GROUPS)
    gpu = Gpu()
    for groups in [4, 5, 6]:
        gpu.launch(groups)
    gpu.queue.finish()
    assert [row["value"] for row in run.rows(by="launch")] == [1, 4, 5, 6]
    gpu.launch(7)
    gpu.queue.finish()
    assert [row["value"] for row in run.rows()] == [23]


if __name__ == "__main__":
    main()
