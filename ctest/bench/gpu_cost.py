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


def measure(*prefix: Word) -> dict[str, float]:
    figures: dict[str, float] = json.loads(
        run(*prefix, BIN / "gpu_launches", "stream", LAUNCHES, runtime="nvidia").stdout
    )
    return figures | {"to_exit_ns": figures["queue_ns"] + time.monotonic_ns() - figures["finished_at_ns"]}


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
        "exact": [COMMAND, "stat", "--"],
        "free": [COMMAND, "stat", "--no-serialize", "--"],
    }
    rounds = [{name: measure(*prefix) for name, prefix in ways.items()} for _ in range(ROUNDS)]

    def figure(way: str, name: str) -> float:
        return median(results[way][name] for results in rounds)

    def added(way: str, name: str) -> float:
        return figure(way, name) - figure("bare", name)

    with_decoding = added("exact", "to_exit_ns") / LAUNCHES
    print(f"bare kernel                              {figure('bare', 'queue_ns') / LAUNCHES / 1e3:8.1f} us")
    print(
        f"exact mode, added to the queue           {added('exact', 'queue_ns') / LAUNCHES / 1e3:8.1f} us  target 100"
    )
    print(f"exact mode, with decoding, exit, report  {with_decoding / 1e3:8.1f} us  target 200")
    print(
        f"free-running / bare                      {figure('free', 'queue_ns') / figure('bare', 'queue_ns'):8.4f}     target 1.05"
    )
    print(f"start-up                                 {added('exact', 'warm_up_ns') / 1e9:8.2f} s   target 1")
    print(f"added host memory                        {added('exact', 'peak_kib') / 1024:8.0f} MiB target 512")
    if nsight := nsight_ns_per_launch():
        print(
            f"Nsight Compute / exact mode              {nsight / with_decoding:8.0f}     target 100 ({nsight / 1e3:.0f} us)"
        )


if __name__ == "__main__":
    try:
        main()
    except pytest.skip.Exception as reason:
        print(f"GPU benchmark skipped: {reason}")
