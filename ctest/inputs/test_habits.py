"""What users of Nsight Compute, rocprof, perf and LIKWID type. ctest/nvidia/test_nsight_names.py has NVIDIA's
own metrics."""

from pathlib import Path

from alternating import PROGRAM, counted, refusal, turns_in
from tool import COMMAND, LIBRARY, Word, rows, run, stat

FAULTS: list[Word] = ["-e", "page-faults"]


def counters(*options: Word) -> set[str]:
    table = stat(*options, "-c", 1, "--", *PROGRAM)
    assert all(row["value"] for row in table), table
    return {row["counter"] for row in table}


def test_metrics_takes_counters_as_well_as_files() -> None:
    assert counted("--metrics", "page-faults,task-clock") == (19, [1, 2, 3, 4, 5, 6])
    Path("mine").write_text("[kib]\nformula = page-faults * 4")
    Path("task-clock").mkdir()
    assert counters("--metrics", "kib", "--metrics", "mine") == {"kib", "page-faults"}
    assert counters("--metrics", "task-clock", "-e", "major-faults") == {"task-clock", "major-faults"}
    found = counters("--metrics", "regex:^m.{4,4}-faults,task-clock")
    assert found == {"major-faults", "minor-faults", "task-clock"}


def test_a_word_that_is_neither_a_file_nor_counters_is_refused_as_both() -> None:
    for word, causes in {
        "mien.ini": ["metric file", "mien.ini: cannot be read"],
        "./mien": ["metric file", "mien: cannot be read"],
        "groups/MEM": ["--metrics groups/MEM: no such file"],
        "page-fualts": ["no such file", "did you mean page-faults"],
        "cs,page-fualts": ["did you mean page-faults"],
        "regex:^zzz": ["finds no counter"],
        "group:memory__chart": ["group: is not supported", "sets memory"],
        "breakdown:sm__throughput.avg": ["count sm__throughput.avg itself"],
    }.items():
        said = refusal("stat", "--metrics", word)
        assert all(cause in said for cause in causes), said


def test_a_regular_expression_chooses_kernels_in_every_verb() -> None:
    assert counted(*FAULTS, "-k", "regex:o{1,2}u") == (1, [1, 3, 5])
    assert counted(*FAULTS, "--kernel-name", "regex:^o", "--kernel", "regex:x|se$") == (18, [2, 4, 6])
    preloaded: dict[str, Word] = {"LD_PRELOAD": LIBRARY, "CLPMU_EVENTS": "cs", "CLPMU_FORMAT": "csv"}
    table = rows(run(*PROGRAM, env={**preloaded, "CLPMU_KERNELS": "regex:ouc"}).stderr)
    assert [(row["kernel"], row["launches"]) for row in table] == [("touch", "4")]

    run(COMMAND, "record", "-o", "run", *FAULTS, "--", *PROGRAM)
    chosen = ["-k", "regex:ouc"]
    assert turns_in(rows(run(COMMAND, "report", "--csv", "--per-launch", *chosen, "run").stdout)) == [1, 3, 5]
    compared = rows(run(COMMAND, "diff", "--csv", *chosen, "run", "run").stdout)
    assert {row["kernel"] for row in compared} == {"touch"}
    assert "kernel void" in run(COMMAND, "source", *chosen, "run").stdout

    assert "'(' is no regular expression" in refusal("stat", "-k", "regex:(")
    assert "no expression after it" in run(COMMAND, "report", "-k", "regex:", "run", status=2).stderr
    bad = run(*PROGRAM, env={**preloaded, "CLPMU_KERNELS": "regex:*"})
    assert bad.stdout == "done\n" and "CLPMU_KERNELS: '*' is no regular expression" in bad.stderr


def test_skip_and_count_go_by_the_matching_launches_of_the_whole_process() -> None:
    assert counted(*FAULTS, "--launch-skip", 20, "--launch-count", 3, refused=1) == (0, [2, 3, 4])
    assert counted(*FAULTS, "-k", "touch", "-s", 2, refused=1) == (0, [3, 5])
    assert counted(*FAULTS, "--launches", "19-", "-c", 2) == (0, [2, 4])
    assert counted(*FAULTS, env={"CLPMU_LAUNCH_SKIP": 18, "CLPMU_LAUNCH_COUNT": 2}) == (1, [1])
    assert "give 1 or more" in refusal("stat", "-c", 0)


def test_list_takes_several_patterns_or_an_expression() -> None:
    def listed(pattern: str) -> list[str]:
        return sorted(row["counter"] for row in rows(run(COMMAND, "list", "--csv", pattern).stdout))

    both = ["major-faults", "minor-faults"]
    assert listed("minor-faults,major-f*s,minor-faults") == listed("regex:^m.{4,4}-faults$") == both
    assert "--chip GH100" in run(COMMAND, "list", "dram__bytes_read.sum.per_second").stderr


def test_another_tools_option_gets_our_way() -> None:
    for words, advice in {
        "stat --set full": "clpmu explain",
        "stat --section=Occupancy": "clpmu explain",
        "--query-metrics": "clpmu list",
        "list --query-metrics-mode all": "clpmu list",
        "stat --kernel-id ::a:2": "--launches",
        "stat --kernel-name-base demangled": "leave it out",
        "stat --launch-skip-before-match 2": "`--launch-skip N`",
        "stat --replay-mode kernel": "--repeat-launches",
        "stat --target-processes all": "always counted",
        "stat --nvtx": "clpmu_range_push",
        "stat --pmc SQ_WAVES GRBM_COUNT": "`-e A,B`",
        "stat --kernel-include-regex a": "--kernel regex:",
        "stat --hip-trace": "--by activity",
        "stat --kernel-trace": "-e time",
        "stat -x,": "--format csv",
        "stat -I 100": "--interval",
        "stat -r 5": "several times",
        "stat -C 0-3": "taskset",
        "stat -g MEM": "--metrics",
        "report -i perf.data": "clpmu report DIR",
        "--metrics cs": "start with a verb",
        "-i input.txt": "start with a verb",
        "./app": "start with a verb",
    }.items():
        said = refusal(*words.split())
        assert advice in said and said.count("tip:") == 1, said
    assert "'--launches'" in refusal("stat", "--lanches", "1")
