"""Recordings as rows, from the command's JSON."""

import json
import os
import subprocess
import warnings
from typing import Literal

from ._errors import Error
from ._files import get_command

Row = dict[str, str | int | float | bool | None]
By = Literal["name", "launch", "variant", "range", "activity", "wall", "rank", "line", "finding"]
Location = str | os.PathLike[str]


def rows(
    *recordings: Location, by: By = "name", kernel: str | None = None, skip_first: bool = False
) -> list[Row]:
    """The rows of `clpmu report` for these folders or files, as `pandas.DataFrame` takes them.

    `by` says what a row stands for, as `--by` does, and "launch" is `--per-launch`. A missing value is None.
    The command's messages become warnings.
    """
    if not recordings:
        raise TypeError("rows needs a recording; pass a folder from `clpmu record` or clpmu.collect")
    table, messages = report(recordings, by, kernel, skip_first)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return table


def report(
    recordings: tuple[Location, ...], by: By, kernel: str | None, skip_first: bool
) -> tuple[list[Row], list[str]]:
    """The rows, and the command's messages."""
    view = options(kernel=kernel, skip_first=skip_first) + [
        "--per-launch" if by == "launch" else f"--by={by}"
    ]
    output, messages = run_command("report", "--format=json", *view, "--", *recordings)
    return json.loads(output), messages


def options(**values: str | bool | None) -> list[str]:
    """The command's options of these names, without those that are None or False."""
    named = {"--" + name.replace("_", "-"): value for name, value in values.items()}
    return [
        option if value is True else f"{option}={value}"
        for option, value in named.items()
        if value is not None and value is not False
    ]


def run_command(*words: Location) -> tuple[bytes, list[str]]:
    """The command's output and messages. If it fails, they are raised."""
    done = subprocess.run([get_command(), *words], stdin=subprocess.DEVNULL, capture_output=True)
    lines = done.stderr.decode(errors="replace").splitlines()
    messages = [line.removeprefix("clpmu: ").removeprefix("warning: ") for line in lines if line]
    if done.returncode != 0:
        raise Error("\n".join(messages) or f"the clpmu command ended with status {done.returncode}")
    return done.stdout, messages
