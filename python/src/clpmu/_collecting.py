"""Counting every launch of this process, as `clpmu record` would."""

import atexit
import os
import shutil
import tempfile
import threading
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from . import _files
from ._counting import counter_list
from ._errors import Error
from ._native import call
from ._recordings import By, Location, Row, options, report, run_command

_OUTPUT = "CLPMU_OUTPUT"


@dataclass(frozen=True)
class Collection:
    """The recording of this process, which grows until the process ends."""

    folder: Path

    def rows(self, *, by: By = "name", kernel: str | None = None, skip_first: bool = False) -> list[Row]:
        """The launches that have finished so far, as `clpmu.rows` gives them."""
        is_whole = call("collection_flush")
        if not is_whole:
            warnings.warn("launches that are still queued have no rows; wait for them first", stacklevel=2)
        if not any(self.folder.glob("*.clpmu")):
            warnings.warn(
                "clpmu has seen no launch. It sees HIP, and OpenCL through a loader that has layers",
                stacklevel=2,
            )
            return []
        table, messages = report((self.folder,), by, kernel, skip_first)
        for message in messages:
            # The command takes a process that has yet to end for one that was killed.
            if "when a program is killed" not in message:
                warnings.warn(message, stacklevel=2)
        return table


# The arguments of the call that started this process's collection.
_started_with: tuple[list[str], Path | None] | None = None
_starting = threading.Lock()


def collect(
    *names: str | Iterable[str],
    output: Location | None = None,
    kernel: str | None = None,
    launches: str | None = None,
    range: str | None = None,
    paused: bool = False,
    serialize: bool = True,
) -> Collection:
    """Counts every later launch of this process and its children. It must come before OpenCL or HIP is used.

    The arguments are those of `clpmu record`. With no `output`, the recording is deleted when Python exits.
    The same call again, as from a notebook's cell, gives the same collection. Under `clpmu stat` or
    `clpmu record` it gives theirs.
    """
    global _started_with
    words = options(
        events=counter_list(names) or None,
        kernel=kernel,
        launches=launches,
        range=range,
        paused=paused,
        no_serialize=not serialize,
    )
    folder = None if output is None else Path(output).absolute()
    with _starting:
        if _started_with not in (None, (words, folder)):
            raise Error(
                "this process collects already, with other arguments; "
                "to change them, restart Python or the notebook's kernel"
            )
        running = _running_collection()
        if running is None:
            running = _start(words, folder)
            _started_with = (words, folder)
        elif _started_with is None and _differs(running, words, folder):
            warnings.warn("clpmu counts this process already, and its own settings hold", stacklevel=2)
        return running


def _running_collection() -> Collection | None:
    folder = os.environ.get(_OUTPUT, "")
    is_recording = folder.endswith("/") or os.path.isdir(folder)
    return Collection(Path(folder).absolute()) if is_recording and _lists_clpmu("OPENCL_LAYERS") else None


def _differs(running: Collection, words: list[str], folder: Path | None) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        settings = _settings(words, Path(scratch))
    del settings[_OUTPUT]
    return folder not in (None, running.folder) or not settings.items() <= os.environ.items()


def _start(words: list[str], folder: Path | None) -> Collection:
    if folder is None:
        # The library never makes a folder with this ending, so a child that outlives us leaves none behind.
        folder = Path(tempfile.mkdtemp(suffix=".clpmu-tmp"))
        atexit.register(_remove, folder, os.getpid())
    has_recordings = any(folder.glob("*.clpmu"))
    variables = _settings(words, folder) | _routes()
    earlier = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        call("collection_start")
    except Error as error:
        for name in variables:
            del os.environ[name]
        os.environ.update(earlier)
        raise Error(
            f"{error}. Restart Python or the notebook's kernel and call clpmu.collect first, "
            "or use clpmu.count, which works at any time"
        ) from None
    if has_recordings:
        warnings.warn(f"{folder} has recordings already; its rows will add them all up", stacklevel=3)
    return Collection(folder)


def _settings(words: list[str], folder: Path) -> dict[str, str]:
    """The settings that `clpmu record` gives a program, once it has checked them."""
    listed, _ = run_command("record", f"--output={folder}", *words, "--", "/usr/bin/env", "-0")
    entries = (os.fsdecode(entry).partition("=") for entry in listed.split(b"\0"))
    return {
        name: value for name, _, value in entries if name.startswith("CLPMU_") and name != "CLPMU_LAUNCHER"
    }


def _routes() -> dict[str, str]:
    """The variables that have OpenCL's loader and the HSA runtime load the library."""
    library = str(_files.library())
    if ":" in library:
        raise Error(f"OpenCL cannot load {library}, as its path has a colon; install the package elsewhere")
    routes = {"HSA_TOOLS_ROCPROFILER_V1_TOOLS": os.environ.get("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1")}
    tool = f'"{library}"' if " " in library else library
    for name, separator, entry in [("OPENCL_LAYERS", ":", library), ("HSA_TOOLS_LIB", " ", tool)]:
        if not _lists_clpmu(name):
            routes[name] = separator.join(filter(None, [os.environ.get(name), entry]))
    return routes


def _lists_clpmu(variable: str) -> bool:
    return "libclpmu.so" in os.environ.get(variable, "")


def _remove(folder: Path, owner: int) -> None:
    # A fork child runs its parent's exit handlers too.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
