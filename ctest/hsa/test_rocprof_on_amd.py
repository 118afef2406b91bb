"""`-i` with rocprof's input files, on the simulated GPU."""

from pathlib import Path

from amd import FIRST, PROGRAM, SECOND, on_rocm, simulated, values
from tool import BIN, COMMAND, Row, Word, rows, run, stat

ADD_4, ADD_8 = "lab::add<float, 4>(float*)", "lab::add<float, 8>(float*)"


def waves(table: list[Row]) -> dict[str, list[int]]:
    return {row["kernel"]: values(table, row["kernel"], "SQ_WAVES") for row in table}


def under_hip(*options: Word, case: str = "two_streams") -> dict[str, list[int]]:
    program: list[Word] = [BIN / "hip_program", case]
    return waves(stat("--per-launch", *options, "--", *program, runtime="none", env=on_rocm()))


def with_job(settings: str, case: str = "two_streams") -> dict[str, list[int]]:
    Path("input.yaml").write_text(f"jobs: [{{pmc: [SQ_WAVES], {settings}}}]")
    return under_hip("-i", "input.yaml", case=case)


def test_pmc_lines_take_as_many_runs_as_the_hardware_needs() -> None:
    def replay(text: str, *options: Word, status: int = 0) -> tuple[int, list[Row], str]:
        Path("input.txt").write_text(text)
        words: list[Word] = ["stat", "--per-launch", "--csv", "-o", "-", "-i", "input.txt", *options, "--"]
        finished = run(COMMAND, *words, PROGRAM, "one_queue", runtime="none", env=simulated(), status=status)
        return finished.stdout.count("done\n"), rows(finished.stdout.replace("done\n", "")), finished.stderr

    runs, table, _ = replay("pmc: SQ_WAVES\npmc: TCC_HIT")
    assert runs == 1 and waves(table) == {FIRST: [10, 20, 30], SECOND: [7]}
    assert values(table, SECOND, "TCC_HIT") == [7 * 18 * 528]

    eight = " ".join(f"SQ:{event}" for event in range(10, 18))
    runs, table, said = replay(f"pmc: {eight}\npmc: SQ_WAVES\nrange: 1:3")
    assert (runs, said) == (2, "") and waves(table) == {FIRST: [20, 30]}
    per_wave = values(replay("pmc: SQ:17")[1], SECOND, "SQ:17")[0] // 7
    assert per_wave > 1 and values(table, FIRST, "SQ:17") == [20 * per_wave, 30 * per_wave]

    runs, _, said = replay(f"pmc: {eight} SQ_WAVES", status=2)
    assert runs == 0 and "need 2 passes" in said and "--replay" in said
    assert replay(f"pmc: {eight} SQ_WAVES", "--replay")[0] == 2


def test_a_gpu_that_the_file_leaves_out_is_named() -> None:
    for numbers, expected in {"0 1": {FIRST: [10, 20, 30], SECOND: [7]}, "1": {}}.items():
        Path("input.txt").write_text(f"pmc: SQ_WAVES\ngpu: {numbers}")
        words: list[Word] = ["stat", "--per-launch", "-o", "out.csv", "-i", "input.txt", "--"]
        said = run(COMMAND, *words, PROGRAM, "one_queue", runtime="none", env=simulated()).stderr
        assert waves(rows(Path("out.csv").read_text())) == expected
        assert ("(HSA GPU 0): the input file's gpu: line leaves it out" in said) == (not expected)


def test_a_range_counts_the_runtimes_own_kernels_and_a_skip_does_not() -> None:
    # Each of three rounds dispatches `first`, a fill and `add`.
    Path("input.txt").write_text("pmc: SQ_WAVES\nrange: 3:7")
    assert under_hip("-i", "input.txt") == {"first": [20, 30], ADD_4: [7]}
    assert under_hip("-e", "SQ_WAVES", "-s", 3, "-c", 4) == {"first": [30], ADD_4: [7, 7], ADD_8: [7]}


def test_each_tools_expression_searches_its_own_form_of_a_cpp_name() -> None:
    assert with_job("kernel_include_regex: '^void lab', kernel_exclude_regex: '4>'") == {ADD_8: [7]}
    truncated = "kernel_include_regex: '^add$|float', truncate_kernels: true, kernel_iteration_range: '[2-3]'"
    assert with_job(truncated) == {ADD_4: [7, 7]}
    assert with_job("kernel_include_regex: Li8E, mangled_kernels: true") == {ADD_8: [7]}
    assert under_hip("-e", "SQ_WAVES", "-k", "regex:^f|float") == {"first": [10, 20, 30]}


def test_iterations_are_counted_for_each_build() -> None:
    assert with_job("kernel_iteration_range: '[1]'", "two_builds") == {"first": [10, 10]}
