"""When system calls fail, the program runs to its end, and each number is right or absent with a reason."""

import itertools
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tool import BIN, COMMAND, LAUNCHES, Finished, Row, Variables, Word, environment, launch_counts, rows, run

NATIVE = BIN / "native_hosts"
FAULTING: list[Word] = [NATIVE, "faults_4096_pages"]
ONE_INTERVAL: list[Word] = ["-e", "faults", "--interval", 3_600_000]


def sweep(*words: Word, env: Variables | None = None, stride: int = 1) -> Iterator[tuple[str, Finished]]:
    """Runs the command once for each fault, in an empty folder. The last run has none."""
    log, folder = Path("fault.txt").absolute(), Path("work").absolute()
    for number in itertools.count(1, stride):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        os.chdir(folder)
        chosen: Variables = {"INJECT_FAULT": number, "INJECT_LOG": log, "TMPDIR": folder, **(env or {})}
        finished = run(BIN / "inject", *words, env=chosen, status=None)
        fault = log.read_text().strip()
        print(f"{number}: {fault} gave {finished.returncode}\n{finished.stderr}")
        assert "panicked" not in finished.stderr and "a bug" not in finished.stderr
        yield fault, finished
        if not fault:
            assert number > 50 and finished.returncode == 0
            return


def has_the_pages(table: list[Row], pages: int, slack: int) -> bool:
    """Whether there is a value. Any that there is must be right."""
    for row in table:
        assert bool(row["value"]) != bool(row["reason"])
        assert not row["value"] or pages <= int(row["value"]) <= pages + slack
    return any(row["value"] for row in table)


def check_interval(table: list[Row], fault: str, finished: Finished) -> None:
    """An interrupted call, a short write or a single ECHILD costs nothing, and no loss is silent."""
    if not has_the_pages(table, 4096, 500):
        assert fault and not re.match(
            "(read|write|perf_event_open|close) EINTR|write short|read ECHILD$", fault
        )
        assert table or "clpmu: " in finished.stderr


def report_of(folder: Word) -> list[Row]:
    return rows(run(COMMAND, "report", "--format", "csv", folder, status=None).stdout)


def kept_results(finished: Finished) -> str | None:
    found = re.search(r"the results are kept in (\S+):", finished.stderr)
    return found[1] if found else None


def test_each_fault_under_stat() -> None:
    starts: Variables = {"INJECT_STARTS": 1}
    for fault, finished in sweep(COMMAND, "stat", *ONE_INTERVAL, "-o", "out.csv", *FAULTING, env=starts):
        assert finished.returncode in (0, 1, 2, 126)
        if Path("out.csv").exists():
            check_interval(rows(Path("out.csv").read_text()), fault, finished)
        elif kept := kept_results(finished):
            assert finished.returncode != 0 and has_the_pages(report_of(kept), 4096, 500)
        else:
            assert finished.returncode != 0 and re.search("cannot (run|write|make)", finished.stderr)
            assert "touched" not in finished.stdout
        assert "cannot be read" not in finished.stderr or kept_results(finished)
        assert list(Path().glob(".clpmu-*")) == []


def test_each_fault_under_record() -> None:
    for fault, finished in sweep(COMMAND, "record", *ONE_INTERVAL, "-o", "run", *FAULTING):
        assert (finished.returncode == 0) == ("touched" in finished.stdout)
        check_interval(report_of("run"), fault, finished)


def test_each_fault_with_no_launcher() -> None:
    wanted: Variables = {
        "CLPMU_EVENTS": "faults",
        "CLPMU_INTERVAL": 3_600_000,
        "CLPMU_OUTPUT": "out.csv",
        "INJECT_STARTS": 1,
    }
    for fault, finished in sweep(*FAULTING, env=wanted):
        assert (finished.returncode, finished.stdout) == (0, "touched\n")
        on_stderr = "\n".join(line for line in finished.stderr.splitlines() if not line.startswith("clpmu: "))
        table = rows(Path("out.csv").read_text() if Path("out.csv").exists() else on_stderr)
        assert len(table) == 1
        check_interval(table, fault, finished)


def test_faults_while_kernels_are_counted() -> None:
    """A run takes long, so it tries every fifth fault. The harnesses try the rest of the counters' faults."""
    two_workers: Variables = {"POCL_MAX_PTHREAD_COUNT": 2, "POCL_CPU_MAX_CU_COUNT": 2}
    words: list[Word] = ["-e", "faults", "--launches", "20-21", "--per-launch", "--format", "csv", "-o", "-"]
    run(LAUNCHES, "touch", 1024)
    stride = int(os.environ.get("CLPMU_TEST_STRIDE", 5))
    for fault, finished in sweep(
        COMMAND, "stat", *words, LAUNCHES, "touch", 1024, env=two_workers, stride=stride
    ):
        assert finished.returncode in (0, 1, 2)
        table = rows(finished.stdout)
        has_values = has_the_pages(table, 1024, 100)
        assert len(table) == 2 or "clpmu: " in finished.stderr
        assert has_values or fault


