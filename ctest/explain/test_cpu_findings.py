"""For each finding on a CPU, an ailing kernel that gets it first and a cured twin that does not get it."""

import os
from pathlib import Path

import pytest
from cpu_runs import POCLS, Run, explain, kernel
from tool import Row, has_pmu

on_pocl = pytest.mark.parametrize("runtime", POCLS)
on_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 instructions are read")
on_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two processors")
on_pmu = pytest.mark.skipif(not has_pmu(), reason="this machine has no PMU")

# Each work-item has its own number of rounds, so that no runtime can vectorise across them.
SCALAR = """
    float x = id;
    for (uint i = 0; i < rounds + id % 2; i++)
        x = x * 0.999f + 1.0f;
    out[id] = x;
"""
VECTOR = """
    float8 x = (float8)(0, 1, 2, 3, 4, 5, 6, 7) + (float)(8 * id);
    for (uint i = 0; i < rounds + id % 2; i++)
        x = x * 0.999f + 1.0f;
    vstore8(convert_uint8(x), id, out);
"""
CHASE = """
    uint at = id * 977;
    for (uint i = 0; i < rounds + id % 2; i++)
        at = in[at];
    out[id] = at;
"""
COLUMNS = """
    uint sum = 0;
    for (uint i = 0; i < rounds + id % 2; i++)
        sum += in[i * 4096 + id];
    out[id] = sum;
"""
ROWS = """
    uint8 sum = 0;
    for (size_t i = 0; i < rounds / 8 + id % 2; i++)
        sum += vload8(i, in + id * 4096);
    vstore8(sum, id, out);
"""


def findings(body: str, how: Run, runtime: str) -> list[Row]:
    Path("kernels.cl").write_text(kernel(body))
    return explain(how, runtime=runtime)


def check(finding: str, runtime: str, ailing: tuple[str, Run], cured: tuple[str, Run]) -> tuple[Row, Row]:
    """The first finding of each. The twin must have been judged too, or it would prove nothing."""
    ill, well = findings(*ailing, runtime), findings(*cured, runtime)
    assert ill[0]["finding"] == finding and ill[0]["evidence"] and ill[0]["advice"], ill
    assert finding not in [row["finding"] for row in well], well
    assert "too briefly" not in well[0]["cause"] and well[0]["finding"] != "unmeasured", well
    assert not any("not counted" in row["evidence"] for row in ill + well)
    return ill[0], well[0]


@on_pocl
def test_page_faults(runtime: str) -> None:
    touch = "    out[id * 1024] = id;"
    ailing, cured = Run("fresh_pages", 16384, 64, launches=8), Run("build", 16384, 64, launches=2500)
    ill, _ = check("page-faults", runtime, (touch, ailing), (touch, cured))
    counted = float(ill["evidence"].split()[1].replace(",", ""))
    assert counted == pytest.approx(8 * 16384 * 4096 / os.sysconf("SC_PAGESIZE"), rel=0.02)
    assert "line 3, `out[id * 1024] = id;`" in ill["evidence"]


@on_pocl
def test_page_faults_of_a_single_launch_are_told_from_the_compilers(runtime: str) -> None:
    fill = "    for (uint i = 0; i < 64; i++)\n        out[id * 1024 + i] = i;"
    assert findings(fill, Run("fresh_pages", 16384, 0, launches=1), runtime)[0]["finding"] == "page-faults"
    names = [row["finding"] for row in findings(SCALAR, Run(rounds=10_000, launches=1), runtime)]
    assert "page-faults" not in names


@on_pocl
@on_cores
def test_too_few_groups(runtime: str) -> None:
    ailing = Run(items=1024, group=1024, rounds=20_000)
    check("too-few-groups", runtime, (SCALAR, ailing), (SCALAR, ailing._replace(group=1)))
    assert findings(SCALAR, Run(items=1, group=0, rounds=10**7), runtime)[0]["finding"] == "too-few-groups"


@on_pocl
@on_cores
def test_uneven_workers(runtime: str) -> None:
    how = Run(items=16384, group=4, rounds=2000)
    first_group = SCALAR.replace("rounds + id % 2", "(id < 4 ? rounds * 4096 : 1)")
    check("uneven-workers", runtime, (first_group, how), (SCALAR, how))


