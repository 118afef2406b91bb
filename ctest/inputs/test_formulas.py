"""Formulas that use other metrics."""

from pathlib import Path

import pytest
from tool import COMMAND, LAUNCHES, Row, only, rows, run, stat


def write(name: str, *metrics: tuple[str, str]) -> str:
    Path(name).write_text("".join(f"[{metric}]\nformula = {formula}\n" for metric, formula in metrics))
    return name


def second_touch(table: list[Row]) -> list[Row]:
    return [row for row in table if (row["kernel"], row["launch"]) == ("touch", "2")]


def counted(events: str, *files: str) -> list[Row]:
    options = [word for file in files for word in ("--metrics", file)]
    return second_touch(stat(*options, "-e", events, "--per-launch", "--", LAUNCHES, "pages"))


def value(table: list[Row], name: str) -> float:
    return float(only(table, counter=name, status="exact")["value"])


def refusal(events: str, file: str) -> str:
    finished = run(COMMAND, "stat", "--metrics", file, "-e", events, "--", "touch", "started", status=2)
    assert not Path("started").exists()
    return " ".join(finished.stderr.split())


def test_uses_earlier_later_built_in_and_other_files_metrics() -> None:
    first = write(
        "first.ini",
        ("kib", "4 * page-faults"),
        ("all", "max(KiB, 1) - later + elsewhere"),
        ("later", "kib / 4 + 1"),
    )
    second = write("second.ini", ("elsewhere", "min(page_fault_rate * duration_time, kib)"))
    table = counted("all", first, second)
    assert [row["counter"] for row in table] == ["page-faults", "all"]
    pages = value(table, "page-faults")
    assert abs(pages - 256) <= 4 and value(table, "all") == pytest.approx(4 * pages - 1)


def test_a_used_metric_takes_the_formula_that_works_here() -> None:
    ways = [
        ("work", "sm__inst_executed.sum"),
        ("work", "dummy"),
        ("work", "10 * page-faults"),
        ("work", "task-clock"),
    ]
    table = counted(
        "twice,nowhere",
        write("mine.ini", ("twice", "2 * work"), ("nowhere", "1 + gpu"), ("gpu", "SQ_WAVES"), *ways),
    )
    assert value(table, "twice") == 20 * value(table, "page-faults")
    assert "SQ_WAVES" in only(table, counter="nowhere", status="unavailable")["reason"]


def test_a_counter_wins_over_a_metric_of_its_name() -> None:
    """As in the first release, whose formulas knew no metrics."""
    file = write(
        "old.ini",
        ("faults", "faults / 2"),
        ("task-clock", "minor-faults * 3"),
        ("minor-faults", "SQ_WAVES"),
        ("twice", "faults * 2"),
        ("SQ_WAVES", "SQ_WAVES"),
        ("SQ_WAVES", "faults + 1"),
        ("unused", "1 + never"),
        ("never", "unused"),
    )
    table = counted("faults,twice,task-clock,SQ_WAVES", file)
    pages = value(table, "page-faults")
    assert [value(table, name) for name in ("faults", "twice", "SQ_WAVES")] == [
        pages / 2,
        pages * 2,
        pages + 1,
    ]
    assert value(table, "task-clock") == 3 * value(table, "minor-faults") >= 768


def test_a_cycle_is_refused_and_shown() -> None:
    file = write(
        "mine.ini",
        ("top", "a + 1"),
        ("a", "faults + b"),
        ("b", "2 * C"),
        ("c", "min(a, 1)"),
        ("me", "me / 2"),
    )
    assert "a -> b -> c -> a" in refusal("top", file)
    assert "c -> a -> b -> c" in refusal("faults,c", file)
    assert "me -> me" in refusal("me", file)
    assert "cpus-used -> cpus-used" in refusal(
        "cpus-used", write("own.ini", ("cpus-used", "100 * cpus-used"))
    )
    listed = rows(run(COMMAND, "list", "--format", "csv", "top", env={"CLPMU_METRICS": file}).stdout)
    assert "a -> b -> c -> a" in next(row for row in listed if row["counter"] == "top")["reason"]


def test_the_limits_hold_once_metrics_are_written_out() -> None:
    def chain(length: int, formula: str) -> str:
        links = [(f"m{link}", formula.replace("@", f"m{link + 1}")) for link in range(length)]
        return write("chain.ini", *links, (f"m{length}", "faults"))

    assert "1024" in refusal("m0", chain(60, "@ + @"))
    assert "1024" in refusal("m0", chain(3, " + ".join(["@"] * 200)))
    assert "32 deep" in refusal("m0", chain(40, "1 - @"))
    assert "more than 64 other metrics" in refusal("m0", chain(5000, "@"))
    table = counted("m0", chain(64, "@ + 1"))
    assert value(table, "m0") == value(table, "page-faults") + 64
    table = counted("m0", chain(6, "@ + @"))
    assert value(table, "m0") == value(table, "page-faults") * 64


def test_a_recording_needs_no_file() -> None:
    file = write("mine.ini", ("kib", "4 * faults"), ("mib", "kib / 1024"))
    run(COMMAND, "record", "-o", "run", "--metrics", file, "-e", "mib", "--", LAUNCHES, "pages")
    Path(file).unlink()
    table = rows(run(COMMAND, "report", "--format", "csv", "run").stdout)
    total = [row for row in table if row["kernel"] == "touch"]
    assert (
        float(only(total, counter="mib")["value"])
        == int(only(total, counter="page-faults")["value"]) / 256
        >= 2
    )


def test_braces_in_a_formula_hold_one_name() -> None:
    Path("mine.ini").write_text(
        "[list]\nformula = {faults,cs}\n[group]\nformula = {{faults,cs}}\n[of-set]\nformula = memory\n"
        "[pinned]\nformula = {faults//D} - {software/config=2/} + 7\n"
    )
    table = counted("list,group,of-set,pinned", "mine.ini")
    for name, reason in [
        ("list", "one counter is wanted"),
        ("group", "braces make a group"),
        ("of-set", "is a set"),
    ]:
        assert reason in only(table, counter=name, status="unavailable")["reason"]
    assert abs(value(table, "pinned") - 7) <= 2


def test_a_sign_can_use_a_metric_that_uses_others() -> None:
    Path("mine.ini").write_text(
        "[kib]\nformula = 4 * pf\n[mib]\nformula = kib / 1024\n[sign: touched]\nformula = mib\n"
        "[finding: touches]\nwhen = touched > 0.9 and pf > 1\ncause = It touches pages.\n"
    )
    words = ["--metrics", "mine.ini", "-e", "faults/name=pf/", "-o", "out.csv"]
    run(COMMAND, "explain", *words, "--", LAUNCHES, "touch")
    only(rows(Path("out.csv").read_text()), kernel="touch", finding="touches")