def run_with(setup: str, *words: Word, env: Variables | None = None, status: int = 0) -> Finished:
    return run("bash", "-c", f'{setup}; exec "$@"', "bash", *words, env=env, status=status)


def test_a_launcher_that_ignores_its_children_still_gets_the_status() -> None:
    run_with("trap '' CHLD", COMMAND, "stat", "--", "sh", "-c", "exit 42", status=42)
    run_with("trap '' CHLD", COMMAND, "stat", "--", NATIVE, "ignores_its_children")


def test_a_limit_on_file_size_kills_no_one() -> None:
    interval: Variables = {"CLPMU_EVENTS": "faults", "CLPMU_INTERVAL": 3_600_000, "CLPMU_OUTPUT": "out.csv"}
    finished = run_with("ulimit -f 0", *FAULTING, env=interval)
    assert "File too large" in finished.stderr and "(interval),1,page-faults" in finished.stderr

    unrecorded = run_with("ulimit -f 0", COMMAND, "stat", *ONE_INTERVAL, *FAULTING).stderr
    assert "File too large" in unrecorded and "page-faults" in unrecorded
    run_with("ulimit -f 0; exec 2>stdout.csv", *FAULTING, env=interval)

    run_with("ulimit -f 8", COMMAND, "record", *ONE_INTERVAL, "-o", "run", *FAULTING)
    assert has_the_pages(report_of("run"), 4096, 500)
    for setup, output in [("ulimit -f 0", "out.csv"), ("ulimit -f 0; exec >stdout.csv", "-")]:
        assert "File too large" in run_with(setup, COMMAND, "report", "-o", output, "run", status=1).stderr
    halfway: list[Word] = [COMMAND, "report", "--format", "html", "run"]
    assert "File too large" in run_with("ulimit -f 1; exec >stdout.csv", *halfway, status=1).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["run", "stdout.csv"]


def test_a_disk_that_fills_keeps_the_launches_so_far() -> None:
    """The disk is a real one of 64 KiB, in a mount namespace that ends with the test."""
    Path("disk").mkdir()
    script = """mount -t tmpfs -o size=64k none disk || exit 77
        "$0" record -e faults -o disk/run -- "$1" empty_stream && cp -r disk/run kept &&
        ! "$0" report -o disk/out.csv kept"""
    namespace = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    run("sh", "-c", '"$@" true || exit 77', "sh", *namespace)
    finished = run(*namespace, "sh", "-c", script, COMMAND, LAUNCHES)
    assert finished.stderr.count("No space left on device") == 2
    report = run(COMMAND, "report", "--format", "csv", "kept")
    count = launch_counts(rows(report.stdout))["empty"]
    assert count > 1000 and f"{count} launches were read, and {20_500 - count} more" in report.stderr


def test_a_closed_broken_or_full_stderr_changes_no_exit_status() -> None:
    reader, writer = os.pipe()
    os.close(reader)
    logging: Variables = {"CLPMU_EVENTS": "faults", "CLPMU_INTERVAL": 3_600_000, "CLPMU_LOG": "debug"}
    programs: list[tuple[list[Word], Variables, int]] = [
        (FAULTING, logging, 0),
        (FAULTING, {**logging, "CLPMU_OUTPUT": "/dev/stderr"}, 0),
        ([COMMAND, "stat", *ONE_INTERVAL, "--", "sh", "-c", "exit 42"], {}, 42),
        ([COMMAND, "stat", *ONE_INTERVAL, "--", "sh", "-c", "kill $$"], {}, -signal.SIGTERM),
    ]
    for setup, (words, variables, status) in itertools.product(
        [":", "exec 2>&-", "exec 2>/dev/full"], programs
    ):
        line = ["sh", "-c", f'{setup}; exec "$@"', "sh", *map(str, words)]
        settings = environment(variables={**variables, "TMPDIR": Path.cwd()})
        assert subprocess.run(line, stderr=writer, env=settings, timeout=300).returncode == status


def test_a_libpfm_that_lacks_a_symbol_is_named_and_the_rest_counts() -> None:
    shutil.copy(BIN / "libhollow_library.so", "libpfm.so.4")
    output = run(NATIVE, "looks_for_everything", env={"LD_LIBRARY_PATH": Path.cwd()}).stdout
    assert "install libpfm4 (libpfm.so.4 lacks pfm_" in output
