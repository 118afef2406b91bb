"""A program on a real NVIDIA GPU is never harmed, and collection recovers. Without one, these are skipped."""

import os
import re
import signal
import subprocess
import time
from itertools import product
from pathlib import Path

from stand_in_gpu import GROUPS, TRIGGERED, check_random_program, check_refused_launches, real_cupti
from tool import BIN, BUILD, COMMAND, Row, Word, environment, launch_counts, need, rows, run, stat

HOSTS = BIN / "hosts"
PROGRAM = BIN / "gpu_launches"
MODES: list[list[Word]] = [[], ["--no-serialize"]]


def counted(*words: Word, status: int = 0) -> tuple[list[Row], int]:
    """The launches in order, and how many more were said to have no result."""
    options = ["-e", GROUPS, "--per-launch", "-o", "out.csv"]
    finished = run(need("setsid"), COMMAND, "stat", *options, *words, runtime="nvidia", status=status)
    missing = re.search(r"(\d+) (launch(es)? had not finished|more ha(s|ve) no result)", finished.stderr)
    table = sorted(rows(Path("out.csv").read_text()), key=lambda row: int(row["launch"]))
    return table, int(missing[1]) if missing else 0


def values(table: list[Row]) -> list[str]:
    return [row["value"] for row in table]


def check_recovery(table: list[Row], launches: int, groups: int) -> None:
    assert len(table) == launches
    # A launch beside a hole may be flagged too.
    flagged = [row for row in table if row["status"] not in ("exact", "lost")]
    assert len(flagged) < 10 and {row["value"] for row in table if row["status"] == "exact"} == {str(groups)}
    assert [row for row in table[-100:] if row["value"] != str(groups)] == []


def test_sees_its_own_errors_events_and_queues() -> None:
    for case in ["makes_mistakes", "inspects_its_objects"]:
        bare = run(HOSTS, case, runtime="nvidia").stdout
        assert bare and run(COMMAND, "stat", "--", HOSTS, case, runtime="nvidia").stdout == bare


def test_a_refused_launch_is_refused_at_once() -> None:
    assert [answer == "0" for answer in check_refused_launches("nvidia")] == [0, 1, 0, 0, 0, 1]


def test_clblasts_tests_give_the_same_results() -> None:
    for routine in ["xaxpy", "xnrm2"]:
        program = need(f"clblast_test_{routine}")
        bare = run(program, runtime="nvidia").stdout
        assert "test(s) passed" in bare
        assert run(COMMAND, "stat", "-o", "out.csv", "--", program, runtime="nvidia").stdout == bare
        table = rows(Path("out.csv").read_text())
        assert {row["status"] for row in table} == {"exact"}
        assert min(int(row["value"]) for row in table if row["counter"] == GROUPS) > 0


def test_launches_that_wait_for_each_other_across_queues() -> None:
    truth = [4 + launch % 13 for launch in range(200)]
    table, _ = counted("--", PROGRAM, "chain", status=7)
    assert [(row["value"], row["status"]) for row in table] == [(str(groups), "exact") for groups in truth]
    table, _ = counted("--no-serialize", "--", PROGRAM, "chain", status=7)
    assert sum(int(value) for value in values(table)) == sum(truth)


def test_a_launch_that_fails_has_no_value() -> None:
    table, missing = counted("--", HOSTS, "fails_a_launch")
    assert (values(table), missing) == (["1", "", "1"], 0)


def test_exits_with_work_queued() -> None:
    for mode in MODES:
        table, missing = counted(*mode, "--", HOSTS, "exits_with_work_queued")
        assert (values(table), missing) == (3 * ["1"], 2)


def test_exits_while_a_kernel_runs() -> None:
    for mode in MODES:
        table, missing = counted(*mode, "--", PROGRAM, "exits_during_a_kernel")
        assert (values(table), missing) == (["3"], 1)


def test_a_sudden_end_accounts_for_every_launch() -> None:
    for case, status in [("is_interrupted", -signal.SIGINT), ("waits_for_an_event_and_vanishes", 5)]:
        table, missing = counted("--", HOSTS, case, status=status)
        assert values(table) == (3 - missing) * ["1"]


def test_forks() -> None:
    assert values(counted("--", PROGRAM, "forks")[0]) == 6 * ["5"]
    run(BIN / "gpu_windows", "fork_child", runtime="nvidia")


def test_our_threads_take_no_signals() -> None:
    run(BIN / "gpu_windows", "signal_masks", runtime="nvidia")


def test_sixteen_threads_on_shared_and_separate_queues() -> None:
    table, _ = counted("--", HOSTS, "launches_from_16_threads")
    assert [(row["value"], row["status"]) for row in table] == 1601 * [("1", "exact")]
    table, _ = counted("--no-serialize", "--", HOSTS, "launches_from_16_threads")
    assert len(table) == sum(int(value) for value in values(table)) == 1601


