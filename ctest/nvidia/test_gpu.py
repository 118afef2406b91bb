"""`clpmu stat` on a real NVIDIA GPU. Without one, these are skipped."""

import importlib.util
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from stand_in_gpu import check_transfers_between_launches
from tool import BIN, COMMAND, LIBRARY, Row, Word, environment, need, only, rows, run, stat

PROGRAM = BIN / "gpu_launches"
GROUPS = 7128
GIB = 1 << 30


def launches(*words: Word, **variables: Word) -> list[Row]:
    return stat("--per-launch", *words, runtime="nvidia", env=variables)


def column(table: list[Row], counter: str, name: str = "value") -> list[str]:
    return [row[name] for row in table if row["counter"] == counter]


def is_one_count_above_zero(values: list[str]) -> bool:
    return len(set(values)) == 1 and int(values[0]) > 0


def test_a_copy_reads_its_size_between_transfers() -> None:
    table = launches("--", PROGRAM, "copy")
    assert column(table, "dram__bytes_read.sum", "status") == 3 * ["exact"]
    assert all(abs(int(value) / GIB - 1) < 0.01 for value in column(table, "dram__bytes_read.sum"))


def test_held_transfers_are_shown_when_they_ran() -> None:
    check_transfers_between_launches("nvidia", GIB)


def check_repeated_copies(case: str, size: int, count: int) -> None:
    counters = "dram__bytes_read.sum,dram__bytes_write.sum,smsp__thread_inst_executed.sum"
    table = launches("--repeat-launches", "-e", counters, "--", PROGRAM, case, size, count)
    for counter, tolerance in [("dram__bytes_read.sum", 0.01), ("dram__bytes_write.sum", 0.05)]:
        assert list(map(int, column(table, counter))) == pytest.approx(count * [size], rel=tolerance)


def test_a_repeated_copy_reads_its_size_and_none_of_what_came_before() -> None:
    check_repeated_copies("copy", GIB, 60)


