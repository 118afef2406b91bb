"""The user's own rules, and where their findings go."""

import json
from pathlib import Path

from browser import browser
from recording import Recording
from tool import BIN, COMMAND, Word, only, rows, run
from workload import MS, Workload, around

PROGRAM: list[Word] = ["--", BIN / "two_kernels", 1]
HOSTILE = "=<img src=x>\x1b[2J"
RULES = f"""
[sign: twice]
formula = 2 * kernel.items / kernel.group-size
[sign: twice]
formula = 1

[sign: missing]
formula = no-such-counter

[finding: never]
when = missing < 1
cause = A value that is missing was taken for 0.

[finding: mine]
when = twice >= 4096 and twice <= 4096
    and task-clock > 0
gain = min(40, twice)
cause = {HOSTILE}
evidence = {{twice}} and {{missing}}
advice = Rest.
hides = hidden

[finding: hidden]
when = twice > 0
cause = A symptom.

[finding: second]
when = twice > 0
cause = Another cause.
"""


def test_own_rules_come_first_and_hide_their_symptoms() -> None:
    Path("rules.ini").write_text(RULES)
    run(COMMAND, "explain", "--metrics", "rules.ini", "--kernel", "copy", "-o", "out.json", *PROGRAM)
    first, second, *others = json.loads(Path("out.json").read_text())
    assert (first["kernel"], first["finding"], first["rank"], first["gain_percent"]) == (
        "copy",
        "mine",
        1,
        40,
    )
    assert (first["cause"], first["evidence"], first["advice"]) == (
        HOSTILE,
        "4,096 and (not counted)",
        "Rest.",
    )
    assert (second["finding"], second["gain_percent"], second["launches"]) == ("second", None, 10)
    assert not {row["finding"] for row in others} & {"never", "hidden", "undecided"}


def test_a_recording_keeps_its_findings_for_every_format() -> None:
    Path("rules.ini").write_text(RULES)
    run(COMMAND, "record", "--explain", "--metrics", "rules.ini", "-o", "run", *PROGRAM)
    Path("rules.ini").unlink()
    shown = HOSTILE.replace("\x1b", r"\u{1b}")
    table = rows(run(COMMAND, "report", "--by", "finding", "--format", "csv", "run").stdout)
    assert only(table, kernel="copy", finding="mine")["cause"] == f"'{shown}"
    assert f"{shown} [mine]" in run(COMMAND, "report", "--by", "finding", "run").stdout
    run(COMMAND, "report", "-o", "out.html", "run")
    with browser() as page:
        page.open("out.html")
        assert page.texts("#findings p b")[0] == shown and page.value("document.images.length") == 0
        assert "two_kernels" in page.texts("h1")[0] and "record" not in page.texts("h1")[0]
    # The file of findings is no process of the program.
    assert (
        len(
            {
                row["pid"]
                for row in rows(run(COMMAND, "report", "--by", "rank", "--format", "csv", "run").stdout)
            }
        )
        == 1
    )
    assert "processes" not in run(COMMAND, "report", "run").stdout
    trace = json.loads(run(COMMAND, "report", "--format", "trace", "run").stdout)
    assert len({event["pid"] for event in trace["traceEvents"]}) == 1


def test_a_plain_recording_says_how_to_get_findings() -> None:
    run(COMMAND, "record", "-o", "run", *PROGRAM)
    assert "record --explain" in run(COMMAND, "report", "--by", "finding", "run").stdout


def test_it_exits_as_the_program_did_and_reports_to_stderr() -> None:
    finished = run(COMMAND, "explain", "--", "sh", "-c", f"'{BIN}/two_kernels' 1; exit 7", status=7)
    assert finished.stdout == "result: 0.5\n" and "Cause:" in finished.stderr


def test_a_mistake_in_a_rule_is_named_before_the_program_starts() -> None:
    for text, cause in [
        ("[finding: a]\nwhen = task-clock = 1\ncause = b", "line 2: 'task-clock = 1': compare two formulas"),
        ("[finding a]\nwhen = task-clock > 1\ncause = b", "[finding: NAME]"),
        ("[sign: a]\nformula = 1 + a", "uses itself"),
    ]:
        Path("rules.ini").write_text(text)
        finished = run(COMMAND, "explain", "--metrics", "rules.ini", *PROGRAM, status=2)
        assert cause in finished.stderr and not finished.stdout


def test_a_replay_is_refused() -> None:
    assert "leave out --replay" in run(COMMAND, "explain", "--replay", *PROGRAM, status=2).stderr


def test_a_name_that_no_device_has_is_told() -> None:
    Path("rules.ini").write_text("[finding: mine]\nwhen = page-fualts > 1\ncause = b")
    finished = run(COMMAND, "explain", "--metrics", "rules.ini", *PROGRAM)
    assert "rule mine" in finished.stderr and "page-fualts" in finished.stderr
    assert "rule " not in run(COMMAND, "explain", "-o", "out.csv", *PROGRAM).stderr


def test_a_launch_with_no_time_is_never_taken_for_0() -> None:
    recording = Recording().launch(kernel="timed").launch(kernel="partly")
    recording.launch(kernel="partly", is_timed=False).launch(kernel="never", is_timed=False).save(
        "made.clpmu"
    )
    Path("rules.ini").write_text(
        "[finding: mine]\nwhen = events > 0\ncause = a\nevidence = {kernel.total-ns}, {kernel.mean-ns}"
    )
    run(
        COMMAND, "record", "--explain", "--metrics", "rules.ini", "-o", "run", "--", "cp", "made.clpmu", "run"
    )
    table = rows(run(COMMAND, "report", "--by", "finding", "--format", "csv", "run").stdout)
    assert {
        row["kernel"]: (row["finding"], row["time_ns"], row["percent"], row["evidence"]) for row in table
    } == {
        "timed": ("mine", "1000", "50", "1.00 µs, 1.00 µs"),
        "partly": ("mine", "", "", "(not counted), 1.00 µs"),
        "never": ("unmeasured", "", "", ""),
    }
    text = run(COMMAND, "report", "--by", "variant-finding", "run").stdout
    assert "partly: at least 50.0%" in text and "2 launches of 1.00 µs (1 with no time)" in text
    assert "never: an unknown share" in text and "1 launch with no time" in text


def test_a_slow_first_launch_leaves_a_kernels_share_known() -> None:
    Workload().kernel("warm", [90 * MS, *around(MS)]).kernel("other", around(MS, 21)).save("made")
    run(COMMAND, "record", "--explain", "-o", "run", "--", "cp", "made/0.clpmu", "run")
    table = rows(run(COMMAND, "report", "--by", "finding", "--format", "csv", "run").stdout)
    assert [round(float(row["kernel_percent"])) for row in table] == [50, 50]
