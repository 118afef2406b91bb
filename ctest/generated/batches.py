"""Which seeds share a process, and the settings of each process. Both depend on nothing but the seed."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

# Starting a runtime takes as long as many programs. A process's first launches and its exit need testing too.
SIZES = [1, 7, 32, 60, 100, 100, 100, 100]

# The values of POCL_DEVICES for each runtime. The first is the default, with one device.
DEVICE_SETS: dict[str, list[str | None]] = {
    "pocl": ["pthread", "pthread pthread", "basic pthread"],
    "pocl_current": ["cpu", "cpu cpu", "basic cpu"],
    "rusticl": [None],
    "intel": [None],
}


@dataclass(frozen=True)
class Batch:
    runtime: str
    seeds: range
    devices: str | None = None
    serializes: bool = True
    kernel: str | None = None
    launches: tuple[range, ...] | None = None
    events: str = "page-faults"

    def options(self) -> list[str]:
        """For `clpmu stat`."""
        options = ["-e", self.events, *([] if self.serializes else ["--no-serialize"])]
        if self.kernel:
            options += ["--kernel", self.kernel]
        if self.launches:
            options += ["--launches", ",".join(f"{part[0]}-{part[-1]}" for part in self.launches)]
        return options

    def admits(self, kernel: str, number: int) -> bool:
        """Whether the filters pick this launch."""
        in_range = self.launches is None or any(number in part for part in self.launches)
        return in_range and self.kernel in (None, kernel)


def launch_ranges(chance: random.Random) -> tuple[range, ...]:
    """Short ranges with short gaps, so that most programs have launches of both sorts."""
    ranges = [range(1, 2)]
    while ranges[-1].stop < 1500:
        start = ranges[-1].stop + chance.randint(1, 4)
        ranges.append(range(start, start + chance.randint(1, 12)))
    return tuple(ranges)


def batches(runtime: str, seeds: range) -> Iterator[Batch]:
    start = seeds.start - (seeds.start - 1) % sum(SIZES)
    for size in cycle(SIZES):
        if start >= seeds.stop:
            return
        chance = random.Random(start)
        choices = DEVICE_SETS[runtime]
        wanted = range(max(start, seeds.start), min(start + size, seeds.stop))
        start += size
        if wanted:
            yield Batch(
                runtime,
                wanted,
                serializes=chance.random() > 0.2,
                kernel="touch_a" if chance.random() < 0.15 else None,
                launches=launch_ranges(chance) if chance.random() < 0.15 else None,
                devices=choices[0] if chance.random() < 0.25 else chance.choice(choices),
                events="time" if chance.random() < 0.15 else "page-faults",
            )
