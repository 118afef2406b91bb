"""What counting costs on an NVIDIA GPU, against the bare run and against Nsight Compute."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import pytest
from tool import BIN, COMMAND, Word, run

LAUNCHES = 2000
ROUNDS = 5
METRICS = "sm__inst_executed.sum,dram__bytes_read.sum,dram__bytes_write.sum,sm__ctas_launched.sum"


def measure(prefix: list[Word], stamps: bool) -> dict[str, float]:
    words: list[Word] = [BIN / "gpu_launches", "stream", LAUNCHES, 7128, 1024, 1, int(stamps)]
    figures: dict[str, float] = json.loads(run(*prefix, *words, runtime="nvidia").stdout)
    return figures | {"to_exit_ns": figures["queue_ns"] + time.monotonic_ns() - figures["finished_at_ns"]}


def show(what: str, value: float, unit: str = "", target: str = "") -> None:
    print(f"{what:<48}{value:10.3f} {unit:<4}{target}")


def nsight_ns_per_launch() -> float | None:
    if not (shutil.which("nvcc") and shutil.which("ncu")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        twin = Path(folder, "twin")
        run(
            "nvcc", "-O2", "-Xcompiler=-Wall,-Wextra,-Werror", "-o", twin, Path(__file__).with_name("twin.cu")
        )
        log = ["--log-file", f"{folder}/log"]
        return float(run("ncu", "--clock-control", "none", "--metrics", METRICS, *log, twin).stdout) - float(
            run(twin).stdout
        )


def main() -> None:
    ways: dict[str, list[Word]] = {
        "bare": [],
        "stamped": [],
        "exact": [COMMAND, "stat", "--"],
        "triggered": [COMMAND, "stat", "-e", "sm__inst_executed.max", "--"],
        "time": [COMMAND, "stat", "-e", "time", "--"],
        "free": [COMMAND, "stat", "--no-serialize", "--"],
    }
    rounds = [
        {name: measure(prefix, name == "stamped") for name, prefix in ways.items()} for _ in range(ROUNDS)
    ]

    def figure(way: str, name: str) -> float:
        return median(results[way][name] for results in rounds)

    def added(way: str, name: str) -> float:
        return figure(way, name) - figure("bare", name)

    with_decoding = added("exact", "to_exit_ns") / LAUNCHES
    bare = figure("bare", "queue_ns")
    show("bare kernel", bare / LAUNCHES / 1e3, "us")
    show("exact mode, added to the queue", added("exact", "queue_ns") / LAUNCHES / 1e3, "us", "toward 60")
    show("exact mode, with decoding, exit and report", with_decoding / 1e3, "us", "at most 200")
    show("free-running / bare", figure("free", "queue_ns") / bare, "", "at most 1.05")
    show("profiling events alone / bare", figure("stamped", "queue_ns") / bare)
    show("-e time / bare", figure("time", "queue_ns") / bare)
    show(
        "added by -e time / by exact mode",
        added("time", "queue_ns") / added("exact", "queue_ns"),
        "",
        "at most 0.25",
    )
    show("start-up", added("exact", "warm_up_ns") / 1e9, "s", "under 0.5")
    show("added host memory", added("exact", "peak_kib") / 1024, "MiB", "under 256")
    show("triggered, added to the queue", added("triggered", "queue_ns") / LAUNCHES / 1e3, "us")
    show("triggered start-up", added("triggered", "warm_up_ns") / 1e9, "s")
    show("triggered added host memory", added("triggered", "peak_kib") / 1024, "MiB")
    latency = int(run(BIN / "gpu_windows", "latency", runtime="nvidia").stdout)
    show("AMD's API, from Begin to the value", latency / 1e6, "ms", "at most 2")
    if nsight := nsight_ns_per_launch():
        show("Nsight Compute, added to a launch", nsight / 1e3, "us")
        show("Nsight Compute / exact mode", nsight / with_decoding, "", "at least 100")


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as reason:
        print(f"GPU benchmark skipped: {reason}")
