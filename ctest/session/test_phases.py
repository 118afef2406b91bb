"""Named ranges and pauses."""

from pathlib import Path

import pytest
from tool import BIN, COMMAND, LAUNCHES, Word, only, rows, run, stat

PHASES = BIN / "phases"
SMOOTH = 'solve/=smooth "x"'


def touches(*options: Word, case: str = "nested", program: Path = PHASES) -> list[tuple[int, str, int]]:
    """Each counted launch of `touch`: its number, its range, and its work-items, which are its pages."""
    table = stat("--per-launch", "-e", "page-faults", "--kernel", "touch", *options, "--", program, case)
    assert all(int(row["value"]) >= int(row["global_size"]) for row in table)
    return sorted((int(row["launch"]), row["range"], int(row["global_size"])) for row in table)


def test_a_launch_belongs_to_the_range_in_which_its_thread_enqueued_it() -> None:
    expected = [("solve", 128), (SMOOTH, 256), (SMOOTH, 256), ("", 640), ("solve", 384), ("", 512)]
    for program in (PHASES, BIN / "phases_embedded", BIN / "phases_static"):
        assert [launch[1:] for launch in touches(program=program)] == expected


def test_each_range_has_a_row_for_each_kernel_and_counter() -> None:
    run(COMMAND, "record", "-o", "run", "-e", "page-faults,task-clock", "--", PHASES, "nested")
    launches = rows(run(COMMAND, "report", "--per-launch", "--format", "csv", "run").stdout)
    table = rows(run(COMMAND, "report", "--by", "range", "--format", "csv", "run").stdout)
    assert [row["range"] for row in table[::2]] == ["set-up", "solve", SMOOTH, ""] and len(table) == 8
    for name in ("solve", SMOOTH, ""):
        own = [
            int(row["value"]) for row in launches if (row["range"], row["counter"]) == (name, "page-faults")
        ]
        only(table, range=name, kernel="touch", counter="page-faults", launches=2, value=sum(own))
    # The second has been compiled.
    assert int(only(launches, kernel="touch", launch=3, counter="page-faults")["value"]) == pytest.approx(
        256, abs=4
    )
    only(
        rows(run(COMMAND, "report", "--format", "csv", "run").stdout),
        kernel="touch",
        counter="page-faults",
        launches=6,
    )
    shown = run(COMMAND, "report", "--by", "range", "run").stdout
    assert f"Range: {SMOOTH}" in shown and "Outside any range" in shown and "named no range" not in shown


def test_a_program_with_no_ranges_is_told_how_to_name_them() -> None:
    assert "clpmu_range_push" in run(COMMAND, "stat", "--by", "range", "--", LAUNCHES, "touch").stderr


def test_counting_can_be_limited_to_a_range_and_launches_keep_their_numbers() -> None:
    inner = [(2, SMOOTH, 256), (3, SMOOTH, 256)]
    assert touches("--range", "solve") == [(1, "solve", 128), *inner, (5, "solve", 384)]
    assert touches("--range", "other", "--range", "=smooth*") == inner
    assert touches("--range", "solve/*", "--launches", "3-") == inner[1:]


def test_a_range_that_is_never_entered_is_reported() -> None:
    said = run(COMMAND, "stat", "--range", "slove", "--", PHASES, "nested").stderr
    assert "nothing matched" in said and "--range" in said and "touch (6 launches)" in said


def test_counting_can_be_paused_and_can_start_so() -> None:
    for program in (PHASES, BIN / "phases_static"):
        assert touches(case="pauses", program=program) == [(1, "", 128), (3, "", 384)]
    assert touches("--paused", case="pauses") == [(3, "", 384)]


def test_replayed_runs_keep_their_ranges() -> None:
    assert touches("--replay", "--range", "=smooth*") == [(2, SMOOTH, 256), (3, SMOOTH, 256)]


def test_the_calls_behave_alike_whether_or_not_anyone_counts() -> None:
    for program in (PHASES, BIN / "phases_embedded"):
        assert run(program, "nested").stdout == "done\n"
        run(program, "mistakes_are_refused")
        run(COMMAND, "stat", "--", program, "mistakes_are_refused")
