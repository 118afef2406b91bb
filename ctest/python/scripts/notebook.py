"""Uses of `clpmu.collect`, ranges and pauses."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ground_truth import Toucher, check_near, main, mapped_files, new_queue, raises, warns

import clpmu

FAULTS = "page-faults"


def phases() -> None:
    """Launches of 256 pages: in `solve`, twice in `solve/step`, in a pause and in an oddly named range."""
    with clpmu.range("warm-up"):
        toucher = Toucher(new_queue(), 256)

    @clpmu.range
    def step() -> None:
        toucher.launch()
        toucher.refresh()

    @clpmu.range('=größe, "1"')
    def fail() -> None:
        toucher.launch()
        toucher.refresh()
        raise ZeroDivisionError

    with clpmu.range("solve"):
        toucher.launch()
        toucher.refresh()
        step()
        step()
        clpmu.pause()
        step()
        clpmu.resume()
    with raises(ZeroDivisionError):
        fail()


def check_phases(rows: list[clpmu.Row]) -> None:
    launches = {row["range"]: row["launches"] for row in rows}
    assert launches == {"warm-up": Toucher.WARM_UPS, "solve": 1, "solve/step": 2, '=größe, "1"': 1}, launches
    check_near(next(row["value"] for row in rows if row["range"] == "solve/step"), 512, 8)


def recorded_phases(folder: str) -> None:
    check_phases(clpmu.rows(folder, by="range"))


def while_it_lives() -> None:
    # Neither an import nor an earlier range, count or mistake makes it too late.
    import pyopencl

    with clpmu.range("earlier"), clpmu.count(FAULTS):
        with raises(clpmu.Error, "did you mean page-faults"):
            clpmu.collect("page-fualts")
        with raises(clpmu.Error, "--launches"):
            clpmu.collect(FAULTS, launches="x")
        run = clpmu.collect(FAULTS)
    with warns("no launch"):
        assert run.rows() == []
    phases()
    check_phases(run.rows(by="range"))
    assert clpmu.collect(FAULTS) == run
    with raises(clpmu.Error, "restart Python"):
        clpmu.collect("task-clock")

    toucher = Toucher(new_queue(), 100, "noise")
    gate = pyopencl.UserEvent(toucher.queue.context)
    toucher.launch([gate])
    with warns("still queued"):
        assert len(run.rows(by="launch", kernel="noise")) == Toucher.WARM_UPS
    gate.set_status(pyopencl.command_execution_status.COMPLETE)
    toucher.queue.finish()
    last = run.rows(by="launch", kernel="noise")[-1]
    assert last["launch"] == Toucher.WARM_UPS + 1
    check_near(last["value"], 100, 4)
    print(run.folder)


def with_options() -> None:
    clpmu.collect(FAULTS, "time", output="my run", kernel="touch", launches="2-", range="wanted", paused=True)
    os.chdir("/")
    subprocess.run([sys.executable, __file__, "as_a_child"], check=True)


def as_a_child() -> None:
    clpmu.collect(FAULTS, "time")
    queue = new_queue()
    with clpmu.range("wanted"):
        Toucher(queue, 10)
        clpmu.resume()
        Toucher(queue, 20, "noise")
        toucher = Toucher(queue, 30)
    toucher.launch()
    queue.finish()


def timed() -> None:
    run = clpmu.collect("time")
    Toucher(new_queue(), 256)
    times = [row["value"] for row in run.rows(by="launch")]
    assert len(times) == Toucher.WARM_UPS and all(isinstance(time, int) and time > 0 for time in times), times


def too_late() -> None:
    import pyopencl

    pyopencl.get_platforms()
    variables = dict(os.environ)
    with raises(clpmu.Error, "too late to count every launch, since OpenCL has started"):
        clpmu.collect(FAULTS)
    assert dict(os.environ) == variables
    toucher = Toucher(new_queue(), 256)
    assert clpmu.count(FAULTS, queue=toucher.queue).run(toucher.launch)[FAULTS].status == "exact"


def too_late_for_hsa() -> None:
    assert ctypes.CDLL("libhsa-runtime64.so.1").hsa_init() == 0
    with raises(clpmu.Error, "since AMD's HSA runtime has started"):
        clpmu.collect()


def on_hsa(program: str) -> None:
    # Loading the runtime, as importing a framework does, is not yet too late.
    loaded = ctypes.CDLL(program)
    run = clpmu.collect("SQ_WAVES")
    loaded.main(2, (ctypes.c_char_p * 2)(b"program", b"exits_without_cleaning_up"))
    assert [row["value"] for row in run.rows(by="launch")] == [7]


def under_the_command() -> None:
    run = clpmu.collect(FAULTS)
    with warns("its own settings hold"):
        assert clpmu.collect("task-clock") == run
    phases()
    check_phases(run.rows(by="range"))
    clpmu.pause()
    toucher = Toucher(new_queue(), 256)
    check_near(clpmu.count(FAULTS, queue=toucher.queue).run(toucher.launch)[FAULTS].value, 256, 8)
    assert len(mapped_files("libclpmu")) == 1


def bad_ranges() -> None:
    def generate() -> Iterator[int]:
        yield 1

    with raises(TypeError, "generator"):
        clpmu.range("name")(generate)
    for name in ["", "a\0b"]:
        with raises(ValueError):
            clpmu.range(name)


def for_pandas(folder: str) -> None:
    import pandas

    frame = pandas.DataFrame(clpmu.rows(folder, by="launch"))
    faults = frame[frame.counter == FAULTS]
    assert len(faults) == 21 and 256 <= faults.value.median() <= 260
    assert [frame[column].dtype.kind for column in ["launch", "time_ns", "first"]] == ["i", "i", "b"]
    assert frame[frame.counter == "dram-bandwidth"].value.isna().all()
    totals = {row["counter"]: row for row in clpmu.rows(Path(folder))}
    assert type(totals[FAULTS]["value"]) is int and totals[FAULTS]["value"] == faults.value.sum()
    assert totals["dram-bandwidth"]["value"] is None and totals["dram-bandwidth"]["reason"]
    assert "build" in {row["activity"] for row in clpmu.rows(folder, by="activity")}
    with warns("nothing matched"):
        assert clpmu.rows(folder, kernel="-other") == []
    with warns("--skip-first left out"):
        assert clpmu.rows(folder, skip_first=True)[0]["launches"] == 20
    with raises(clpmu.Error, "missing"):
        clpmu.rows("missing")


if __name__ == "__main__":
    main()
