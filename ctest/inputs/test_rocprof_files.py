"""`-i` with rocprof's input files, on PoCL. ctest/hsa/test_rocprof_on_amd.py has AMD's own counters."""

import codecs
import json
from pathlib import Path

from alternating import PROGRAM, counted, refusal, turns_in
from tool import COMMAND, rows, run, stat

TEXT = """\
# The first group
pmc : page-faults  task-clock
pmc: major-faults   # and the second

range: 20 : 24
kernel: ois, absent
"""
YAML = """\
jobs:
  - pmc: [page-faults, task-clock]
    kernel_include_regex: "o"
    kernel_exclude_regex: ^t
    kernel_iteration_range:
      - "[19-20]"
"""
JOB = {"pmc": ["page-faults"], "kernel_include_regex": "is", "kernel_iteration_range": "[19, [20-20]]"}
JSON = json.dumps({"jobs": [JOB, {**JOB, "pmc": ["task-clock"]}]}, indent=2)


def file(text: str, name: str = "input.txt") -> str:
    Path(name).write_text(text)
    return name


def test_a_range_counts_every_launch_of_the_process_from_zero() -> None:
    for lines, expected in {
        "range: 19": (0, [1]),
        "range: 18 : 21": (1, [1, 2]),
        "range: 23:": (0, [5, 6]),
        "range: 20:24\nkernel: ouc": (0, [3, 5]),
    }.items():
        assert counted("-i", file(f"pmc: page-faults\n{lines}"), refused=1) == expected, lines


def test_each_syntax_means_the_same_however_it_was_saved() -> None:
    for name, text in {"a.txt": TEXT, "a.YML": YAML, "a.json": JSON}.items():
        windows = text.replace("\n", "\r\n").rstrip()
        for saved in text.encode(), codecs.BOM_UTF8 + windows.encode(), windows.encode("utf-16"):
            Path(name).write_bytes(saved)
            table = stat("--per-launch", "-i", name, "--", *PROGRAM, 1)
            assert turns_in(table) == [2, 4], saved
            assert [int(row["value"]) > 0 for row in table if row["counter"] == "task-clock"] == [True] * 2


def test_options_add_counters_and_narrow_the_launches() -> None:
    late = file("pmc: task-clock\nrange: 20:")
    assert counted("-i", late, "-e", "page-faults", "--kernel", "noise") == (0, [2, 4, 6])
    assert counted("-i", late, "-e", "page-faults", "--launches", "3,20") == (0, [3, 4])
    assert counted("-i", late, "-e", "page-faults", "--launch-skip", 1, "--launch-count", 2) == (0, [3, 4])
    assert counted("-i", file("range: 24"), env={"CLPMU_EVENTS": "page-faults"}) == (0, [6])


def test_a_pmc_line_takes_what_e_takes() -> None:
    lines = "pmc: {task-clock, page-faults}\npmc: major-faults/name=major/\nrange: 24"
    table = stat("--per-launch", "-i", file(lines), "--", *PROGRAM)
    assert turns_in(table) == [6]
    assert {row["counter"] for row in table if row["value"]} == {"task-clock", "page-faults", "major"}


def test_record_and_explain_take_the_file_too() -> None:
    for folder, options in {"plain": [], "explained": ["--explain"]}.items():
        run(COMMAND, "record", "-o", folder, *options, "-i", file(TEXT), "--", *PROGRAM)
        assert turns_in(rows(run(COMMAND, "report", "--per-launch", "--csv", folder).stdout)) == [2, 4]
    run(COMMAND, "explain", "-o", "why.csv", "-i", file(TEXT), "--", *PROGRAM)
    assert {row["kernel"] for row in rows(Path("why.csv").read_text())} == {"noise"}


def test_jobs_that_choose_different_launches_are_run_one_by_one() -> None:
    jobs = file(YAML + "  - {pmc: [page-faults], kernel_iteration_range: [2, 21]}", "jobs.yaml")
    assert (
        "jobs 1 and 2 choose different launches" in (said := refusal("stat", "-i", jobs)) and "--job" in said
    )
    assert counted("-i", jobs, "--job", 1) == (0, [2, 4])
    assert counted("-i", jobs, "--job", 2) == (1, [1, 6])
    assert "it has 2 jobs" in refusal("stat", "-i", jobs, "--job", 3)


def test_what_has_no_effect_is_named() -> None:
    def said(name: str) -> str:
        return run(COMMAND, "stat", "-o", "out.csv", "-i", name, "--", *PROGRAM).stderr

    assert said(file(YAML + "    kernel_trace: true\n    hip_trace: false", "a.yaml")) == ""
    warning = said(file(YAML + "    hip_trace: true\n    output_format: [csv]", "a.yaml"))
    assert "a.yaml: not used: hip_trace (" in warning and "output_format (use --format)" in warning
    assert "gpu: line only chooses among AMD GPUs" in said(file(TEXT + "gpu: 0"))
    assert "nothing matched" in (none := said(file(TEXT + "range: 25:"))) and " -i " in none


def test_a_bad_file_is_refused_with_its_cause() -> None:
    for name, text, cause in [
        ("a.txt", "pmc: page-fualts", "did you mean page-faults"),
        ("a.txt", "pmc: cs\n  page-faults", "line 2: it has no key"),
        ("a.txt", "pmc: cs\natt: TARGET_CU=1", "line 2: the key 'att' is not supported"),
        ("a.txt", "pmc: cs\ngpu: all", "line 2: 'all' is no GPU's number"),
        ("a.txt", "# nothing\n", "names no counter"),
        ("a.txt", "pmc: cs\nkernel:" + " a.b" * 20_000, "limit of 64 KiB"),
        ("a.txt", "#" * (1 << 21), "limit of 1 MiB"),
        ("a.txt", "pmc: c\0s", "not valid UTF-8 text"),
        ("a.txt", "SHORT Faults\n\nEVENTSET\nPMC0 cs\n\nMETRICS\nA PMC0\n", "LIKWID group"),
        ("a.ini", "[mine]\ncounters = cs", "give it to --metrics"),
        ("a.xml", '<metric name="SQ_WAVES"></metric>', "XML is not supported"),
        ("a.cfg", YAML, "end its name in .yaml or .json"),
        ("a.yaml", "jobs:\n  - pmc: [cs\n  - a", "line "),
        ("a.yaml", YAML + "    pmc: [cs]", "key `pmc` is not allowed here at line 7"),
        ("a.yaml", YAML + "    kernel_names: [a]", "job 1: the key 'kernel_names' is not supported"),
        ("a.yaml", YAML + '    "\\e[2J": 1', r"'\u{1b}[2J'"),
        ("a.yaml", YAML.replace("^t", "'*t*'"), "write .* for any text"),
        ("a.json", JSON[:-1] + ",}", "line "),
    ]:
        said = refusal("stat", "-i", file(text, name))
        assert said.startswith(f"clpmu: input file {name}: ") and cause in said, said
        assert said.count("\n") == 1, said
    assert "absent.txt: cannot be read" in refusal("record", "-o", "run", "-i", "absent.txt")
    assert not Path("run").exists()
