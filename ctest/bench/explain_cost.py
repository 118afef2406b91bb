"""What `clpmu explain` costs on an NVIDIA GPU, against the bare run and against Nsight Compute."""

import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

import pytest
from tool import BIN, COMMAND, ROOT, Variables, Word, rows, run

NVIDIA = ROOT / "ctest/nvidia"


def kernel_ms(prefix: list[Word], folder: Path) -> float:
    """The median time to launch and finish a new variant of a kernel of 1 ms, whose buffers have 2 GiB."""
    (folder / "launches").write_text("".join(f"horner {8448 + size} 256 220 1\n" for size in range(12)))
    variables: Variables = {"SOURCE": NVIDIA / "ailments.cl", "LAUNCHES": folder / "launches"}
    printed = run(*prefix, BIN / "gpu_ailments", "run", runtime="nvidia", env=variables).stdout
    return median(int(line.split()[1]) / 1e6 for line in printed.splitlines())


def seconds(*words: Word) -> float:
    began = time.monotonic()
    run(*words, runtime="nvidia")
    return time.monotonic() - began


def main(folder: Path) -> None:
    explain: list[Word] = [COMMAND, "explain", "--"]
    print(f"a bare kernel          {kernel_ms([], folder):8.1f} ms")
    print(f"the same, explained    {kernel_ms(explain, folder):8.1f} ms   at most 100")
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
            main(Path(temporary))
    except pytest.skip.Exception as reason:
        print(f"benchmark of explain skipped: {reason}")
