"""What `clpmu explain` costs on an NVIDIA GPU, against the bare run and against Nsight Compute."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import pytest
from tool import BIN, COMMAND, ROOT, Variables, Word, rows, run, stat

NVIDIA = ROOT / "ctest/nvidia"


def kernel_ms(prefix: list[Word], folder: Path) -> float:
    """The mean time to launch and finish a new variant of a kernel of 1 ms, whose buffers have 2 GiB."""
    (folder / "launches").write_text("".join(f"horner {8448 + size} 256 220 1\n" for size in range(11)))
    variables: Variables = {"SOURCE": NVIDIA / "ailments.cl", "LAUNCHES": folder / "launches"}
    printed = run(*prefix, BIN / "gpu_ailments", "run", runtime="nvidia", env=variables).stdout
    # The first may still wait for the buffers to be filled. Of the rest, half run their passes backwards.
    return mean(int(line.split()[1]) / 1e6 for line in printed.splitlines()[1:])


def own_launch_ms(*options: Word) -> float:
    """The median time that is reported for the program's own launch of a copy of 1 GiB."""
    table = stat("--per-launch", *options, "--", BIN / "gpu_launches", "copy", 1 << 30, 20, runtime="nvidia")
    return median(int(row["time_ns"]) / 1e6 for row in table)


def seconds(*words: Word) -> float:
    began = time.monotonic()
    run(*words, runtime="nvidia")
    return time.monotonic() - began


def main(folder: Path) -> None:
    explain: list[Word] = [COMMAND, "explain", "--"]
    print(f"a bare kernel          {kernel_ms([], folder):8.1f} ms")
    print(f"the same, explained    {kernel_ms(explain, folder):8.1f} ms   at most 100")
    alone = own_launch_ms("-e", "time")
    behind = own_launch_ms("--repeat-launches", "-e", "smsp__thread_inst_executed.sum")
    print(f"a copy behind its round{behind:8.2f} ms   {behind / alone:.2f} times as long as with no round")
    if not (shutil.which("nvcc") and shutil.which("ncu")):
        return
    listed = rows(run(COMMAND, "list", "--format", "csv", "explain", runtime="nvidia").stdout)
    metrics = ",".join(row["counter"] for row in listed if row["block"] and "__" in row["counter"])
    run("nvcc", "-O2", "-arch=native", "-o", folder / "twins", NVIDIA / "twins.cu")
    # Like `explain`, it takes only the first launch of each kernel.
    nsight: list[Word] = [
        "ncu",
        "--clock-control",
        "none",
        "--kernel-id",
        ":::1",
        "--metrics",
        metrics,
        folder / "twins",
    ]
    pairs = [(seconds(*explain, BIN / "gpu_twins", "run"), seconds(*nsight)) for _ in range(3)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    print(f"four kernels, explained{ours:8.2f} s")
    print(f"Nsight Compute's twins {theirs:8.2f} s    {theirs / ours:.2f} times as long; at least 1")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as temporary:
            os.chdir(temporary)
            main(Path(temporary))
    except pytest.skip.Exception as reason:
        print(f"benchmark of explain skipped: {reason}")
