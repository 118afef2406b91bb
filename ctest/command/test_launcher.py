"""The program starts as it would without clpmu, and the command leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from recording import Recording
from tool import BIN, COMMAND, LAUNCHES, LIBRARY, Variables, Word, environment, launch_counts, rows, run

# A set of counters makes the command load the drivers.
STAT: list[Word] = [COMMAND, "stat", "-e", "memory", "-o", "out.csv", "--"]
LOADS_THE_LIBRARY = {
    "LD_PRELOAD",
    "OPENCL_LAYERS",
    "HSA_TOOLS_LIB",
    "HSA_TOOLS_ROCPROFILER_V1_TOOLS",
    "ASAN_OPTIONS",
}
TMP = Path("tmp")


@pytest.fixture(autouse=True)
def own_tmpdir(own_folder: None, monkeypatch: pytest.MonkeyPatch) -> None:
    TMP.mkdir()
    monkeypatch.setenv("TMPDIR", str(TMP.absolute()))


def meddling() -> Variables:
    Path("vendors").mkdir(exist_ok=True)
    Path("vendors/driver.icd").write_text(f"{BIN}/libmeddling_driver.so\n")
    return {"OCL_ICD_VENDORS": Path("vendors").absolute(), "LIST": "a:b", "REMOVED": "no"}


def variables(*words: Word, env: Variables) -> dict[str, str]:
    entries = run(*words, "env", "-0", env=env).stdout.split("\0")[:-1]
    return dict(entry.split("=", 1) for entry in entries)


def start(*words: Word, env: Variables | None = None) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [str(word) for word in words], env=environment(variables=env), stdout=subprocess.PIPE
    )


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_the_environment_keeps_its_values_and_order() -> None:
    bare, measured = variables(env=meddling()), variables(*STAT, env=meddling())
    assert Path("meddled").exists()
    assert list(measured.items())[: len(bare)] == list(bare.items())
    assert set(measured) - set(bare) == LOADS_THE_LIBRARY | {"CLPMU_EVENTS", "CLPMU_OUTPUT"}


def test_what_the_user_has_set_stays_in_force() -> None:
    own = {
        "CLPMU_EVENTS": " Faults,",
        "HSA_TOOLS_ROCPROFILER_V1_TOOLS": "0",
        "LD_PRELOAD": "libm.so.6",
        "HSA_TOOLS_LIB": "tool.so",
        "OPENCL_LAYERS": "layer.so",
        "ASAN_OPTIONS": "verify_asan_link_order=1",
    }
    library = LIBRARY.resolve()
    expected = own | {
        "LD_PRELOAD": f"{library}:libm.so.6",
        "HSA_TOOLS_LIB": f"tool.so {library}",
        "OPENCL_LAYERS": f"layer.so:{library}",
        "ASAN_OPTIONS": "verify_asan_link_order=0:verify_asan_link_order=1",
    }
    launcher: list[Word] = [COMMAND, "stat", "--"]
    for depth in [1, 2]:
        measured = variables(*depth * launcher, env=own)
        assert {name: measured[name] for name in own} == expected


def test_signals_descriptors_and_limits_are_as_inherited() -> None:
    unusual = """
