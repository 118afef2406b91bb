"""Several passes in one run, on the stand-in for a GPU. Its kernels really run, on PoCL."""

from pathlib import Path

from repeated import REPEATED, check_repeated, check_spread, check_waits
from stand_in_gpu import GROUPS, stand_in
from tool import BIN, COMMAND, Word, only, rows, run


def test_results_stay_the_same_and_each_launch_gets_every_pass() -> None:
    check_repeated(REPEATED, "pocl", stand_in())


def test_what_cannot_be_repeated_is_spread_over_launches() -> None:
    obstacles = {"prints": "printf", "shared_memory": "shared virtual memory", "from_a_binary": "source"}
    check_spread(obstacles, "pocl", stand_in())


def test_no_wait_is_added_and_threads_keep_their_results() -> None:
    check_waits("pocl", stand_in())


def test_explain_counts_a_few_launches_of_each_variant_and_times_the_rest() -> None:
    def counted(folder: str, *program: Word) -> list[int]:
        run(COMMAND, "record", "--explain", "-o", folder, "--", *program, env=stand_in())
        table = rows(run(COMMAND, "report", "--per-launch", "--format", "csv", folder).stdout)
        assert all(int(row["time_ns"]) > 0 for row in table)
        return sorted(int(row["launch"]) for row in table if row["counter"] == GROUPS and row["value"])

    assert counted("run", BIN / "gpu_repeated", "in_place") == [1]
    # PoCL does not say which of this kernel's arguments are memory, so its five passes are spread.
    assert counted("spread", BIN / "gpu_launches", "stream", 40, 5, 400) == [5, 36]
    assert "clpmu, which repeated launches" in run(COMMAND, "report", "run").stdout


def test_explain_says_why_a_gpu_has_no_answer() -> None:
    program: list[Word] = [BIN / "gpu_launches", "stream", 1, 5, 400]
    run(COMMAND, "explain", "-o", "out.csv", "--", *program, env=stand_in("old"))
    row = only(rows(Path("out.csv").read_text()))
    assert (row["finding"], row["launches"]) == ("unmeasured", "9") and "too old" in row["cause"]
