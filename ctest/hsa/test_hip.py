"""An unmodified program on ROCm 6.3's own HIP runtime, over the simulated GPU."""

from amd import (
    FIRST,
    PROGRAM,
    OpenCL,
    on_rocm,
    opencl_stand_in,
    real_rocclr,
    stand_in,
    values,
    with_real_aqlprofile,
)
from tool import BIN, COMMAND, LIBRARY, Row, Variables, Word, only, rows, run, stat

HIP = BIN / "hip_program"
ADD_4, ADD_8 = "lab::add<float, 4>(float*)", "lab::add<float, 8>(float*)"


def launches(*words: Word, env: Variables, options: tuple[str, ...] = ()) -> list[Row]:
    return stat("--per-launch", "-e", "SQ_WAVES", *options, "--", HIP, *words, runtime="none", env=env)


def check_two_streams(env: Variables, rounds: int) -> None:
    table = launches("two_streams", rounds, env=env)
    assert values(table, "first", "SQ_WAVES") == [10 * launch for launch in range(1, rounds + 1)]
    assert values(table, ADD_4, "SQ_WAVES") == [7] * rounds
    assert values(table, ADD_8, "SQ_WAVES") == [7]
    # The runtime's own fills are transfers.
    assert len(table) == 2 * rounds + 1


def test_each_launch_of_two_streams_is_right() -> None:
    check_two_streams(on_rocm(SIMULATED_CHIP="90a"), 500)
    check_two_streams(on_rocm(SIMULATED_CHIP="1100", SIMULATED_KERNEL_US=500), 20)


def test_each_launch_is_right_with_the_real_aqlprofile() -> None:
    check_two_streams(with_real_aqlprofile(SIMULATED_CHIP="90a"), 500)
    for chip in ("942", "1100", "1201"):
        check_two_streams(with_real_aqlprofile(SIMULATED_CHIP=chip, SIMULATED_KERNEL_US=500), 20)


def test_each_node_of_a_graph_is_a_launch() -> None:
    assert (
        values(launches("runs_a_graph_twice", env=on_rocm()), "first", "SQ_WAVES")
        == [*range(10, 1010, 10)] * 2
    )


def test_a_stream_that_waits_for_a_value_takes_no_turn() -> None:
    only(launches("waits_for_a_value", env=on_rocm()), kernel="first", value=10, status="overlapped")


def test_a_launch_is_in_its_threads_range() -> None:
    table = launches("names_a_range", env=on_rocm())
    assert [(row["range"], row["value"]) for row in table] == [("", "10"), ("late", "20")]


def test_a_filter_takes_a_name_with_commas_or_a_symbol() -> None:
    options = ("--kernel", "add<float, 8>,none", "--kernel", "_ZN3lab3addIfLi4E*")
    table = launches("two_streams", env=on_rocm(), options=options)
    assert sorted(row["kernel"] for row in table) == [ADD_4, ADD_4, ADD_4, ADD_8]


def test_builds_of_one_name_stay_apart_and_are_the_same_in_every_run() -> None:
    one, again = (
        [(row["build"], row["first"]) for row in launches("two_builds", env=on_rocm())] for _ in range(2)
    )
    assert one == again and len(set(one)) == 2 and all(build and first == "false" for build, first in one)


def test_preloading_with_the_variables_needs_no_launcher() -> None:
    env = on_rocm(CLPMU_EVENTS="SQ_WAVES", CLPMU_FORMAT="csv")
    finished = run(
        HIP, "two_streams", runtime="none", env={**env, "LD_PRELOAD": f"{env['LD_PRELOAD']}:{LIBRARY}"}
    )
    only(rows(finished.stderr), kernel="first", launches=3, value=60, status="exact")


def check_both_apis(opencl: OpenCL) -> None:
    table = launches("with_opencl", env=opencl.on("90a", SIMULATED_KERNEL_US=500))
    assert values(table, "first", "SQ_WAVES") == [10, 20, 30]
    assert values(table, opencl.second, "SQ_WAVES") == [7, 7, 7] and len(table) == 6


def test_hip_and_opencl_are_counted_in_one_process() -> None:
    check_both_apis(opencl_stand_in())


def test_hip_and_the_real_rocclr_are_counted_in_one_process() -> None:
    check_both_apis(real_rocclr())


def with_todays_queues(call: str) -> dict[str, Word]:
    env, runtime = on_rocm(QUEUES_FROM=call), stand_in("descriptor_runtime")
    return {**env, "LD_PRELOAD": f"{runtime}:{env['LD_PRELOAD']}", "HSA_TOOLS_LIB": runtime}


def test_queues_from_hsa_amd_queue_create_are_counted() -> None:
    check_two_streams(with_todays_queues("create"), 20)


def test_such_a_queue_keeps_its_priority_and_its_mask() -> None:
    words: list[Word] = [
        "stat",
        "--per-launch",
        "-e",
        "SQ_WAVES",
        "--format",
        "csv",
        "--",
        PROGRAM,
        "one_queue",
    ]
    said = run(COMMAND, *words, runtime="none", env=with_todays_queues("create")).stderr
    assert said.startswith("priority 2\nmask 0xff\n")
    assert values(rows(said.split("\n", 2)[2]), FIRST, "SQ_WAVES") == [10, 20, 30]


def test_a_queue_that_the_runtime_shares_is_reported() -> None:
    said = run(COMMAND, "stat", "--", PROGRAM, "one_queue", runtime="none", env=with_todays_queues("acquire"))
    assert said.stdout == "done\n" and "queues of hsa_amd_counted_queue_acquire" in said.stderr