def test_buffers_of_over_4_gib_are_repeated_too() -> None:
    query = ["--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    if min(map(int, run(need("nvidia-smi"), *query, runtime="nvidia").stdout.split())) < 32 << 10:
        pytest.skip("this needs a GPU with 32 GiB")
    check_repeated_copies("copy_alone", 4 * GIB + GIB // 2, 8)


def test_back_to_back_launches_are_each_exact() -> None:
    for groups, rounds, queues in [(GROUPS, 1024, 1), (3, 16, 1), (GROUPS, 1024, 2)]:
        table = launches("--", PROGRAM, "stream", 2000, groups, rounds, queues)
        assert column(table, "gr__ctas_launched.sum") == 2008 * [str(groups)]
        assert is_one_count_above_zero(column(table, "sm__inst_executed.sum"))
        assert {row["status"] for row in table} == {"exact"}


def test_launches_with_a_sample_of_their_own_are_each_exact() -> None:
    counters = ["sm__ctas_launched.sum", "sm__ctas_launched.min", "sm__inst_executed.sum"]
    for count, groups, rounds, queues in [(500, GROUPS, 1024, 2), (500, 3, 16, 1), (2, GROUPS, 4000000, 1)]:
        table = launches("-e", ",".join(counters), "--", PROGRAM, "stream", count, groups, rounds, queues)
        assert column(table, "sm__ctas_launched.sum") == (count + 8) * [str(groups)]
        assert is_one_count_above_zero(column(table, "sm__inst_executed.sum"))
        assert {row["status"] for row in table} == {"exact"}


def test_replay_counts_a_metric_of_several_passes() -> None:
    counters = "smsp__thread_inst_executed,sm__inst_executed"
    for count, rounds in [(300, 1024), (2, 1000000)]:
        table = launches("--replay", "-e", counters, "--", PROGRAM, "stream", count, GROUPS, rounds)
        threads = [str(32 * int(warps)) for warps in column(table, "sm__inst_executed.sum")]
        assert column(table, "smsp__thread_inst_executed.sum") == threads and is_one_count_above_zero(threads)
        assert {row["status"] for row in table} == {"exact"}


def test_a_window_around_a_pytorch_operation_reads_its_size() -> None:
    if not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    Path("none").mkdir()
    no_opencl = {"OCL_ICD_VENDORS": "none/", "OCL_ICD_FILENAMES": ""}
    script = Path(__file__).with_name("torch_window.py")
    read = int(run(sys.executable, script, LIBRARY, runtime="nvidia", env=no_opencl).stdout)
    print(read)
    assert abs(read / GIB - 1) < 0.01


def test_long_kernels_on_two_queues_take_turns() -> None:
    table = launches("--", PROGRAM, "stream", 6, 100, 20000000, 2)
    assert column(table, "gr__ctas_launched.sum") == 14 * ["100"]
    assert {row["status"] for row in table} == {"exact"}


def test_other_kernels_and_transfers_stay_out_of_the_chosen_launches() -> None:
    # The first takes the stream, and the second a sample for each launch.
    for counters in ["gr__ctas_launched", "gr__ctas_launched,sm__ctas_launched.max"]:
        options = ["-e", counters, "--per-launch", "--kernel", "tally"]
        table = stat(*options, "--", PROGRAM, "among_others", runtime="nvidia", status=7)
        table.sort(key=lambda row: int(row["launch"]))
        assert column(table, "gr__ctas_launched.sum") == [str(4 + launch % 13) for launch in range(600)]
        assert {row["status"] for row in table} == {"exact"}


def test_counters_that_overflow_within_a_sample_lose_nothing_between_decodes() -> None:
    table = launches("-e", "sm__inst_executed,sm__ctas_launched", "--", PROGRAM, "stream")
    assert column(table, "sm__ctas_launched.sum") == 2008 * [str(GROUPS)]
    assert is_one_count_above_zero(column(table, "sm__inst_executed.sum"))


def test_free_running_totals_are_exact_and_launches_say_what_they_are() -> None:
    table = launches("--no-serialize", "--", PROGRAM, "stream")
    groups = [int(value) for value in column(table, "gr__ctas_launched.sum")]
    instructions = [int(value) for value in column(table, "sm__inst_executed.sum")]
    assert instructions[0] > 0
    assert (sum(groups), sum(instructions)) == (2008 * GROUPS, 2008 * instructions[0])
    assert set(column(table, "gr__ctas_launched.sum", "status")[8:]) == {"interpolated"}

    table = launches("--no-serialize", "--", PROGRAM, "stream", 200, 8, 100000, 2)
    assert "overlapped" in column(table, "gr__ctas_launched.sum", "status")
    assert sum(int(value) for value in column(table, "gr__ctas_launched.sum")) == 208 * 8


def test_microseconds_and_ten_seconds_work_with_default_settings() -> None:
    table = launches("--", PROGRAM, "extremes")
    assert column(table, "gr__ctas_launched.sum") == ["3", str(GROUPS), "3"]
    assert {row["status"] for row in table} == {"exact"}


def test_an_overflow_loses_some_launches_and_collection_goes_on() -> None:
    table = launches("--", PROGRAM, "stream", 20000, CLPMU_SAMPLE_INTERVAL_US=12)
    statuses = column(table, "gr__ctas_launched.sum", "status")
    assert len(statuses) == 20008 and "lost" in statuses and "exact" in statuses[-100:]
    for row in table:
        if row["counter"] == "gr__ctas_launched.sum" and row["status"] in ("exact", "lost"):
            assert row["value"] == ("" if row["status"] == "lost" else str(GROUPS))


def test_the_default_set_tells_memory_from_arithmetic() -> None:
    table = stat("--", BIN / "two_kernels", runtime="nvidia")

    def share(kernel: str, counter: str) -> float:
        return float(
            only(table, kernel=kernel, counter=f"{counter}.sum.pct_of_peak_sustained_elapsed")["value"]
        )

    assert share("copy", "dram__bytes") > 60 > share("copy", "sm__inst_executed")
    assert share("polynomial", "sm__inst_executed") > 60 > share("polynomial", "dram__bytes")


def test_the_program_sees_its_own_queue() -> None:
    assert [
        row["status"] for row in launches("-e", "gr__ctas_launched", "--", PROGRAM, "undisturbed")
    ] == 22 * ["exact"]


def test_a_busy_sampler_is_named_and_the_program_still_runs() -> None:
    words = [str(COMMAND), "stat", "--", str(PROGRAM), "stream", "200000"]
    with subprocess.Popen(words, env=environment("nvidia"), stderr=subprocess.DEVNULL) as holder:
        time.sleep(3)
        tables = [
            stat("-e", counter, "--", PROGRAM, "stream", 10, runtime="nvidia")
            for counter in ["gr__ctas_launched", "sm__ctas_launched.max"]
        ]
        holder.terminate()
    for table in tables:
        assert "another program" in only(table, status="unavailable", launches=18)["reason"]


def test_clpeaks_bandwidth_is_seen_in_dram() -> None:
    words: list[Word] = ["-o", "out.csv", "--", need("clpeak"), "--global-bandwidth", "--use-event-timer"]
    claimed = re.search(r"float4\s*: ([\d.]+)", run(COMMAND, "stat", *words, runtime="nvidia").stdout)
    reads = [row for row in rows(Path("out.csv").read_text()) if row["counter"] == "dram__bytes_read.sum"]
    measured = max(int(row["value"]) / int(row["time_ns"]) for row in reads if "_v4_" in row["kernel"])
    assert claimed and abs(measured / float(claimed[1]) - 1) < 0.05
