"""Runs generated OpenCL programs bare and under clpmu, and prints each one that clpmu harms or miscounts."""

import argparse
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import pytest
from batches import DEVICE_SETS, Batch, batches
from outcomes import PROGRAM, WARM_UP, Settings, listing, run_batch, shell_command
from tool import run
from verdicts import Fault, Report, bare_faults, ending_faults, result_faults

RUNTIMES = list(DEVICE_SETS)

# The least share of launches whose values are checked, so that marking everything does not pass.
LEAST_EXACT = {"sequential": 0.9, "concurrent": 0.25}
FEWEST_FOR_A_SHARE = 100


@dataclass
class Campaign:
    """The programs run so far on one runtime."""

    settings: Settings = Settings()
    # How many failing programs to print in full.
    listings_left: int = 3
    programs: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    # For each kind of fault, the seeds that have it.
    failures: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))

    def run(self, planned: Iterable[Batch]) -> None:
        for batch in planned:
            while batch.seeds:
                batch = replace(batch, seeds=range(self.run_until_one_dies(batch) + 1, batch.seeds.stop))
        self.check_shares()

    def run_until_one_dies(self, batch: Batch) -> int:
        """Returns the last seed that was run."""
        measured = run_batch(batch, self.settings, measured=self.settings.uses_clpmu)
        last = next((seed for seed in batch.seeds if seed not in measured.outcomes), batch.seeds[-1])
        batch = replace(batch, seeds=range(batch.seeds.start, last + 1))
        bare = run_batch(batch, self.settings, measured=False)

        faults = [*bare_faults(batch, bare), *ending_faults(batch, measured)]
        if self.settings.uses_clpmu:
            report = Report(batch, measured)
            faults += report.faults()
            self.statuses += report.tally()
        for seed in bare.outcomes.keys() & measured.outcomes.keys():
            faults += result_faults(bare.outcomes[seed], measured.outcomes[seed])
        by_seed: dict[int | None, list[Fault]] = defaultdict(list)
        for fault in faults:
            by_seed[None if fault.seed == WARM_UP else fault.seed].append(fault)
        for culprit, its_faults in by_seed.items():
            self.note_failure(batch, culprit, its_faults)
        self.programs += len(batch.seeds)
        return last

    def note_failure(self, batch: Batch, seed: int | None, faults: list[Fault]) -> None:
        first = batch.seeds.start
        for kind in {fault.kind for fault in faults}:
            self.failures[kind].append(first if seed is None else seed)
        subject = f"seeds {first} to {batch.seeds[-1]}" if seed is None else f"seed {seed}"
        print(f"FAILED {subject} on {batch.runtime} ({batch.devices or 'one device'})")
        for fault in faults:
            print(f"  {fault.kind}: " + fault.detail.replace("\n", "\n    "), flush=True)
        if self.listings_left <= 0:
            return
        self.listings_left -= 1
        without = f" --without {self.settings.without}" if self.settings.without else ""
        if seed is not None:
            batch = replace(batch, seeds=range(first, seed + 1))
            print(listing(batch, self.settings, seed), end="")
            print(f"Alone: ctest/generated/run {seed} 1 {batch.runtime}{without}")
        print(f"As it ran: ctest/generated/run {first} {len(batch.seeds)} {batch.runtime}{without}")
        is_measured = self.settings.uses_clpmu and not any(fault.kind.startswith("bare") for fault in faults)
        print(f"The process: {shell_command(batch, self.settings, is_measured)}\n", flush=True)

    def check_shares(self) -> None:
        for sort, least in LEAST_EXACT.items():
            total = sum(count for status, count in self.statuses.items() if status.startswith(sort))
            if total >= FEWEST_FOR_A_SHARE and self.statuses[f"{sort} exact"] < least * total:
                self.failures[f"under {least:.0%} of launches in {sort} programs are exact"] = []

    def summary(self) -> str:
        statuses = ", ".join(f"{count} {status}" for status, count in sorted(self.statuses.items()))
        lines = [f"{self.programs} programs. Launches: {statuses or 'none'}"]
        for kind, seeds in sorted(self.failures.items()):
            examples = " ".join(str(seed) for seed in seeds[:12])
            lines.append(f"  {kind}" + (f": {len(seeds)}, such as {examples}" if seeds else ""))
        return "\n".join(lines)


def parse_arguments() -> argparse.Namespace:
    features = run(PROGRAM, "features").stdout.split()
    parser = argparse.ArgumentParser(
        prog="ctest/generated/run", description=__doc__, epilog="Features: " + ", ".join(features)
    )
    parser.add_argument("first_seed", type=int, metavar="FIRST_SEED")
    parser.add_argument("count", type=int, metavar="COUNT", help="programs for each runtime")
    parser.add_argument("runtimes", nargs="*", default=RUNTIMES, metavar="RUNTIME", help=", ".join(RUNTIMES))
    parser.add_argument("--without", default="", metavar="A,B", help="features to leave out")
    parser.add_argument("--only", metavar="A,B", help="leave out all other features")
    parser.add_argument("--bare", action="store_true", help="compare two bare runs, to test the generator")
    parser.add_argument("--patience", type=int, default=Settings.patience, help="seconds that make a hang")
    parser.add_argument("--listings", type=int, default=3, help="failing programs to print for each runtime")
    arguments = parser.parse_args()

    without = set(arguments.without.split(",")) - {""}
    only = set(features if arguments.only is None else arguments.only.split(",")) - {""}
    if unknown := (without | only) - set(features) | set(arguments.runtimes) - set(RUNTIMES):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if arguments.first_seed < 1 or arguments.count < 1 or arguments.patience < 1:
        parser.error("seeds, counts and seconds start at 1")
    arguments.without = ",".join(name for name in features if name in without or name not in only)
    return arguments


def with_progress(planned: Iterable[Batch]) -> Iterator[Batch]:
    for batch in planned:
        yield batch
        if batch.seeds[-1] % 500 == 0:
            print(f"{batch.runtime} has run seed {batch.seeds[-1]}", flush=True)


def main() -> int:
    arguments = parse_arguments()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.count)
    settings = Settings(arguments.without, arguments.patience, uses_clpmu=not arguments.bare)
    summaries, passed = [], True
    for runtime in arguments.runtimes:
        campaign = Campaign(settings, arguments.listings)
        started = time.monotonic()
        try:
            campaign.run(with_progress(batches(runtime, seeds)))
        except pytest.skip.Exception as reason:
            summaries.append(f"{runtime} was not run: {reason}")
            passed = False
            continue
        summaries.append(f"{runtime}, {time.monotonic() - started:.0f} s: {campaign.summary()}")
        passed &= not campaign.failures
    print("\n".join([*summaries, "passed" if passed else "FAILED"]))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
