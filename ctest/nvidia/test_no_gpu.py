"""The NVIDIA back end with no GPU: the real CUPTI's host half, and a stand-in for the rest."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from stand_in_gpu import (
    GROUPS,
    check_random_program,
    check_refused_launches,
    check_transfers_between_launches,
    real_cupti,
    stand_in,
    stand_in_without,
)
from tool import BIN, COMMAND, LAUNCHES, Row, Variables, Word, only, rows, run, stat
from workload import line_of, screen

PIP_PACKAGE: Variables = {"VIRTUAL_ENV": sys.prefix}
# What the stand-in counts for each work-group.
FOR_EACH_GROUP = {
    GROUPS: 1,
    "dram__bytes_read.sum": 4096,
    "dram__bytes_write.sum": 1024,
    "sm__inst_executed.sum": 300,
    "sm__cycles_active.sum": 200,
}


def stream(*options: Word, fail: str = "") -> list[Row]:
    program: list[Word] = [BIN / "gpu_launches", "stream", 200, 5, 400]
    return stat("-e", GROUPS, "--per-launch", *options, "--", *program, env=stand_in(fail=fail))


def test_a_chips_catalogue_needs_no_gpu() -> None:
    real_cupti()
    table = rows(run(COMMAND, "list", "--chip", "gh100", "--format", "csv", env=PIP_PACKAGE).stdout)
    assert len({row["event"] for row in table if row["event"]}) == 1279
    for metric in ["ipc", "dram-bandwidth", "cache-miss-rate", "memory-of-peak", "occupancy"]:
        only(table, counter=metric, available="true")
    read = only(table, counter="dram__bytes_read.sum", unit="bytes", scope="device", available="true")
    assert (int(read["block"]), int(read["event"])) == (0x10000, 0x2769CD93)
    assert "DRAM" in read["description"]
    assert {row["counter"] for row in table if row["available"] == "false"} == {
        "gpu__time_start.sum",
        "gpu__time_end.sum",
    }
    assert (read["passes"], only(table, counter="smsp__thread_inst_executed.sum")["passes"]) == ("1", "2")
    assert "GH100" in run(COMMAND, "list", "--chip", "GH1000", env=PIP_PACKAGE, status=2).stderr


def test_time_alone_does_not_load_cupti() -> None:
    program: list[Word] = [BIN / "gpu_launches", "stream", 200, 5, 400]
    for events, is_loaded in [("time", False), (GROUPS, True)]:
        env = {**stand_in(), "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": f"{events}-loads"}
        only(stat("-e", events, "--", *program, env=env), launches=208, counter=events, status="exact")
        assert any("libcupti" in log.read_text() for log in Path().glob(f"{events}-loads.*")) == is_loaded


def test_a_set_of_two_passes_is_refused_before_the_program_starts() -> None:
    counters = "sm__inst_executed,sm__ctas_launched,sm__warps_launched"
    refusal = run(COMMAND, "stat", "-e", counters, "--", "touch", "started", env=stand_in(), status=2).stderr
    assert "-e sm__inst_executed.sum,sm__ctas_launched.sum and then -e sm__warps_launched.sum" in refusal
    typo = run(
        COMMAND, "stat", "-e", "dram__byte_read.sum", "--", "touch", "started", env=stand_in(), status=2
    )
    assert "did you mean dram__bytes_read.sum" in typo.stderr
    assert not Path("started").exists()


def test_a_gpus_counter_in_braces_is_not_called_unknown() -> None:
    refusal = run(
        COMMAND, "stat", "-e", f"{{faults,{GROUPS}}}", "--", "true", env=stand_in(), status=2
    ).stderr
    assert f"{GROUPS} is not one; name it outside the braces" in refusal


def test_replay_joins_passes_and_says_when_runs_differ() -> None:
    Path("warps.ini").write_text("[warps-a-group]\nformula = sm__warps_launched / sm__ctas_launched")
    options = [
        "--replay",
        "--metrics",
        "warps.ini",
        "-e",
        "sm__inst_executed,sm__ctas_launched,warps-a-group",
        "--",
    ]
    program = f"echo >> runs; exec '{BIN}/gpu_launches' stream %s 5 400"
    table = stat(*options, "sh", "-c", program % 4, env=stand_in())
    assert Path("runs").read_text() == "\n\n"
    assert [row["value"] for row in table] == ["18000", "60", "480", "8"]

    Path("runs").unlink()
    shrinking = program % "$((5 - $(wc -l < runs)))"
    warning = run(COMMAND, "stat", "-o", "out.csv", *options, "sh", "-c", shrinking, env=stand_in()).stderr
    assert "the runs differed: 1 launch has" in warning
    only(rows(Path("out.csv").read_text()), counter="warps-a-group", value="", status="lost")


def test_skipped_launches_stay_out_of_the_chosen_ones() -> None:
    table = stream("--launches", "3,100-102")
    assert [(row["launch"], row["value"], row["status"]) for row in table] == [
        (launch, "5", "exact") for launch in ["3", "100", "101", "102"]
    ]


def counts_of_60_groups(*options: Word) -> list[Row]:
    """Checks that every counter has a value, and that the sums are the stand-in's."""
    table = stat(*options, "--", BIN / "gpu_launches", "stream", 4, 5, 400, env=stand_in())
    for row in table:
        if row["counter"] in FOR_EACH_GROUP:
            assert (row["value"], row["status"]) == (str(60 * FOR_EACH_GROUP[row["counter"]]), "exact"), row
        assert float(row["value"]) > 0, row
    return table


