"""Checks of `--repeat-launches` that hold on a GPU and on its stand-in."""

from pathlib import Path

from tool import BIN, COMMAND, Row, Variables, rows, run

# As in gpu_repeated.c.
LAUNCHES, GROUPS = 12, "16"
COUNTERS = "gr__ctas_launched.sum,smsp__thread_inst_executed.sum"
REPEATED = ["in_place", "aliased_parts", "copies_are_faithful", "images", "out_of_order", "after_a_refusal"]


def repeated(case: str, runtime: str, variables: Variables | None, printed: str = "") -> list[Row]:
    """The work-groups of each launch of a case, which checks its own results."""
    options = ["--repeat-launches", "--per-launch", "-e", COUNTERS, "-o", "out.csv"]
    finished = run(
        COMMAND, "stat", *options, "--", BIN / "gpu_repeated", case, runtime=runtime, env=variables
    )
    assert finished.stdout == printed, case
    table = sorted(rows(Path("out.csv").read_text()), key=lambda row: int(row["launch"]))
    groups, threads = table[::2], table[1::2]
    assert len(groups) == LAUNCHES and all(int(row["time_ns"]) > 0 for row in table), case
    assert [row["status"] for row in groups] == [row["status"] for row in threads], case
    assert all(int(row["value"]) > 0 for row in threads if row["value"]), case
    return groups


def check_repeated(cases: list[str], runtime: str, variables: Variables | None = None) -> None:
    for case in cases:
        found = [(row["value"], row["status"], row["reason"]) for row in repeated(case, runtime, variables)]
        assert found == LAUNCHES * [(GROUPS, "exact", "")], case


def check_spread(obstacles: dict[str, str], runtime: str, variables: Variables | None = None) -> None:
    """Each case's passes go to successive launches, for the reason that is given."""
    for case, obstacle in obstacles.items():
        printed = "".join(f"{count}\n" for count in range(LAUNCHES)) if case == "prints" else ""
        table = repeated(case, runtime, variables, printed)
        passes = [row["status"] for row in table].index("interpolated") + 1
        assert passes > 1, case
        for number, row in enumerate(table, 1):
            if number % passes:
                assert row["status"] == "unavailable" and obstacle in row["reason"], row
            else:
                assert (row["value"], row["status"]) == (GROUPS, "interpolated"), row


def check_waits(runtime: str, variables: Variables | None = None) -> None:
    table = repeated("behind_a_user_event", runtime, variables)
    assert all("waiting for the program" in row["reason"] for row in table[: LAUNCHES // 2])
    assert {(row["value"], row["status"]) for row in table[LAUNCHES // 2 :]} == {(GROUPS, "exact")}
    table = repeated("two_threads", runtime, variables)
    assert all(row["value"] == GROUPS for row in table if row["status"] != "overlapped")
    assert any(row["status"] == "exact" for row in table)