import os, resource, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_IGN)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
signal.signal(signal.SIGPIPE, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
resource.setrlimit(resource.RLIMIT_NOFILE, (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
os.dup2(1, 7), os.close(0), os.close(2)
os.execvp(sys.argv[1], sys.argv[1:])
"""
    probes: list[list[Word]] = [
        ["sed", "-nE", "/^(SigIgn|SigBlk|Umask|Cpus_allowed):/p", "/proc/self/status"],
        ["cat", "/proc/self/limits"],
        ["ls", "/proc/self/fd"],
    ]
    for parent in [[], [sys.executable, "-c", unusual]]:
        for probe in probes:
            bare = run(*parent, *probe, env=meddling()).stdout
            assert bare and run(*parent, *STAT, *probe, env=meddling()).stdout == bare
    assert Path("meddled").exists()


def test_the_program_sees_no_draft_and_gets_no_report_in_its_files() -> None:
    assert run(COMMAND, "stat", "-o", "out.csv", "--", "ls", "-A").stdout == "tmp\n"
    program = "import subprocess; own = open('own', 'w'); assert own.fileno() == 2\n"
    program += f"subprocess.run(['{LAUNCHES}', 'touch'], check=True)"
    run("sh", "-c", 'exec "$@" 2>&-', "sh", COMMAND, "stat", "--", sys.executable, "-c", program)
    assert Path("own").read_text() == ""


def test_a_signal_to_the_launcher_reaches_the_program_and_the_report_still_comes() -> None:
    for number in [signal.SIGTERM, signal.SIGALRM]:
        launcher = start(*STAT, "sh", "-c", "echo started; exec sleep 100", env=meddling())
        assert launcher.stdout and launcher.stdout.readline() == b"started\n"
        launcher.send_signal(number)
        assert launcher.wait() == -number and list(TMP.iterdir()) == []
        Path("out.csv").unlink()


def long_recording() -> list[Word]:
    """A program whose report is too long for a pipe."""
    recording = Recording()
    for _ in range(20_000):
        recording.launch()
    recording.save("made/1.clpmu")
    return ["--per-launch", "--format", "csv", "--", "sh", "-c", 'cp made/* "$CLPMU_OUTPUT"']


def test_a_signal_during_the_report_leaves_no_folder() -> None:
    words = long_recording()
    for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
        launcher = start("env", "--default-signal", COMMAND, "stat", "-o", "-", *words)
        assert launcher.stdout and launcher.stdout.readline() and list(TMP.iterdir())
        launcher.send_signal(number)
        assert launcher.wait() == -number and list(TMP.iterdir()) == []

    launcher = start("env", "--ignore-signal=HUP", COMMAND, "stat", "-o", "-", *words)
    assert launcher.stdout and launcher.stdout.readline()
    launcher.send_signal(signal.SIGHUP)
    assert len(launcher.stdout.readlines()) == 20_000 and launcher.wait() == 0


def test_a_signal_during_the_report_leaves_no_draft() -> None:
    long_recording()
    for copy in range(2, 100):
        Path(f"made/{copy}.clpmu").hardlink_to("made/1.clpmu")
    reporter = start(COMMAND, "report", "--per-launch", "-o", "out.json", "made")

    def is_writing() -> bool:
        try:
            return any(draft.stat().st_size for draft in Path().glob(".clpmu-*"))
        except FileNotFoundError:
            return False

    wait_until(is_writing)
    reporter.terminate()
    assert reporter.wait() == -signal.SIGTERM and sorted(os.listdir()) == ["made", "tmp"]


def test_errors_and_closed_pipes_leave_no_folder() -> None:
    words = long_recording()
    for script in ['"$@" | head -c 1', '"$@" >/dev/full 2>&1']:
        for place in ["-", "/dev/stdout"]:
            run("sh", "-c", script, "sh", COMMAND, "stat", "-o", place, *words, status=None)
    run(COMMAND, "stat", "no-such-program", status=127)
    run(COMMAND, "stat", "-e", "page-fualts", "true", status=2)
    run(COMMAND, "stat", "--format", "csv", "-o", "/dev/full", "true", status=1)
    assert list(TMP.iterdir()) == []


def leave_a_daemon(*words: Word) -> str:
    """What the command says. The daemon launches its kernels once the command has ended."""
    os.mkfifo("go")
    daemon = f"read line < go; '{LAUNCHES}' touch; touch ended"
    try:
        return run(COMMAND, *words, "--", "sh", "-c", 'setsid sh -c "$0" >daemon.txt 2>&1 &', daemon).stderr
    finally:
        Path("go").write_text("\n")
        wait_until(Path("ended").exists)


def test_stat_tells_of_a_daemon_which_cannot_bring_the_folder_back() -> None:
    said = leave_a_daemon("stat")
    assert "(sh) is still running" in said and "Later launches are not counted" in said
    assert list(TMP.iterdir()) == []


def test_record_tells_of_a_daemon_and_keeps_its_launches() -> None:
    assert "(sh) is still running" in leave_a_daemon("record", "-o", "run")
    assert launch_counts(rows(run(COMMAND, "report", "--format", "csv", "run").stdout)) == {"touch": 21}


def test_another_launchers_program_is_no_daemon() -> None:
    first = subprocess.Popen(
        [str(COMMAND), "record", "-o", "run", "--", "sh", "-c", "touch first; read line"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(),
    )
    wait_until(Path("first").exists)
    second = start(COMMAND, "record", "-o", "run", "--", "sh", "-c", "touch second; exec sleep 100")
    wait_until(Path("second").exists)
    said = first.communicate(b"\n")[1]
    second.terminate()
    assert b"still running" not in said and second.wait() == -signal.SIGTERM
