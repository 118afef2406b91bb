"""Programs that the `oclgrind` command starts."""

import shlex
from pathlib import Path

from alternating import PROGRAM, turns_in
from tool import COMMAND, LIBRARY, Word, need, rows, run

# Oclgrind interprets each launch on new threads, which fault in their stacks and heaps.
TOLERANCE = 100
STAT: list[Word] = [COMMAND, "stat", "--per-launch", "-e", "page-faults", "-o", "out.csv", "--"]


def test_its_kernels_are_counted_in_either_order() -> None:
    oclgrind: list[Word] = [need("oclgrind"), "--num-threads", 1, "--inst-counts"]
    bare = run(*oclgrind, *PROGRAM)
    assert bare.stdout.count("Instructions executed") == 25
    for words in [*STAT, *oclgrind], [*oclgrind, *STAT]:
        finished = run(*words, *PROGRAM)
        assert (finished.stdout, finished.stderr) == (bare.stdout, "")
        table = rows(Path("out.csv").read_text())
        assert {row["device"] for row in table} == {"Oclgrind Simulator"} and len(table) == 25
        assert turns_in(table, TOLERANCE) == [1, 2, 3, 4, 5, 6]


def test_the_program_keeps_its_arguments_signals_and_status() -> None:
    script = 'echo "$0" "$1" "$LD_PRELOAD"; grep SigIgn /proc/self/status; exit 3'
    program = [need("oclgrind"), "sh", "-c", script, "--", "--help"]
    bare = run(*program, status=3).stdout
    assert run(*STAT, *program, status=3).stdout == bare.replace("--help ", f"--help {LIBRARY.resolve()}:")
    assert "cannot run 'absent'" in run(*STAT, "oclgrind", "absent", status=127).stderr
    assert "Usage: oclgrind" in run(*STAT, "oclgrind", "--help").stdout


def test_inside_a_script_a_warning_says_what_to_do() -> None:
    finished = run(*STAT, "sh", "-c", shlex.join(map(str, [need("oclgrind"), *PROGRAM])))
    assert finished.stdout == "done\n" and finished.stderr.count("\n") == 1
    assert "`clpmu stat -- oclgrind ./app`" in finished.stderr
