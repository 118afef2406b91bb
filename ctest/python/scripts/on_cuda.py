"""Counts an addition that reads 1 GiB on a real GPU. Nothing here synchronizes by itself."""

import importlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from ground_truth import main

import clpmu

GIB = 1 << 30
READ = "dram__bytes_read.sum"


def check(
    add: Callable[[], object], own_device: object, streams: Sequence[AbstractContextManager[object]]
) -> None:
    for device in [None, "cuda", own_device]:
        for stream in streams:
            with stream:
                counts = clpmu.count(READ, "dram-bandwidth", device=device)
                # Work that is still queued when the block begins must stay out of it.
                for _ in range(2000):
                    add()
                with counts:
                    add()
            print(counts)
            read = counts[READ].value
            assert isinstance(read, int) and abs(read / GIB - 1) < 0.01 and counts[READ].status == "exact"
            assert (counts["dram-bandwidth"].value or 0) > 0
    stalls = clpmu.count("stalls").run(add)
    print(stalls)
    assert len(stalls) > 5 and all(reading.value is not None for reading in stalls.values())


def on_torch() -> None:
    torch = importlib.import_module("torch")
    numbers = torch.ones(GIB // 4, device="cuda")
    results = numbers + 1
    streams = [torch.cuda.stream(stream) for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]]
    check(lambda: torch.add(numbers, 1, out=results), numbers.device, streams)


def on_cupy() -> None:
    cupy = importlib.import_module("cupy")
    numbers = cupy.ones(GIB // 4, dtype="float32")
    results = numbers + 1
    streams = [cupy.cuda.Stream.null, cupy.cuda.Stream(non_blocking=True)]
    check(lambda: cupy.add(numbers, 1, out=results), numbers.device, streams)


if __name__ == "__main__":
    main()