def test_sets_fit_one_pass() -> None:
    for name, rate, amount in [
        ("memory", "dram-bandwidth", 4096 + 1024),
        ("compute", "instruction-rate", 300),
    ]:
        row = only(counts_of_60_groups("-e", name), counter=rate, status="exact")
        assert float(row["value"]) == pytest.approx(60 * amount * 1e9 / int(row["time_ns"]))


def test_the_default_set_fits_one_pass() -> None:
    counters = {row["counter"] for row in counts_of_60_groups()}
    assert len(counters) == 6 and {GROUPS, "dram__bytes_read.sum", "sm__inst_executed.sum"} <= counters


def test_exact_mode_separates_launches() -> None:
    assert [(row["value"], row["status"]) for row in stream()] == 208 * [("5", "exact")]


def test_an_unfinished_sample_is_kept_though_cupti_does_not_count_it() -> None:
    # Samples as long as the time between decodes make most decodes end in one that holds a launch.
    variables = stand_in("hides-unfinished") | {"CLPMU_SAMPLE_INTERVAL_US": 20000}
    table = stat(
        "-e", GROUPS, "--per-launch", "--", BIN / "gpu_launches", "stream", 20, 5, 400, env=variables
    )
    assert [(row["value"], row["status"]) for row in table] == 28 * [("5", "exact")]


def test_a_stall_of_decoding_loses_nothing() -> None:
    # An image holds 8,192 samples, so 0.8 s of them.
    variables = stand_in() | {"CLPMU_SAMPLE_INTERVAL_US": "100", "STAND_IN_LOG": "calls"}
    # A kernel that is stopped with the process would hold back the stand-in's samples, as no GPU's does.
    program = f"'{BIN}/gpu_launches' stops_itself 200 5 &"
    stall = "while grep -q '^State:.[RSD]' /proc/$!/status; do sleep 0.01; done; sleep 2; kill -CONT $!; wait"
    table = stat("-e", GROUPS, "--per-launch", "--", "sh", "-c", f"{program} {stall}", env=variables)
    assert [int(row["value"]) for row in table] == [5] * 400
    assert Path("calls").read_text().count("DecodeCounters_V3") >= 3


def test_free_running_mode_keeps_totals() -> None:
    table = stream("--no-serialize")
    assert sum(int(row["value"]) for row in table) == 208 * 5
    assert "interpolated" in {row["status"] for row in table}


def test_free_running_mode_counts_launches_that_are_queued_while_sampling_rests() -> None:
    table = stat(
        "-e",
        GROUPS,
        "--no-serialize",
        "--per-launch",
        "--",
        BIN / "gpu_launches",
        "queued_in_a_rest",
        env=stand_in(),
    )
    assert {row["reason"] for row in table if not row["value"]} == set()
    assert sum(int(row["value"]) for row in table) == 13 * 5


def test_a_refused_launch_is_refused_at_once() -> None:
    assert check_refused_launches("pocl", stand_in()) == ["-52", "0", "-5", "0", "-5", "0"]


