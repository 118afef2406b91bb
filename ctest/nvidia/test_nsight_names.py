"""Nsight Compute's metric names and options, with the real CUPTI's host half and on the stand-in GPU."""

from stand_in_gpu import GROUPS, real_cupti, stand_in
from tool import BIN, COMMAND, Word, only, rows, run, stat

RATE = "dram__bytes_read.sum.per_second"


def test_list_takes_full_names() -> None:
    names = [
        RATE,
        "sm__warps_active.avg.pct_of_peak_sustained_active",
        "gpu__time_duration.sum",
        "lts__t_sectors.avg",
    ]
    for options, variables in (["--chip", "GH100"], {"LD_LIBRARY_PATH": real_cupti()}), ([], stand_in()):
        finished = run(COMMAND, "list", "--csv", *options, ",".join(names), env=variables)
        table = rows(finished.stdout)
        assert [only(table, counter=name)["available"] for name in names] == ["true"] * 4
        assert only(table, counter=RATE)["unit"] == "bytes/s" and finished.stderr == ""
        assert f"did you mean {RATE}" in run(COMMAND, "list", *options, RATE[:-2], env=variables).stderr


def test_a_command_line_of_nsight_compute_counts() -> None:
    program: list[Word] = [BIN / "gpu_launches", "stream", 4, 5]
    for metrics in GROUPS, r"regex:^gr__ctas_launched\.sum$":
        options: list[Word] = ["--metrics", metrics, "-k", "regex:rith", "-s", 9, "-c", 2, "--per-launch"]
        table = stat(*options, *program, env=stand_in())
        assert [(row["launch"], row["counter"], row["value"]) for row in table] == [
            (launch, GROUPS, "5") for launch in ("10", "11")
        ]


def test_a_gpu_that_lists_nothing_does_not_make_a_misspelt_file_a_counter() -> None:
    variables = {**stand_in(), "CLPMU_CUPTI": "absent.so"}
    run(COMMAND, "stat", "-e", "my-formulas", "--", "true", env=variables)
    said = run(COMMAND, "stat", "--metrics", "my-formulas", "--", "true", env=variables, status=2).stderr
    assert "my-formulas: no such file" in said
    row = only(stat("--metrics", GROUPS, "--", BIN / "gpu_launches", "stream", 1, 5, env=variables))
    assert row["status"] == "unavailable" and "CUPTI was not found" in row["reason"]