def test_threads_that_mix_transfers_and_launches_on_one_queue() -> None:
    table, _ = counted("--", PROGRAM, "shared_queue")
    exact = [row for row in table if row["status"] == "exact"]
    assert len(table) == 800 and set(values(exact)) == {"5"}


def test_random_programs_get_no_false_counts() -> None:
    for seed, chosen in product([1, 2], [[], ["--kernel", "tally"]]):
        statuses = check_random_program(seed, 3000, [*chosen], "nvidia")
        assert statuses["exact"] > 0.95 * statuses.total()
        check_random_program(seed, 3000, ["--no-serialize", *chosen], "nvidia")
    statuses = check_random_program(3, 3000, ["-e", TRIGGERED], "nvidia")
    assert statuses["exact"] > 0.95 * statuses.total()


def test_a_million_launches_leave_it_flat() -> None:
    table = stat("--no-serialize", "-e", GROUPS, "--", HOSTS, "launches_a_million", runtime="nvidia")
    assert launch_counts(table) == {"empty": 1_000_000} and values(table) == ["1000000"]


def start_stream(counters: str, *arguments: int) -> subprocess.Popen[bytes]:
    """Starts counting a stream of launches into out.csv, in a process group that can be stopped."""
    options = ["-e", counters, "--per-launch", "-o", "out.csv"]
    words = [COMMAND, "stat", *options, "--", PROGRAM, "stream", *arguments]
    return subprocess.Popen([str(word) for word in words], env=environment("nvidia"), process_group=0)


def test_collection_goes_on_after_the_program_is_suspended() -> None:
    with start_stream(GROUPS, 40000, 7) as command:
        time.sleep(3)
        os.killpg(command.pid, signal.SIGSTOP)
        time.sleep(4)
        os.killpg(command.pid, signal.SIGCONT)
    assert command.returncode == 0
    check_recovery(rows(Path("out.csv").read_text()), 40008, 7)


def test_a_stall_of_decoding_loses_nothing() -> None:
    with start_stream(f"{GROUPS},sm__inst_executed", 20000) as command:
        time.sleep(2)
        # Each stall leaves several images' worth of samples in the hardware's buffer.
        while command.poll() is None:
            os.killpg(command.pid, signal.SIGSTOP)
            time.sleep(0.15)
            os.killpg(command.pid, signal.SIGCONT)
            time.sleep(0.6)
    table = rows(Path("out.csv").read_text())
    assert (command.returncode, len(table), {row["status"] for row in table}) == (0, 2 * 20008, {"exact"})
    assert len(set(values(table))) == 2 and "7128" in values(table)


def test_the_sampler_is_restarted_after_cupti_fails() -> None:
    for last in [60, 61]:
        variables: dict[str, Word] = {
            "CLPMU_CUPTI": BUILD / "simulated/nvidia/libfailing_cupti.so",
            "LD_LIBRARY_PATH": f"{real_cupti()}:{os.environ.get('LD_LIBRARY_PATH', '')}",
            "FAIL_FROM": 60,
            "FAIL_UNTIL": last,
        }
        words: list[Word] = ["-e", GROUPS, "--per-launch", "--", PROGRAM, "stream", 20000, 7, 60000]
        table = stat(*words, runtime="nvidia", env=variables)
        check_recovery(table, 20008, 7)
        reasons = {row["reason"] for row in table if row["status"] == "lost"}
        assert reasons and all("CUPTI error 999" in reason for reason in reasons)


def test_our_gates_add_no_wait() -> None:
    cases = [
        ("refused_behind_a_user_event", 2),
        ("callback_takes_a_lock", 6),
        ("blocking_read_in_another_thread", 2),
        ("deferred_commands", 3),
    ]
    for (case, launches), counter in product(cases, [GROUPS, TRIGGERED]):
        table = stat("-e", counter, "--per-launch", "--", BIN / "waits", case, runtime="nvidia")
        assert [(row["value"], row["status"]) for row in table] == launches * [("1", "exact")], case


def test_triggered_launches_from_sixteen_threads() -> None:
    table, _ = counted("-e", TRIGGERED, "--", HOSTS, "launches_from_16_threads")
    assert [(row["value"], row["status"]) for row in table] == 2 * 1601 * [("1", "exact")]


def test_objects_are_freed_with_no_further_call() -> None:
    table = stat(
        "-e", "gr__ctas_launched.sum", "--", BIN / "waits", "releases_everything_early", runtime="nvidia"
    )
    assert [row["value"] for row in table] == ["256"]