def test_random_programs_get_no_false_counts() -> None:
    statuses = check_random_program(1, 300, [], "pocl_current", stand_in())
    assert statuses["exact"] > 0.9 * statuses.total()
    check_random_program(2, 300, ["--no-serialize", "--kernel", "tally"], "pocl_current", stand_in())


def test_a_failed_decode_loses_launches_and_collection_goes_on() -> None:
    for code, cause in [(8, "CLPMU_SAMPLE_INTERVAL_US"), (999, "CUPTI error 999")]:
        table = stream(fail=f"gpu_launches cuptiPmSamplingDecodeData {code} 21 0 1")
        assert {(row["value"], row["status"]) for row in table} == {("5", "exact"), ("", "lost")}
        assert all(cause in row["reason"] for row in table if row["status"] == "lost")
        assert only(table, launch=208)["status"] == "exact"


def test_each_refusal_names_its_cause_and_the_program_is_still_timed() -> None:
    Path("empty").mkdir()
    shutil.copy(real_cupti() / "libnvperf_target.so", "libcupti.so.13")
    refusals: list[tuple[Variables, str]] = [
        (stand_in() | {"CLPMU_CUPTI": Path("empty").absolute()}, "pip install nvidia-cuda-cupti"),
        (stand_in() | {"CLPMU_CUPTI": Path("libcupti.so.13").absolute()}, "it lacks cuptiGetVersion"),
        (stand_in("old"), "its API version is 22"),
        (
            stand_in(fail="gpu_launches cuptiPmSamplingEnable 35 0 0 -1"),
            "NVreg_RestrictProfilingToAdminUsers=0",
        ),
        (stand_in(fail="gpu_launches cuptiPmSamplingSetConfig 26 0 0 -1"), "another program"),
        (stand_in("old-driver", "gpu_launches cuptiProfilerInitialize 15 0 0 -1"), "nvidia-cuda-cupti-cu12"),
        (stand_in("old-chip"), "GV100: this CUPTI cannot sample this chip"),
        (stand_in("no-uuid-match"), "CUDA_VISIBLE_DEVICES"),
    ]
    for variables, cause in refusals:
        row = only(
            stat("-e", GROUPS, "--", BIN / "gpu_launches", "stream", 4, 1, 1, env=variables), launches=12
        )
        assert (row["value"], row["status"]) == ("", "unavailable") and cause in row["reason"]
        assert int(row["time_ns"]) > 0


def test_a_gpu_is_never_given_cpu_counts() -> None:
    for fault in ["", "other-vendor"]:
        table = stat("-e", "page-faults", "--", LAUNCHES, "pages", env=stand_in(fault))
        assert {(row["value"], row["status"]) for row in table} == {("", "unavailable")}


def test_amds_api_changes_sets_in_queue_order() -> None:
    for case in [
        "passes_follow_each_other_in_queue_order",
        "numbers_lead_to_the_same_counter_and_cpu_blocks_are_refused",
        "a_set_of_two_passes_is_refused_with_the_split",
    ]:
        run(BIN / "gpu_api", case, env=stand_in())
        run(
            BIN / "gpu_api",
            case,
            env=stand_in(library=stand_in_without("NVPW_GPU_PeriodicSampler_CpuTrigger")),
        )


def test_amds_api_survives_misuse() -> None:
    cases = re.findall(r"^CASE\((\w+)\)", Path(__file__).with_name("gpu_misuse.c").read_text(), re.MULTILINE)
    assert cases
    for case in cases:
        # PoCL 3.1 can abort when a gate opens behind a command that has failed.
        run(BIN / "gpu_misuse", case, runtime="pocl_current", env=stand_in())


def test_the_default_set_takes_one_line_of_a_screen() -> None:
    run(COMMAND, "record", "-o", "run", "--", BIN / "gpu_launches", "stream", 4, 5, 400, 2, env=stand_in())
    text = screen("run")
    assert line_of(text, "arithmetic")[-3:] == ["100.0 %", "100.0 %", "both"]
    assert "DRAM" in text and "__" not in text


def test_held_transfers_are_shown_when_they_ran() -> None:
    check_transfers_between_launches("pocl", 64 << 20, stand_in())
