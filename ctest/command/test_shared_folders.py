"""Whatever is at an output's name in a folder like /tmp is never followed, cut short or waited for."""

import os
import re
import socket
import stat
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from tool import BIN, COMMAND, Variables, Word, launch_counts, rows, run

NOBODY = 65534
PROGRAM: list[Word] = [BIN / "native_hosts", "faults_4096_pages"]
OPTIONS: list[Word] = ["-e", "faults", "--interval", 3_600_000]
SETTINGS: Variables = {"CLPMU_EVENTS": "faults", "CLPMU_INTERVAL": 3_600_000}
ONE_ROW = {"(interval)": 1}
SHARED, VICTIM = Path("shared"), Path("victim/file")
OUT = SHARED / "out.csv"


@pytest.fixture(autouse=True)
def folders(own_folder: None) -> None:
    SHARED.mkdir()
    SHARED.chmod(0o1777)
    VICTIM.parent.mkdir()
    VICTIM.write_text("precious")


def link(path: Path) -> None:
    path.symlink_to(VICTIM.absolute())


def dangling_link(path: Path) -> None:
    path.symlink_to(VICTIM.with_name("new").absolute())


def hard_link(path: Path) -> None:
    path.hardlink_to(VICTIM)


def file(path: Path) -> None:
    path.write_text("theirs")


def give_away(path: Path) -> None:
    if os.geteuid() != 0:
        pytest.skip("making another user's file needs root")
    os.lchown(path, NOBODY, NOBODY)


def check_victim() -> None:
    assert list(VICTIM.parent.iterdir()) == [VICTIM] and VICTIM.read_text() == "precious"


def test_our_own_link_is_replaced_and_not_followed() -> None:
    for plant in [link, dangling_link, hard_link]:
        writers: list[Callable[[], object]] = [
            lambda: run(COMMAND, "stat", *OPTIONS, "-o", OUT, *PROGRAM),
            lambda: run(*PROGRAM, env={**SETTINGS, "CLPMU_OUTPUT": OUT}),
            lambda: run(COMMAND, "stat", *OPTIONS, "-o", "/proc/self/cwd" / OUT, *PROGRAM),
            lambda: run(COMMAND, "generate", "bash", OUT),
        ]
        for write in writers:
            plant(OUT)
            write()
            assert not OUT.is_symlink() and OUT.read_text() != "precious"
            check_victim()
            OUT.unlink()


def test_what_is_another_users_is_refused_and_the_results_still_come() -> None:
    plants: list[Callable[[Path], None]] = [link, dangling_link, file, os.mkfifo]
    for plant in plants:
        plant(OUT)
        give_away(OUT)
        os.utime(OUT, (0, 0), follow_symlinks=False)
        before = OUT.lstat()
        early = run(COMMAND, "stat", "-o", OUT, *PROGRAM, status=1)
        assert "another user's in a shared folder" in early.stderr and early.stdout == ""
        at_exit = run(*PROGRAM, env={**SETTINGS, "CLPMU_OUTPUT": OUT}).stderr
        assert "another user's in a shared folder" in at_exit and "(interval),1,page-faults" in at_exit
        assert OUT.lstat()[:7] == before[:7] and list(SHARED.iterdir()) == [OUT]
        check_victim()
        OUT.unlink()


def test_a_file_that_appears_during_the_run_costs_no_results() -> None:
    file(SHARED / "theirs")
    give_away(SHARED / "theirs")
    meanwhile: list[Word] = ["mv", SHARED / "theirs", OUT]
    finished = run(
        COMMAND, "stat", *OPTIONS, "-o", OUT, *meanwhile, env={"TMPDIR": SHARED.absolute()}, status=1
    )
    kept = re.findall(r"the results are kept in (\S+):", finished.stderr)[0]
    assert launch_counts(rows(run(COMMAND, "report", "--format", "csv", kept).stdout)) == ONE_ROW
    assert OUT.read_text() == "theirs" and stat.S_IMODE(Path(kept).stat().st_mode) == 0o700


def test_our_own_pipe_is_written_only_if_it_has_a_reader() -> None:
    os.mkfifo(OUT)
    at_exit = run(*PROGRAM, env={**SETTINGS, "CLPMU_OUTPUT": OUT}).stderr
    assert "no program reads" in at_exit and "(interval),1,page-faults" in at_exit
    with open(os.open(OUT, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run(COMMAND, "stat", *OPTIONS, "-o", OUT, *PROGRAM)
        assert launch_counts(rows(reader.read())) == ONE_ROW


def test_a_long_report_gets_through_a_slow_pipe() -> None:
    many = ",".join(["faults", "minor-faults", "major-faults", "task-clock"])
    run(COMMAND, "record", "-e", many, "-o", "run", BIN / "launches", "empty_stream")
    line = [str(COMMAND), "report", "--per-launch", "--format", "csv", "-o", "/dev/stdout", "run"]
    assert subprocess.check_output(line).count(b"\n") == 1 + 4 * 20_500


def test_drafts_and_recordings_pass_over_names_that_are_taken() -> None:
    """The shell plants the names that it will use itself, once it has become the program."""
    host = re.sub("[^A-Za-z0-9-]", "", socket.gethostname())
    for name, output in [(".clpmu-$$-%s.tmp", OUT), (f"{host}-$$-%s.clpmu", SHARED)]:
        plants = [f"ln -s ../{VICTIM}", "ln -s ../victim/new", f"ln {VICTIM}", "mkfifo"]
        script = "".join(f"{plant} {SHARED}/{name % number} && " for number, plant in enumerate(plants))
        run(
            "sh",
            "-c",
            script + 'umask 0 && exec "$@"',
            "sh",
            *PROGRAM,
            env={**SETTINGS, "CLPMU_OUTPUT": output},
        )
        check_victim()
    assert launch_counts(rows(OUT.read_text())) == ONE_ROW
    (recording,) = SHARED.glob("*-4.clpmu")
    assert launch_counts(rows(run(COMMAND, "report", "--format", "csv", recording).stdout)) == ONE_ROW
    assert stat.S_IMODE(recording.stat().st_mode) == 0o644


def test_a_link_to_a_folder_is_not_recorded_through() -> None:
    planted = SHARED / "run"
    planted.symlink_to(VICTIM.parent.absolute())
    for name in [f"{planted}", f"{planted}/", f"{planted}/."]:
        assert "is a link in a shared folder" in run(COMMAND, "record", "-o", name, *PROGRAM, status=1).stderr
        at_exit = run(*PROGRAM, env={**SETTINGS, "CLPMU_OUTPUT": name}).stderr
        assert "is a link in a shared folder" in at_exit and "page-faults" in at_exit
    give_away(planted)
    for verb in ["record", "stat"]:
        assert "another user's link" in run(COMMAND, verb, "-o", planted / "x", *PROGRAM, status=1).stderr
    check_victim()


def test_a_report_keeps_the_old_files_permissions_but_no_set_uid_bit() -> None:
    file(OUT)
    OUT.chmod(0o4660)
    run(COMMAND, "stat", "-o", OUT, *PROGRAM)
    assert stat.S_IMODE(OUT.stat().st_mode) == 0o660
