"""Tunes a kernel with Kernel Tuner for the least of a counter.

Usage: tune.py [COUNTER], such as task-clock on a CPU, or dram__bytes_read.sum on an NVIDIA GPU.
"""

import statistics
import sys

import numpy
from kernel_tuner import tune_kernel
from kernel_tuner.observers import BenchmarkObserver

import clpmu

SIDE = 2048
SOURCE = """
kernel void halve(global float *matrix, int side) {
    int x = get_global_id(0), y = get_global_id(1);
    matrix[by_rows ? y * side + x : x * side + y] *= 0.5f;
}
"""


class CounterObserver(BenchmarkObserver):  # type: ignore[misc]
    """Adds the median of a counter over a configuration's launches to its results."""

    def __init__(self, counter: str) -> None:
        self.counter = counter
        self.values: list[float] = []

    def before_start(self) -> None:
        self.counts = clpmu.count(self.counter, queue=self.dev.queue).start()

    def after_finish(self) -> None:
        reading = self.counts.stop()[self.counter]
        if reading.value is None:
            raise RuntimeError(f"{self.counter}: {reading.reason}")
        self.values.append(reading.value)

    def get_results(self) -> dict[str, float]:
        values, self.values = self.values, []
        # Kernel Tuner ignores an objective that is no float.
        return {self.counter: float(statistics.median(values))}


def main(counter: str = "task-clock") -> None:
    _, summary = tune_kernel(
        "halve",
        SOURCE,
        problem_size=(SIDE, SIDE),
        arguments=[numpy.ones(SIDE * SIDE, numpy.float32), numpy.int32(SIDE)],
        tune_params={"block_size_x": [64, 256], "by_rows": [0, 1]},
        lang="OpenCL",
        observers=[CounterObserver(counter)],
        objective=counter,
        objective_higher_is_better=False,
    )
    print(
        "The best is", {name: summary["best_config"][name] for name in ["block_size_x", "by_rows", counter]}
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
