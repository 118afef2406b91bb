"""Running programs on the stand-in for an NVIDIA GPU."""

import json
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from tool import BIN, BUILD, COMMAND, Variables, Word, only, rows, run

STAND_IN = BUILD / "simulated/nvidia/libcuda.so.1"
GROUPS = "gr__ctas_launched.sum"
# No stream can count this, so it makes each launch take a sample of its own.
TRIGGERED = "gr__ctas_launched.max"


def real_cupti() -> Path:
    return next(Path(sys.prefix).glob("lib/*/site-packages/nvidia/cu13/lib"), None) or pytest.skip("no CUPTI")


def stand_in(fault: str = "", fail: str = "", library: Path = STAND_IN) -> dict[str, Word]:
    """The variables for it. In stand_ins/nvidia_gpu/, gpu.h explains `fault` and faults.h `fail`."""
    if not STAND_IN.exists():
        pytest.skip("the stand-in needs CUPTI's headers")
    return {
        "OPENCL_LAYERS": library,
        "CLPMU_CUPTI": library,
        "LD_LIBRARY_PATH": f"{library.parent}:{real_cupti()}",
        "CLPMU_SAMPLE_INTERVAL_US": 500,
        "STAND_IN_FAULT": fault,
        "STAND_IN_FAIL": fail,
    }


def stand_in_without(function: str) -> Path:
    """A copy of the stand-in, in a folder of its own, that lacks one symbol."""
    stand_in()
    library = Path(tempfile.mkdtemp(dir="."), STAND_IN.name).absolute()
    name = function.encode() + b"\0"
    library.write_bytes(STAND_IN.read_bytes().replace(name, b"x" + name[1:]))
    return library


def check_refused_launches(runtime: str, variables: Variables | None = None) -> list[str]:
    """Checks that a program gets the driver's own answer to each launch in every mode, and gives those."""
    program: list[Word] = [BIN / "gpu_launches", "tries_launches"]
    bare = run(*program, runtime=runtime, env=variables).stdout
    for mode in [[], ["--no-serialize"], ["--kernel", "arithmetic"], ["--launches", "2-18"]]:
        words: list[Word] = [COMMAND, "stat", "-e", GROUPS, "-o", "out.csv", *mode, "--", *program]
        assert run(*words, runtime=runtime, env=variables).stdout == bare, mode
        good = only(rows(Path("out.csv").read_text()), kernel="arithmetic")
        assert int(good["value"]) > 0, (mode, good)
        assert mode == ["--no-serialize"] or int(good["value"]) == 5 * int(good["launches"]), (mode, good)
    return bare.split()


def check_random_program(
    seed: int, steps: int, mode: list[Word], runtime: str, variables: Variables | None = None
) -> Counter[str]:
    """Checks that no launch is missing, most have a count, and exact ones are true. It gives the statuses."""
    options = ["-e", GROUPS, "--per-launch", "-o", "out.csv", *mode, "--"]
    program: list[Word] = [BIN / "gpu_random", "commands", seed, steps]
    truth = run(COMMAND, "stat", *options, *program, runtime=runtime, env=variables, status=7).stdout.split()
    table = [
        row
        for row in rows(Path("out.csv").read_text())
        if (row["kernel"], row["counter"]) == ("tally", GROUPS)
    ]
    assert len(table) == len(truth) > 0
    counted = [row for row in table if row["value"] not in ("", "0")]
    assert len(counted) > len(table) / 2, (
        seed,
        mode,
        Counter((row["status"], row["value"]) for row in table),
    )
    for row in table:
        assert row["status"] != "exact" or row["value"] == truth[int(row["launch"]) - 1], (seed, mode, row)
    return Counter(row["status"] for row in table)


def check_transfers_between_launches(runtime: str, size: int, variables: Variables | None = None) -> None:
    """Checks that copies which gates hold are shown when they ran, and not when they were enqueued."""
    words: list[Word] = [
        "-e",
        GROUPS,
        "-o",
        "trace.json",
        "--format",
        "trace",
        "--",
        BIN / "gpu_launches",
        "copy",
        size,
    ]
    run(COMMAND, "stat", *words, runtime=runtime, env=variables)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    copies = sorted((event["ts"], event["dur"]) for event in events if event["name"] == "clEnqueueCopyBuffer")
    kernel = min(event["dur"] for event in events if event["name"] == "copy")
    assert len(copies) == 4
    assert all(later - start > length + kernel / 2 for (start, length), (later, _) in pairwise(copies)), (
        copies
    )
