"""`clpmu explain` and repeated launches on a real NVIDIA GPU. Without one, these are skipped."""

import importlib.util
import sys
from pathlib import Path

import pytest
from repeated import REPEATED, check_repeated, check_spread, check_waits
from tool import BIN, COMMAND, ROOT, Row, Variables, Word, need, only, rows, run

HERE = Path(__file__).parent
# Each finding, with its ailing kernels and last their cured twin. A launch is a line for gpu_ailments.c.
AILMENTS = {
    "dram-bandwidth": ["sweep 8448 256 8 1", "sweep_cured 8448 256 8 1"],
    "cache-bandwidth": ["sweep_cache 8448 256 8 1", "horner_cured 65536 256 1 1"],
    "uncoalesced-access": [
        *["stride 65536 256 1 1", "transpose 65536 256 1 1", "rows 4096 256 64 1"],
        "rows_cured 4096 256 64 1",
    ],
    "arithmetic": ["horner 8448 256 16 1", "stride_cured 65536 256 1 1"],
    "double-precision": ["doubles 8448 256 8 1", "doubles_cured 8448 256 8 1"],
    "special-functions": ["sines 8448 256 16 1", "sines_cured 8448 256 16 1"],
    "bank-conflicts": [
        "columns 4224 256 16 1",
        "columns_by_four 4224 256 64 1",
        "columns_cured 4224 256 64 1",
    ],
    "divergence": ["branches 4224 256 16 1", "long_tails 4224 256 64 1", "branches_cured 4224 256 64 1"],
    "too-few-groups": ["few 8 256 1024 1", "few_cured 8192 256 4 1"],
    "uneven-groups": ["straggler 4224 256 2000 1", "straggler_cured 4224 256 2000 1"],
    "small-groups": ["narrow 67584 4 16 1", "narrow_cured 1056 256 64 1"],
    "atomic-contention": ["histogram 4096 256 8 1", "tickets 4096 256 1 1", "histogram_cured 4096 256 32 1"],
    "private-memory": ["table 2048 256 32 1", "table_cured 2048 256 256 1"],
    "latency": ["bytes 8448 256 32 1", "bytes_cured 8448 256 4 1"],
    "barriers": ["phases 1056 1024 16 1", "phases_cured 1056 1024 16 1"],
    "register-pressure": ["registers 4224 128 256 1", "registers_cured 4224 128 256 1"],
    "local-memory-size": ["stage 4224 64 256 1", "stage_cured 4224 64 256 1"],
    "launch-overhead": ["tiny 4 64 1 100", "tiny_cured 65536 256 1 1"],
}

# Other kernels and sizes. They have no twins.
UNSEEN = {
    "dram-bandwidth": ["triad 50000 192 1 1", "sweep 30000 96 3 1"],
    "uncoalesced-access": ["particles 20000 128 1 1", "rows 9000 96 24 1"],
    "arithmetic": ["hashes 5000 192 12 1"],
    "double-precision": ["gravity 3000 384 40 1", "doubles 20000 64 5 1"],
    "bank-conflicts": ["butterfly 3000 256 20 1", "columns 9000 64 12 1"],
    "divergence": ["escapes 6000 128 2000 1", "branches 3000 96 40 1"],
    "too-few-groups": ["few 40 1024 300 1", "horner 132 64 500 1"],
    "atomic-contention": ["maximum 9000 128 1 1", "histogram 900 512 3 1"],
    "private-memory": ["sorts 3000 128 48 1"],
    "latency": ["chase 400 512 200 1"],
    "barriers": ["phases 2000 640 9 1"],
}


def explain(*words: Word, env: Variables | None = None) -> tuple[list[Row], str]:
    """The leading findings, and what the program printed."""
    printed = run(COMMAND, "explain", "-o", "out.csv", *words, runtime="nvidia", env=env).stdout
    return [row for row in rows(Path("out.csv").read_text()) if row["rank"] == "1"], printed


def check_findings(ailments: dict[str, list[str]], has_twins: bool) -> None:
    Path("launches").write_text("\n".join(launch for launches in ailments.values() for launch in launches))
    variables: Variables = {"SOURCE": HERE / "ailments.cl", "LAUNCHES": "launches"}
    found = {row["kernel"]: row for row in explain("--", BIN / "gpu_ailments", "run", env=variables)[0]}
    wrong = []
    for finding, launches in ailments.items():
        for launch in launches:
            row, is_cured = found[launch.split()[0]], has_twins and launch == launches[-1]
            print(f"{launch:<32}{row['finding']:<20}{row['evidence']}")
            if (row["finding"] == finding) == is_cured or row["status"] != "exact":
                wrong.append(launch)
    assert not wrong


def test_each_ailment_is_found_and_not_in_its_cured_twin() -> None:
    check_findings(AILMENTS, has_twins=True)


def test_ailments_are_found_in_other_kernels_and_sizes() -> None:
    check_findings(UNSEEN, has_twins=False)


def test_following_the_advice_makes_the_example_twice_as_fast() -> None:
    source = ROOT / "ctest/examples/brighten.cl"
    table, printed = explain("--", BIN / "brighten", source)
    assert (only(table)["finding"], printed) == ("uncoalesced-access", "result: 10\n")
    fixed = Path("fixed.cl")
    fixed.write_text(
        source.read_text().replace("(0), column = get_global_id(1)", "(1), column = get_global_id(0)")
    )
    for folder, kernel in [("before", source), ("after", fixed)]:
        run(COMMAND, "record", "-e", "time", "-o", folder, "--", BIN / "brighten", kernel, runtime="nvidia")
    time = only(
        rows(run(COMMAND, "diff", "--format", "csv", "before", "after").stdout),
        kernel="brighten",
        counter="time",
    )
    assert float(time["before"]) >= 2 * float(time["after"]) > 0


def test_repeated_launches_leave_results_alone() -> None:
    check_repeated([*REPEATED, "from_a_binary"], "nvidia")
    check_waits("nvidia")


def test_what_cannot_be_repeated_is_spread_over_launches() -> None:
    obstacles = {"prints": "printf", "shared_memory": "shared virtual", "global_variable": "global variables"}
    check_spread(obstacles, "nvidia")


def test_optical_flow_gives_the_same_results_and_gets_specific_findings() -> None:
    if not importlib.util.find_spec("cv2"):
        pytest.skip("OpenCV is not installed")
    words: list[Word] = [sys.executable, HERE / "optical_flow.py"]
    bare = run(*words, runtime="nvidia").stdout
    table, printed = explain("--", *words)
    print(*(f"{row['kernel']:<40}{row['finding']:<20}{row['evidence']}" for row in table), sep="\n")
    assert printed == bare and len(table) > 10
    assert sum(row["finding"] not in ("undecided", "unmeasured") for row in table) >= 0.8 * len(table)


def test_clblasts_tests_give_the_same_results() -> None:
    for routine in ["xaxpy", "xnrm2"]:
        program = need(f"clblast_test_{routine}")
        table, printed = explain("--", program)
        assert "test(s) passed" in printed and printed == run(program, runtime="nvidia").stdout
        assert table and {row["status"] for row in table} == {"exact"}
