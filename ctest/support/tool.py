"""Running the command and the test programs as a user would."""

import csv
import io
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CLPMU_TEST_BUILD", ROOT / "build"))
COMMAND = Path(os.environ.get("CLPMU_TEST_COMMAND", ROOT / "target/release/clpmu"))
LIBRARY = COMMAND.with_name("libclpmu.so")
BIN = BUILD / "bin"
LAUNCHES = BIN / "launches"

Row = dict[str, str]
Word = str | Path | int
Variables = Mapping[str, Word]
Finished = subprocess.CompletedProcess[str]


def environment(runtime: str = "pocl", variables: Variables | None = None) -> dict[str, str]:
    """Our environment, with only `runtime`'s driver and none of clpmu's own settings."""
    vendors = BUILD / "runtimes" / runtime
    if any("NOTFOUND" in driver.read_text() for driver in vendors.glob("*.icd")):
        pytest.skip(f"{runtime} is not installed")
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("CLPMU_", "OCL_ICD_"))
    }
    chosen = {"OCL_ICD_VENDORS": f"{vendors}/", "RUSTICL_ENABLE": "llvmpipe", **(variables or {})}
    return inherited | {name: str(value) for name, value in chosen.items()}


def run(
    *words: Word, runtime: str = "pocl", env: Variables | None = None, status: int | None = 0
) -> Finished:
    """Runs a program to its end, and checks its exit status unless `status` is None."""
    finished = subprocess.run(
        [str(word) for word in words],
        env=environment(runtime, env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=800,
    )
    if finished.returncode == 77 and status != 77:
        pytest.skip(finished.stdout)
    assert status in (None, finished.returncode), (
        f"{finished.returncode}\n{finished.stdout}\n{finished.stderr}"
    )
    return finished


def rows(text: str) -> list[Row]:
    return list(csv.DictReader(io.StringIO(text)))


def stat(*words: Word, runtime: str = "pocl", env: Variables | None = None, status: int = 0) -> list[Row]:
    """The rows of `clpmu stat WORDS`."""
    run(COMMAND, "stat", "-o", "stat.csv", *words, runtime=runtime, env=env, status=status)
    return rows(Path("stat.csv").read_text())


def only(table: list[Row], **wanted: Word) -> Row:
    """The one row that has these cells."""
    found = [row for row in table if all(row[column] == str(cell) for column, cell in wanted.items())]
    assert len(found) == 1, f"{len(found)} rows have {wanted} in {table[:20]}"
    return found[0]


def launch_counts(table: list[Row]) -> dict[str, int]:
    return {row["kernel"]: int(row["launches"]) for row in table}


def need(program: str) -> str:
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def has_pmu() -> bool:
    pmus = Path("/sys/bus/event_source/devices")
    return (pmus / "cpu").exists() or any(pmus.glob("*/cpus"))