@on_pocl
@on_x86
def test_not_vectorised_and_arithmetic(runtime: str) -> None:
    scalar, vector = Run(items=8192, rounds=4000), Run(items=1024, group=2, rounds=16_000)
    ill, well = check("not-vectorised", runtime, (SCALAR, scalar), (VECTOR, vector))
    assert "line 5, `x = x * 0.999f + 1.0f;`" in ill["evidence"] and well["finding"] == "arithmetic"


@on_pocl
@on_x86
def test_load_wait_and_memory_streaming(runtime: str) -> None:
    columns, in_order = Run(group=4, rounds=4000, launches=2), Run(group=4, rounds=4000, launches=30)
    ill, well = check("load-wait", runtime, (COLUMNS, columns), (ROWS, in_order))
    assert "`sum += in[i * 4096 + id];`" in ill["evidence"] and well["finding"] == "memory-streaming"
    chased = findings(CHASE, Run(group=4, rounds=400), runtime)[0]
    assert chased["finding"] == "load-wait" and "line 5, `at = in[at];`" in chased["evidence"]


@on_pocl
@on_x86
def test_loads_that_have_lost_their_line_are_placed_in_their_loop(runtime: str) -> None:
    in_step = findings(CHASE.replace(" + id % 2", ""), Run(group=4, rounds=400), runtime)[0]
    places = ["at line 5, `at = in[at];`.", "in the loop at line 4, `for (uint i = 0; i < rounds; i++)`."]
    assert in_step["finding"] == "load-wait" and in_step["evidence"].split("most of it ")[1] in places


@on_pocl
@on_x86
def test_atomic_contention(runtime: str) -> None:
    loop = "    uint own = 0;\n    for (uint i = 0; i < rounds + id % 2; i++)\n"
    each = f"{loop}        atomic_add(out, in[i] & 1);"
    once = f"{loop}        own += in[i] & 1;\n    atomic_add(out, own);"
    check(
        "atomic-contention", runtime, (each, Run(group=4, rounds=1000)), (once, Run(group=4, rounds=50_000))
    )


@on_pocl
def test_runtime_overhead(runtime: str) -> None:
    tiny = Run(items=1 << 22, group=1, launches=10)
    store = "    out[id] = id;"
    check("runtime-overhead", runtime, (store, tiny), (store, Run(items=1 << 22, group=1024, launches=200)))


@on_pocl
def test_compilation(runtime: str) -> None:
    defined = SCALAR.replace("1.0f", "VALUE")
    ill, _ = check(
        "compilation",
        runtime,
        (defined, Run("rebuild", rounds=500, launches=1)),
        (SCALAR, Run(rounds=20_000)),
    )
    assert ill["evidence"].startswith("8 compilations")


@on_pocl
def test_a_brief_kernel_gets_no_guess(runtime: str) -> None:
    # The first run fills the runtime's cache.
    brief = [findings(SCALAR, Run(rounds=10), runtime) for _ in range(2)][1]
    assert brief[-1]["finding"] in ("undecided", "compilation") and len(brief) == 1, brief


@on_x86
def test_intels_runtime_gets_findings_with_no_lines() -> None:
    chased = findings(CHASE, Run(rounds=400), "intel")[0]
    assert chased["finding"] == "load-wait" and "no source line" in chased["evidence"]
    assert findings(VECTOR, Run(rounds=20_000), "intel")[0]["finding"] == "arithmetic"


@on_pmu
def test_cache_misses() -> None:
    small = CHASE.replace("in[at]", "in[at % 1024]")
    assert "cache-misses" in [row["finding"] for row in findings(CHASE, Run(rounds=400), "pocl")]
    assert "cache-misses" not in [row["finding"] for row in findings(small, Run(rounds=4000), "pocl")]


@on_pmu
def test_branch_misses() -> None:
    coin = """
    uint x = id;
    for (uint i = 0; i < rounds + id % 2; i++) {
        x = x * 1664525 + 1013904223;
        if (x >> 31)
            ((volatile global uint *)out)[id] = x;
    }
"""
    how = Run(group=4, rounds=4000)
    check("branch-misses", "pocl", (coin, how), (coin.replace("x >> 31", "x >> 8"), how))
