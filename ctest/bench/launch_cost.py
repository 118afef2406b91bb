"""What clpmu adds to each launch of an unmodified program on PoCL.

One copy of the program runs under each tool, and the copies take turns of a few milliseconds. A second
bare copy shows the noise. All start afresh several times, since a process keeps the luck of its layout.
"""

import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from statistics import median
from typing import NamedTuple

from tool import BIN, COMMAND, LIBRARY, Word, environment

GENERATIONS = 50
ROUNDS = 8
SERVER: list[Word] = [BIN / "bench_launch_server", "serve"]
STAT: list[Word] = [COMMAND, "stat", "-e", "page-faults,task-clock", "-o", "/dev/null"]
WAYS: dict[str, list[Word]] = {
    "bare": SERVER,
    "bare again": SERVER,
    "preloaded": ["env", f"LD_PRELOAD={LIBRARY}", *SERVER],
    "a layer": ["env", f"OPENCL_LAYERS={LIBRARY}", *SERVER],
    "left out by --kernel": [*STAT, "--kernel", "other", "--", *SERVER],
    "left out by --launches": [*STAT, "--launches", "1", "--", *SERVER],
    "stat": [*STAT, "--", *SERVER],
    "time alone": [COMMAND, "stat", "-e", "time", "-o", "/dev/null", "--", *SERVER],
    "profiling events": [*SERVER, 6],
    "bare, out of order": [*SERVER, 0, 1],
    "stat, out of order": [*STAT, "--", *SERVER, 0, 1],
    "clFinish and reads": [*SERVER, 1],
    "open counters": [*SERVER, 2],
    "and a command": [*SERVER, 3],
    "that reads": [*SERVER, 4],
    "reads in a callback": [*SERVER, 5],
}
# With no clpmu: the steps towards the least that is exact, and a cheaper hook that is not on every runtime.
FLOOR = ["open counters", "and a command", "that reads", "reads in a callback"]


class Work(NamedTuple):
    launches: int
    per_finish: int
    loops: int = 0


class Server:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def time(self, work: Work) -> float:
        assert self.process.stdin and self.process.stdout
        print(*work, file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


@contextmanager
def serve(way: str, runtime: str) -> Iterator[Server]:
    words, pipe = map(str, WAYS[way]), subprocess.PIPE
    with subprocess.Popen(
        list(words), env=environment(runtime), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
    ) as process:
        yield Server(process)


def race(runtime: str, work: Work, *others: str, generations: int = GENERATIONS) -> dict[str, float]:
    """Each way's nanoseconds for a launch: the bare median, plus its median difference within a round."""
    ways = ["bare", "bare again", *others]
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(generations):
        with ExitStack() as stack:
            servers = [(way, stack.enter_context(serve(way, runtime))) for way in ways]
            for _, server in servers:
                server.time(work)
            for _ in range(ROUNDS):
                random.shuffle(servers)
                for way, server in servers:
                    times[way].append(server.time(work))
    bare = times["bare"]
    return {way: median(bare) + median(a - b for a, b in zip(times[way], bare, strict=True)) for way in ways}


def show(what: str, ours: float, baseline: float, target: float | None = None) -> None:
    verdict = f"  target {target:.2f} {'met' if ours / baseline <= target else 'MISSED'}" if target else ""
    print(f"{what:<58} {ours:11.1f} ns / {baseline:11.1f} ns = {ours / baseline:6.3f}{verdict}", flush=True)


def show_against_bare(title: str, times: Mapping[str, float], targets: Mapping[str, float]) -> None:
    for way in list(times)[1:]:
        show(f"{title}, {way} / bare", times[way], times["bare"], targets.get(way))


def idle(runtime: str) -> None:
    times = race(
        runtime, Work(2000, 1000), "preloaded", "a layer", "left out by --kernel", "left out by --launches"
    )
    show_against_bare("empty kernels", times, {"preloaded": 1.03, "a layer": 1.03})


def counting(runtime: str) -> None:
    for per_finish, target in [(100, 0.25), (1, None)]:
        times = race(runtime, Work(200, per_finish), "stat", "clFinish and reads")
        ours, theirs = (times[way] - times["bare"] for way in ("stat", "clFinish and reads"))
        show(f"added by stat / by clFinish and reads, {per_finish} a clFinish", ours, theirs, target)


def time_alone(runtime: str) -> None:
    for per_finish in (100, 1):
        times = race(runtime, Work(1000, per_finish), "stat", "time alone", "profiling events")
        ours, counted, least = (
            times[way] - times["bare"] for way in ("time alone", "stat", "profiling events")
        )
        show(f"added by -e time / by counting, {per_finish} a clFinish", ours, counted, 0.25)
        show(f"added by profiling events / by counting, {per_finish} a clFinish", least, counted)


def out_of_order(runtime: str) -> None:
    for pending, generations in [(2000, 10), (20_000, 3)]:
        ways = ["stat", "bare, out of order", "stat, out of order"]
        times = race(runtime, Work(pending, pending), *ways, generations=generations)
        unordered = times["stat, out of order"] - times["bare, out of order"]
        show(
            f"added out of order / in order, {pending} a clFinish",
            unordered,
            times["stat"] - times["bare"],
            3,
        )


def long_kernels(runtime: str) -> None:
    loops = 1000
    for _ in range(4):
        with serve("bare", runtime) as server:
            loops = round(loops * 1e6 / min(server.time(Work(10, 10, loops)) for _ in range(100)))
    for per_finish in (10, 1):
        times = race(runtime, Work(10, per_finish, loops), *FLOOR, "stat")
        show_against_bare(f"1 ms kernels, {per_finish} a clFinish", times, {"stat": 1.01})


def main() -> None:
    parts = {part.__name__: part for part in (idle, counting, time_alone, out_of_order, long_kernels)}
    runtime, *chosen = sys.argv[1:] or ["pocl"]
    for name in chosen or parts:
        parts[name](runtime)


if __name__ == "__main__":
    main()
