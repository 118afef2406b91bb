"""`clpmu record`, `clpmu report` and `clpmu diff`."""

import signal
import socket
from pathlib import Path

from recording import ABRUPT_END, NORMAL_END, Recording
from tool import COMMAND, LAUNCHES, Row, Word, launch_counts, need, only, rows, run


def record(folder: str, *words: Word, status: int = 0) -> None:
    run(COMMAND, "record", "-o", folder, "-e", "page-faults", "--", *words, status=status)


def table(verb: str, *words: Word, status: int = 0) -> list[Row]:
    return rows(run(COMMAND, verb, "--format", "csv", *words, status=status).stdout)


def test_every_process_has_its_own_file_and_each_is_counted_once() -> None:
    record("run", "sh", "-c", f"'{LAUNCHES}' touch & '{LAUNCHES}' touch; wait")
    assert len(list(Path("run").iterdir())) == 2
    assert launch_counts(table("report", "run", "./run")) == {"touch": 42}
    assert len({row["pid"] for row in table("report", "--per-launch", "run")}) == 2


def test_a_killed_program_keeps_its_finished_launches() -> None:
    record("run", LAUNCHES, "touch", 256, 1, status=-signal.SIGKILL)
    report = run(COMMAND, "report", "--format", "csv", "run")
    assert launch_counts(rows(report.stdout)) == {"touch": 21}
    assert report.stderr == ""


def test_a_warning_comes_only_if_something_is_missing() -> None:
    def warning(unfinished: int, ending: bytes) -> str:
        Recording().launch().save("run.clpmu", unfinished, ending)
        return run(COMMAND, "report", "run.clpmu").stderr

    assert warning(0, NORMAL_END) == warning(0, ABRUPT_END) == ""
    assert "1 launch had not finished" in warning(1, NORMAL_END)
    assert "2 launches had not finished" in warning(2, NORMAL_END)
    assert "killed: 1 launch was read, and 1 more has no result" in warning(1, ABRUPT_END)
    assert "cut off" in warning(0, b"") and "cut off" in warning(0, ABRUPT_END + b"lost")
    assert "damaged" in warning(0, b"\5\1\77")


def test_a_closed_pipe_ends_every_format_quietly() -> None:
    recording = Recording()
    for _ in range(5000):
        recording.launch()
    recording.save("run.clpmu")
    for name in ["table", "csv", "json", "trace"]:
        script = f'set -o pipefail; "$0" report --per-launch --format {name} run.clpmu | head -c 1'
        assert run("bash", "-c", script, COMMAND).stderr == ""


def test_what_is_no_recording_is_refused() -> None:
    Path("empty").mkdir()
    Path("notes.txt").write_text("hello")
    for path, cause in [
        ("empty", "holds no recording"),
        ("notes.txt", "not a clpmu recording"),
        ("gone", "cannot read"),
    ]:
        assert cause in run(COMMAND, "report", path, status=2).stderr
    assert (
        "cannot record in"
        in run(COMMAND, "record", "-o", "notes.txt", "--", "touch", "started", status=1).stderr
    )
    assert not Path("started").exists()


def test_diff_shows_a_change_and_can_fail_a_job() -> None:
    record("small", LAUNCHES, "touch", 256)
    record("large", LAUNCHES, "touch", 512)
    change = only(table("diff", "small", "large"), counter="page-faults")
    assert (change["before"], change["after"], change["change_percent"]) == ("256", "512", "100")
    gate: list[Word] = ["-e", "Page_Faults", "--threshold", "5%"]
    assert len(table("diff", *gate, "small", "large", status=1)) == 1
    assert len(table("diff", *gate, "large", "small")) == 1
    assert (
        "neither recording has 'cycles'"
        in run(COMMAND, "diff", "-e", "cycles", "small", "large", status=2).stderr
    )


def test_ranks_are_merged_or_set_side_by_side() -> None:
    launcher: list[Word] = [need("mpirun"), "--oversubscribe", "-n", 4]
    each_rank = f"exec '{LAUNCHES}' touch $((256 * (1 + 4 * (OMPI_COMM_WORLD_RANK == 3))))"
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    run(*launcher, COMMAND, "record", "-o", "job", "-e", "faults", "--", "sh", "-c", each_rank, env=as_root)
    assert launch_counts(table("report", "job")) == {"touch": 84}
    shares = [
        row
        for row in table("report", "--by", "rank", "--skip-first", "job")
        if row["counter"] == "page-faults"
    ]
    assert [(row["rank"], round(float(row["from_mean_percent"]), -1)) for row in shares] == [
        ("0", -50),
        ("1", -50),
        ("2", -50),
        ("3", 150),
    ]
    assert {row["host"] for row in shares} == {socket.gethostname()}


def test_a_version_1_recording_opens_whole() -> None:
    """It is of `two_kernels` on an H200. It must never be written again."""
    recording = Path(__file__).with_name("version1.clpmu")
    assert run(COMMAND, "report", recording).stderr == ""
    report = table("report", recording)
    assert launch_counts(report) == {"polynomial": 10, "copy": 10}
    only(
        report,
        kernel="copy",
        counter="dram__bytes_read.sum",
        value=2684374784,
        status="exact",
        scope="device",
    )
    only(report, kernel="copy", counter="page-faults", value="", status="unavailable")
    assert round(float(only(report, kernel="copy", counter="dram-bandwidth")["value"])) == 3990558337494
    assert len(table("report", "--per-launch", recording)) == 120
