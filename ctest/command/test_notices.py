"""What the command says beside its report."""

import json

from recording import ABRUPT_END, Recording
from tool import COMMAND, LAUNCHES, Word, rows, run

# A program that leaves the files of the folder `made` as its recording.
COPIES: list[Word] = ["--", "sh", "-c", 'cp made/* "$CLPMU_OUTPUT"']


def said() -> list[str]:
    """What stat, record and report say of `made`."""
    verbs: list[list[Word]] = [
        ["stat", "-o", "out.csv", *COPIES],
        ["record", "-o", "run", *COPIES],
        ["report", "made"],
        ["report", "--per-launch", "made"],
    ]
    return [run(COMMAND, *words).stderr for words in verbs]


def test_filters_that_match_nothing_say_what_ran() -> None:
    Recording().filtered("a", 1).filtered("b", 1).filtered("a", 5).save("made/1.clpmu")
    Recording().filtered("a", 1).save("made/2.clpmu", ending=ABRUPT_END)
    for text in said():
        assert text.startswith("clpmu: nothing matched") and text.count("\n") == 1
        assert text.endswith("ran a (at least 6 launches), b (1 launch)\n")


def test_a_launch_that_never_finished_did_match() -> None:
    Recording().filtered("a", 1).save("made/1.clpmu", unfinished=1)
    assert not any("nothing matched" in text or "launched no" in text for text in said())


def test_each_warning_comes_once() -> None:
    for name in "12":
        Recording().launch().filtered("a", 1).launch().warning("a\x1b is lost").save(f"made/{name}.clpmu")
    assert set(said()) == {"clpmu: warning: a\\u{1b} is lost\n"}


def test_a_file_with_no_event_means_that_no_kernel_was_seen() -> None:
    Recording().save("made/1.clpmu")
    assert all("launched no kernel" in text for text in said())


def test_a_cleaned_environment_is_named_as_a_cause() -> None:
    for verb in [["stat"], ["record", "-o", "run"]]:
        assert "`env -i`" in run(COMMAND, *verb, "--", "env", "-i", LAUNCHES, "touch", status=None).stderr


def test_csv_and_json_on_stderr_stay_parseable() -> None:
    Recording().filtered("a", 1).warning("it is lost").save("made/1.clpmu")
    for place in [[], ["-o", "/dev/stderr"]]:
        assert json.loads(run(COMMAND, "stat", "--format", "json", *place, *COPIES).stderr) == []
        text = run(COMMAND, "stat", "--format", "csv", *place, *COPIES).stderr
        assert text.startswith("kernel,") and rows(text) == []
    assert "it is lost" in run(COMMAND, "stat", "--format", "csv", *COPIES, env={"CLPMU_LOG": "warn"}).stderr
