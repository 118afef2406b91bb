"""Running kernels of a test's own under `clpmu explain`, on a CPU device."""

from pathlib import Path
from typing import NamedTuple

from tool import BIN, COMMAND, Finished, Row, Variables, Word, rows, run

CLIENT = BIN / "cpu_client"
POCLS = ["pocl", "pocl_current"]


class Run(NamedTuple):
    """The arguments of cpu_client."""

    case: str = "build"
    items: int = 4096
    group: int = 16
    rounds: int = 1
    launches: int = 4


def kernel(body: str, name: str = "work") -> str:
    """A kernel whose `body` starts at the third line, and has the work-item's `id`."""
    head = f"kernel void {name}(global uint *in, global uint *out, uint rounds) {{"
    return f"{head}\n    uint id = get_global_id(0);\n{body.strip(chr(10))}\n}}\n"


def client(how: Run, *before: Word, runtime: str, env: Variables | None = None) -> Finished:
    """Runs ./kernels.cl after the words `before`, with a cache that only this test uses."""
    cache = {"POCL_CACHE_DIR": Path("cache").absolute(), "XDG_CACHE_HOME": Path("cache").absolute()}
    return run(*before, CLIENT, *how, runtime=runtime, env={**cache, **(env or {})})


def explain(how: Run, *options: Word, runtime: str, env: Variables | None = None) -> list[Row]:
    client(how, COMMAND, "explain", "-o", "explained.csv", *options, "--", runtime=runtime, env=env)
    return rows(Path("explained.csv").read_text())
