"""Our settings outlive the program's environment, and our output never lands in the program's files."""

import os
import pty
import select
import socket
import subprocess
from pathlib import Path

import pytest
from tool import BIN, COMMAND, LIBRARY, Variables, environment, launch_counts, only, rows, run, stat

PROGRAM = BIN / "surroundings"
PRELOADED: Variables = {"LD_PRELOAD": LIBRARY, "CLPMU_EVENTS": "page-faults"}
CHANGES = ["clears_its_environment", "unsets_our_variables", "overwrites_its_environment"]
REDIRECTIONS = ["reuses_descriptor_2", "redirects_both_streams", "closes_its_streams_at_exit"]


def start(case: str, stderr: int, env: Variables = PRELOADED) -> None:
    """Runs a case with this stderr, and checks that its own file holds nothing of ours."""
    subprocess.run(
        [PROGRAM, case], env=environment("pocl", env), stdout=subprocess.DEVNULL, stderr=stderr, check=True
    )
    assert Path("own").read_text() == "mine\n"


def in_shell(script: str, case: str) -> str:
    """Runs a shell script in which `"$@"` is the preloaded case, and gives the shell's stderr."""
    variables = [f"{name}={value}" for name, value in PRELOADED.items()]
    finished = run("sh", "-c", script, "sh", "env", *variables, PROGRAM, case)
    assert Path("own").read_text() == "mine\n"
    return finished.stderr


def is_report(text: str) -> bool:
    return "empty" in text and "page-faults" in text


def test_settings_outlive_the_environment() -> None:
    for case in CHANGES:
        table = stat("-e", "page-faults", "--", PROGRAM, case)
        assert launch_counts(table) == {"empty": 3} and only(table)["counter"] == "page-faults"
        run(PROGRAM, case, env={**PRELOADED, "CLPMU_OUTPUT": f"{case}.csv"})
        assert launch_counts(rows(Path(f"{case}.csv").read_text())) == {"empty": 3}


def test_the_rank_outlives_the_environment() -> None:
    for case in CHANGES:
        run(PROGRAM, case, env={**PRELOADED, "CLPMU_OUTPUT": f"{case}/", "PMI_RANK": 7})
        assert (
            only(rows(run(COMMAND, "report", "--per-launch", "--format=csv", case).stdout), launch=1)["rank"]
            == "7"
        )


def test_a_present_value_wins() -> None:
    run(PROGRAM, "chooses_other_counters", env={**PRELOADED, "CLPMU_OUTPUT": "out.csv"})
    assert only(rows(Path("out.csv").read_text()))["counter"] == "task-clock"


def test_a_file_is_reopened_by_name() -> None:
    for case in REDIRECTIONS:
        Path("log").write_text("earlier\n")
        with Path("log").open("a") as log:
            start(case, log.fileno())
        assert Path("log").read_text().startswith("earlier\n") and is_report(Path("log").read_text())


def test_a_file_that_took_the_name_is_left_alone() -> None:
    assert not in_shell('exec 3>own; rm own; "$@" 2>&3 3>&-; true', "reuses_descriptor_2")
    with Path("log").open("w") as log:
        Path("log").rename("moved")
        Path("log").write_text("another")
        start("reuses_descriptor_2", log.fileno())
    assert Path("log").read_text() == "another" and is_report(Path("moved").read_text())


def test_a_terminal_is_reopened() -> None:
    for case in REDIRECTIONS:
        screen, terminal = pty.openpty()
        start(case, terminal)
        text = ""
        while not is_report(text):
            assert select.select([screen], [], [], 10)[0], text
            text += os.read(screen, 1 << 16).decode(errors="replace")


def test_a_pipe_is_reached_through_the_parent() -> None:
    for case in REDIRECTIONS:
        assert is_report(in_shell('"$@"; true', case))


def test_a_socket_is_reached_through_a_saved_copy() -> None:
    ours, theirs = socket.socketpair()
    start("redirects_and_keeps_a_copy", theirs.fileno())
    theirs.close()
    assert is_report(ours.makefile().read())


def test_the_parents_next_line_does_not_overwrite_the_report() -> None:
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and yama.read_text().strip() != "0" and os.geteuid() != 0:
        pytest.skip("a process may not copy its parent's descriptors here")
    in_shell('exec 2>log; "$@"; seq 1000 >&2', "reuses_descriptor_2")
    assert is_report(Path("log").read_text()) and Path("log").read_text().endswith("\n1000\n")


def test_a_process_without_stderr_writes_nothing() -> None:
    assert not in_shell('"$@" 2>&-; true', "reuses_descriptor_2")


def test_log_lines_follow_the_first_stderr() -> None:
    for case in ["reuses_descriptor_2", "redirects_in_a_fork_child"]:
        with Path("log").open("w") as log:
            start(case, log.fileno(), {**PRELOADED, "CLPMU_LOG": "debug", "CLPMU_EVENTS": "nosuch"})
        assert "clpmu: " in Path("log").read_text()


def test_a_library_that_is_only_linked_logs_to_the_first_stderr() -> None:
    finished = run("sh", "-c", '"$0" logs_after_reusing_descriptor_2; true', BIN / "linked_logger")
    assert not finished.stderr
    finished = run(
        "sh", "-c", '"$0" logs_after_reusing_descriptor_2; true', BIN / "linked_logger", env={"CLPMU_LOG": 1}
    )
    assert "clpmu: info: " in finished.stderr and Path("own").read_text() == ""


def test_a_late_layer_knows_a_descriptor_that_was_not_inherited() -> None:
    layer: Variables = {"OPENCL_LAYERS": LIBRARY, "CLPMU_EVENTS": "page-faults"}
    start("reuses_descriptor_2_with_close_on_exec", subprocess.DEVNULL, layer)


def test_nobody_waits_for_a_daemons_stderr() -> None:
    pipe = subprocess.PIPE
    env = environment("pocl", PRELOADED)
    with subprocess.Popen([PROGRAM, "detaches"], env=env, stdin=pipe, stderr=pipe) as daemon:
        assert daemon.stderr and select.select([daemon.stderr], [], [], 60)[0]
        assert daemon.stderr.read() == b"" and daemon.poll() is None
    assert daemon.returncode == 0
