"""Runs a batch of generated programs, with or without clpmu, and reads what they printed."""

import json
import shlex
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from batches import Batch
from tool import BIN, COMMAND, Row, environment, rows

PROGRAM = BIN / "generated"
# The seed of the program that each process starts with, to compile the kernels.
WARM_UP = -1


@dataclass(frozen=True)
class Settings:
    # Features to leave out, with commas between them.
    without: str = ""
    # The seconds after which a program has hung.
    patience: int = 20
    # Without clpmu, a campaign tests the generator itself.
    uses_clpmu: bool = True


@dataclass(frozen=True)
class Launch:
    step: int
    # Negative for a launch from a callback.
    thread: int
    device: int
    kernel: str
    items: int
    pages: int
    warms_up: bool
    failed: bool


@dataclass(frozen=True)
class Outcome:
    """What one program saw."""

    seed: int
    is_sequential: bool
    allowance: int
    results: dict[str, str]
    launches: list[Launch]


@dataclass(frozen=True)
class Process:
    outcomes: dict[int, Outcome]
    # None if the process did not get that far.
    context_freed: bool | None
    status: int
    stderr: str
    report: list[Row]


def variables(batch: Batch, settings: Settings) -> dict[str, str]:
    # One worker may be stuck in a callback, and two more are needed for commands to overlap.
    pocl = {"POCL_DEVICES": batch.devices, "POCL_MAX_PTHREAD_COUNT": "3"} if batch.devices else {}
    return pocl | {"GENERATED_WITHOUT": settings.without}


def command(batch: Batch, settings: Settings, report: Path | None) -> list[str]:
    program = [PROGRAM, "run", batch.seeds.start, len(batch.seeds), settings.patience]
    stat = [COMMAND, "stat", "--per-launch", *batch.options(), "-o", report, "--"]
    return [str(word) for word in (stat + program if report else program)]


def shell_command(batch: Batch, settings: Settings, measured: bool) -> str:
    """The same process, for a debugger."""
    ours = variables(batch, settings)
    everything = environment(batch.runtime, ours)
    assignments = [f"{name}={everything[name]}" for name in ["OCL_ICD_VENDORS", "RUSTICL_ENABLE", *ours]]
    return shlex.join(
        ["env", *assignments, *command(batch, settings, Path("stat.csv") if measured else None)]
    )


def start(words: list[str], batch: Batch, settings: Settings) -> subprocess.CompletedProcess[str]:
    # The program times its own steps. `timeout` is for a hang at its start or exit, and ends children too.
    limit = ["timeout", "--signal=KILL", str(120 + 3 * settings.patience)]
    everything = environment(batch.runtime, variables(batch, settings))
    return subprocess.run(
        limit + words, env=everything, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def run_batch(batch: Batch, settings: Settings, measured: bool) -> Process:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "stat.csv")
        finished = start(command(batch, settings, report if measured else None), batch, settings)
        table = rows(report.read_text()) if report.exists() else []

    outcomes, context_freed = {}, None
    # A process that crashes may leave half a line.
    for line in finished.stdout.split("\n")[:-1]:
        fields = json.loads(line)
        if "seed" in fields:
            fields["launches"] = [Launch(**launch) for launch in fields["launches"]]
            outcomes[fields["seed"]] = Outcome(**fields)
        else:
            context_freed = fields["context_freed"]
    return Process(outcomes, context_freed, finished.returncode, finished.stderr, table)


def listing(batch: Batch, settings: Settings, seed: int) -> str:
    return start([str(PROGRAM), "list", str(seed)], batch, settings).stdout
