"""Joining the passes of `--replay`. The stand-in GPU asks for two, and the program copies in their files."""

import signal
from pathlib import Path

from recording import ABRUPT_END, Recording
from stand_in_gpu import stand_in
from tool import COMMAND, Finished, Word, only, rows, run

FIRST, SECOND = "sm__inst_executed.sum", "sm__warps_launched.sum"
REPLAY: list[Word] = ["--replay", "-e", f"{FIRST},sm__ctas_launched.sum,{SECOND}"]
COPIES = 'echo >> passes; cp "$(wc -l < passes)"/* "$CLPMU_OUTPUT"'


def gpu() -> str:
    return only(rows(run(COMMAND, "list", "--format", "csv", FIRST, env=stand_in()).stdout), counter=FIRST)[
        "device"
    ]


def replay(*words: Word, script: str = COPIES, status: int = 0) -> Finished:
    Path("tmp").mkdir(exist_ok=True)
    Path("passes").unlink(missing_ok=True)
    variables = {**stand_in(), "TMPDIR": Path("tmp").absolute()}
    finished = run(COMMAND, *words, *REPLAY, "--", "sh", "-c", script, env=variables, status=status)
    assert list(Path("tmp").iterdir()) == []
    return finished


def joined() -> list[tuple[str, str, str]]:
    """Each launch's device, and its counts from the two passes."""
    finished = replay("stat", "--per-launch", "--format", "csv", "-o", "-")
    assert finished.stderr == ""
    first, second = (
        [row for row in rows(finished.stdout) if row["counter"] == name] for name in [FIRST, SECOND]
    )
    return sorted((one["device"], one["value"], two["value"]) for one, two in zip(first, second, strict=True))


def test_devices_of_one_name_are_joined_by_identity() -> None:
    name = gpu()
    Recording().launch(name, "a", {FIRST: 1}).launch(name, "b", {FIRST: 2}).save("1/1.clpmu")
    Recording().launch(name, "b", {SECOND: 20}).launch(name, "a", {SECOND: 10}).save("2/1.clpmu")
    assert joined() == [(name, "1", "10"), (f"{name} #2", "2", "20")]


def test_processes_are_paired_whatever_order_they_start_in() -> None:
    name = gpu()
    processes = [(None, "x", "a"), (None, "y", "a"), (None, "y", "b"), (0, "x", "a"), (1, "x", "a")]
    for count, (rank, argument, identity) in enumerate(processes, 1):
        for run_number, pid, counts in [(1, count, {FIRST: count}), (2, 9 - count, {SECOND: count})]:
            recording = Recording(pid=pid, rank=rank, command=["app", argument])
            recording.launch(name, identity, counts).save(f"{run_number}/{pid}.clpmu")
    Recording(pid=0, command=["app", "x"]).filtered("other", 1).save("2/0.clpmu")
    assert sorted(counts for _, *counts in joined()) == [[count, count] for count in "12345"]


def test_warnings_and_unfinished_launches_are_carried_over() -> None:
    name = gpu()
    Recording().launch(name, "a", {FIRST: 1}).warning("early").save("1/1.clpmu", unfinished=2)
    Recording().launch(name, "a", {SECOND: 1}).warning("late").save("2/1.clpmu", unfinished=2)
    Recording(pid=2, command=["other"]).launch("unseen").save("1/2.clpmu", 3, ABRUPT_END)
    replay("record", "-o", "run")
    for said in [replay("stat").stderr, run(COMMAND, "report", "run").stderr]:
        for part in [
            "early",
            "late",
            "2 launches had not finished",
            "3 more have no result",
            "runs differed: 1",
        ]:
            assert said.count(part) == 1, part
        assert "unseen has only the counters of the first pass" in said


def test_filtered_launches_count_once() -> None:
    for number in "12":
        Recording().filtered("k", 5).save(f"{number}/1.clpmu")
    assert "ran k (5 launches)" in replay("stat").stderr


def test_a_pass_that_is_killed_leaves_no_folder() -> None:
    assert (
        "pass 1 of 2 failed"
        in replay("stat", script="kill $PPID; exec sleep 100", status=-signal.SIGTERM).stderr
    )
