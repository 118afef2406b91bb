"""Uses of `clpmu.count` on a CPU, with and without a queue."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

from ground_truth import Toucher, check_near, main, mapped_files, new_queue, raises, touch

import clpmu

FAULTS = "page-faults"


def on_a_queue(scope: str, slack: str) -> None:
    import pyopencl

    in_any_order = pyopencl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    for properties in {0, new_queue().device.queue_properties & in_any_order}:
        queue = new_queue(properties=properties)
        before, measured, after = (Toucher(queue, pages) for pages in [1024, 256, 1024])
        counts = clpmu.count(FAULTS, queue=queue)
        # The first round warms the runtime's path for clpmu's own commands.
        for _ in range(2):
            for toucher in (before, measured, after):
                toucher.refresh()
            before.launch()
            with counts:
                measured.launch()
                if scope == "workers":
                    touch(500)
            after.launch()
        reading = counts[FAULTS]
        check_near(reading.value, 256, int(slack))
        assert (reading.status, reading.reason, reading.scope, reading.fraction) == ("exact", None, scope, 1)
        assert counts.device == queue.device.name.strip()
        queue.finish()


def with_a_second_loader() -> None:
    import ctypes

    ctypes.CDLL("libOpenCL.so.1")
    on_a_queue("workers", "4")
    assert len(mapped_files("libOpenCL")) == 2


def with_no_queue() -> None:
    with clpmu.count(FAULTS) as process, clpmu.count(FAULTS, device="thread") as thread:
        touch(1000)
        with clpmu.count(FAULTS, device="cpu") as inner:
            other = threading.Thread(target=touch, args=[3000])
            other.start()
            other.join()
    check_near(inner[FAULTS].value, 3000, 50)
    check_near(thread[FAULTS].value, 1000, 100)
    check_near(process[FAULTS].value, 4000, 150)
    assert (process[FAULTS].scope, thread[FAULTS].scope, inner[FAULTS].status) == (
        "process",
        "thread",
        "exact",
    )
    check_near(clpmu.count(FAULTS).run(lambda: touch(700))[FAULTS].value, 700)
    assert "page-faults = " in repr(process) and "host CPU" in repr(process)


def in_threads() -> None:
    together = threading.Barrier(4)

    def count_own(pages: int) -> None:
        with clpmu.count(FAULTS, device="thread") as counts:
            together.wait()
            touch(pages)
            together.wait()
        check_near(counts[FAULTS].value, pages)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_own, [500, 1000, 1500, 2000]))


def names() -> None:
    with clpmu.count("faults, Task_Clock", ["page-fault-rate", "time"], "mine", "dram-bandwidth") as counts:
        touch(1000)
    assert {*counts} == {
        FAULTS,
        "task-clock",
        "minor-faults",
        "page-fault-rate",
        "time",
        "half",
        "dram-bandwidth",
    }
    faults, time = counts["faults"].value, counts["time"].value
    check_near(faults, 1000)
    assert isinstance(faults, int) and isinstance(time, int) and counts["time"].unit == "ns"
    assert counts["Task_Clock"] is counts["task-clock"] and counts["HALF"].value == faults / 2
    assert abs((counts["page-fault-rate"].value or 0) / (faults * 1e9 / time) - 1) < 1e-9
    assert "major-faults" not in counts
    with raises(KeyError, "there are page-faults, "):
        counts["major-faults"]
    absent = counts["dram-bandwidth"]
    assert (absent.value, absent.status) == (None, "unavailable") and "lacks" in str(absent.reason)
    for default in [clpmu.count(), clpmu.count("default")]:
        check_near(default.run(lambda: touch(300))[FAULTS].value, 300)

    perfs = clpmu.count("{task-clock,page-faults}", "minor-faults/name=minor/").run(lambda: touch(400))
    assert [*perfs] == ["task-clock", FAULTS, "minor"]
    check_near(perfs[FAULTS].value, 400)
    check_near(perfs["minor"].value, 400)


def with_no_pmu() -> None:
    for names in [["cycles", "ipc"], ["cycles", "ipc", FAULTS]]:
        with clpmu.count(names) as counts:
            touch(100)
        for reading in (counts["cycles"], counts["ipc"]):
            assert (reading.value, reading.status) == (None, "unavailable") and "PMU" in str(reading.reason)
    check_near(counts[FAULTS].value, 100)


def mistakes() -> None:
    for name, advice in [
        ("page-fualts", "did you mean page-faults"),
        ("cpus-usde", "did you mean cpus-used"),
    ]:
        with raises(clpmu.UnknownCounterError, advice):
            clpmu.count(FAULTS, name).start()
    with raises(clpmu.Error, "never closed"):
        clpmu.count("cpu/event=1").start()
    with raises(clpmu.Error, "pass an OpenCL queue"):
        clpmu.count(FAULTS, device="cuda:99").start()
    queue = new_queue()
    with raises(ValueError, "pass an OpenCL queue as queue"):
        clpmu.count(FAULTS, device=queue.device).start()
    with raises(ValueError, "null"):
        clpmu.count("page-faults\0cycles")
    for other in [queue.context, queue.device, queue.int_ptr]:
        with raises(TypeError, "pyopencl.CommandQueue"):
            clpmu.count(FAULTS, queue=other)
    with raises(TypeError, "queue="):
        clpmu.count(FAULTS, queue)
    with raises(TypeError, "not both"):
        clpmu.count(FAULTS, queue=queue, device="cpu")
    with clpmu.count(FAULTS) as counts:
        with raises(clpmu.Error, "after the `with` block"):
            counts[FAULTS]
        with raises(clpmu.Error, "running already"):
            counts.start()
        assert "not finished" in repr(counts)
    assert counts[FAULTS].status == "exact"
    with raises(clpmu.Error, "not running"):
        counts.stop()


def cut_short() -> None:
    import pyopencl

    queue = new_queue()
    toucher, gate = Toucher(queue, 256), pyopencl.UserEvent(queue.context)
    with raises(ZeroDivisionError), clpmu.count(FAULTS, queue=queue) as failed:
        toucher.launch([gate])
        raise ZeroDivisionError
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with raises(KeyboardInterrupt), clpmu.count(FAULTS, queue=queue) as interrupted:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
    for counts, cause in [(failed, "ZeroDivisionError"), (interrupted, "KeyboardInterrupt")]:
        assert (counts[FAULTS].value, counts[FAULTS].status) == (None, "lost")
        assert cause in str(counts[FAULTS].reason)
    gate.set_status(pyopencl.command_execution_status.COMPLETE)
    toucher.refresh()
    check_near(failed.run(toucher.launch)[FAULTS].value, 256, 4)
    assert failed[FAULTS].status == "exact"


def across_a_fork() -> None:
    queue = new_queue()
    toucher = Toucher(queue, 256)
    with clpmu.count(FAULTS, queue=queue) as on_queue, clpmu.count(FAULTS) as on_cpu:
        queue.finish()
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            toucher.launch()
    if child:
        # A fork makes the workers' own pages copy-on-write.
        check_near(on_queue[FAULTS].value, 256, 100)
        return
    for counts in (on_queue, on_cpu):
        assert counts[FAULTS].value is None and "fork" in str(counts[FAULTS].reason)
    with raises(clpmu.Error, "fork"):
        on_queue.start()
    check_near(on_cpu.run(lambda: touch(1000))[FAULTS].value, 1000, 100)
    os._exit(0)


def many_times() -> None:
    queue = new_queue()

    def descriptors_after(rounds: int) -> int:
        kept = [clpmu.count(FAULTS, queue=where).run(queue.finish) for where in [queue, None] * rounds]
        assert all(counts[FAULTS].value is not None for counts in kept)
        # As after a launch that a tuner skips.
        clpmu.count(FAULTS).start()
        return len(os.listdir("/proc/self/fd"))

    at_first = descriptors_after(1)
    assert descriptors_after(100) <= at_first + 8


def installed(recording: str) -> None:
    check_near(clpmu.count(FAULTS).run(lambda: touch(256))[FAULTS].value, 256)
    assert [row["launches"] for row in clpmu.rows(recording)] == [21]
    assert clpmu.__version__ == version("clpmu")
    assert mapped_files("libclpmu") == {clpmu.get_library_dir() + "/libclpmu.so.0"}


if __name__ == "__main__":
    main()
