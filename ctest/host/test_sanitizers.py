"""A program that is clean under a sanitizer stays clean under clpmu, by every route."""

from pathlib import Path

import pytest
from tool import COMMAND, LIBRARY, ROOT, Variables, Word, launch_counts, need, rows, run

SOURCES = [
    ROOT / "ctest" / name
    for name in ["host/sanitized.c", "support/rig.c", "support/check.c", "support/host.c"]
]
DEFINITIONS = ["-D_GNU_SOURCE", "-DCL_TARGET_OPENCL_VERSION=300", "-DCL_USE_DEPRECATED_OPENCL_1_2_APIS"]
COUNTERS = "page-faults,task-clock"
SETTINGS = {"CLPMU_EVENTS": COUNTERS, "CLPMU_OUTPUT": "out.csv"}
STAT: list[Word] = [COMMAND, "stat", "-e", COUNTERS, "-o", "out.csv", "--"]


def build(sanitizer: str) -> None:
    flags = [f"-fsanitize={sanitizer}", "-g", f"-I{ROOT}/ctest/support", *DEFINITIONS]
    Path("empty.c").write_text("int main(void) { return 0; }\n")
    if run("cc", *flags, "empty.c", status=None).returncode or run("./a.out", status=None).returncode:
        pytest.skip(f"-fsanitize={sanitizer} does not work here")
    run("cc", *flags, *SOURCES, "-o", "sanitized", "-lOpenCL", "-pthread")


def check(sanitizer: str, finding: str) -> None:
    """`finding` is what the sanitizer says of the program's deliberate mistake."""
    build(sanitizer)
    # The runtime's compiler leaks, so the first run only fills its cache.
    cache = {"POCL_CACHE_DIR": Path("cache").absolute()}
    run("./sanitized", "is_correct", env=cache, status=None)
    bare = run("./sanitized", "is_correct", env=cache, status=None)
    if bare.returncode or bare.stderr:
        pytest.skip(f"the runtime itself is not clean under -fsanitize={sanitizer}: {bare.stderr[:300]}")

    routes: list[tuple[list[Word], Variables]] = [
        (STAT, {}),
        ([], {"LD_PRELOAD": LIBRARY, **SETTINGS}),
        ([], {"OPENCL_LAYERS": LIBRARY, **SETTINGS}),
        # Under this limit, a thread of clpmu's holds the counters.
        ([need("prlimit"), "--nofile=256:256", *STAT], {}),
    ]
    for prefix, variables in routes:
        env = {**cache, **variables}
        Path("out.csv").unlink(missing_ok=True)
        assert run(*prefix, "./sanitized", "is_correct", env=env).stderr == ""
        table = rows(Path("out.csv").read_text())
        assert launch_counts(table) == {"touch": 20}
        assert len(table) == 2 and all(int(row["value"]) >= 2 * 64 for row in table)
        assert finding in run(*prefix, "./sanitized", "makes_mistakes", env=env, status=None).stderr


def test_address_and_leaks() -> None:
    check("address", "Direct leak of 8642 byte(s) in 2 object(s)")


def test_undefined_behaviour() -> None:
    check("undefined", "signed integer overflow")


def test_data_races() -> None:
    check("thread", "global 'unguarded'")
