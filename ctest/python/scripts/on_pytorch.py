"""Counts a PyTorch operation that reads 1 GiB on a real GPU. It never synchronizes by itself."""

import importlib

import clpmu

GIB = 1 << 30
READ = "dram__bytes_read.sum"


def main() -> None:
    torch = importlib.import_module("torch")
    numbers = torch.ones(GIB // 4, device="cuda")
    results = numbers + 1
    for device in [None, "cuda", numbers.device]:
        for stream in [torch.cuda.default_stream(), torch.cuda.Stream()]:
            with torch.cuda.stream(stream):
                counts = clpmu.count(READ, "dram-bandwidth", device=device)
                # Work that is still queued when the block begins must stay out of it.
                for _ in range(2000):
                    torch.add(numbers, 1, out=results)
                with counts:
                    torch.add(numbers, 1, out=results)
            print(counts)
            read = counts[READ].value
            assert isinstance(read, int) and abs(read / GIB - 1) < 0.01 and counts[READ].status == "exact"
            assert (counts["dram-bandwidth"].value or 0) > 0
    stalls = clpmu.count("stalls").run(lambda: torch.add(numbers, 1, out=results))
    print(stalls)
    assert len(stalls) > 5 and all(reading.value is not None for reading in stalls.values())


if __name__ == "__main__":
    main()
