"""Programs under AMD's OpenCL runtime, over the simulated GPU.

Each check runs on a stand-in, and on the real ROCclr and aqlprofile if variables name them."""

from pathlib import Path

from amd import OpenCL, opencl_stand_in, real_rocclr, values
from tool import BIN, COMMAND, LIBRARY, Row, Variables, Word, only, rows, run, stat

PROGRAM = BIN / "rocm_opencl_program"
WITH_OUR_FILES = "CLPMU_TEST_ROCCLR_EMBEDDED"
SQ_BLOCK = {"906": 14, "90a": 14, "942": 14, "1030": 15, "1100": 15, "1201": 15}
OWN_WINDOWS = "17\n27\n37\n"


def launches(*words: Word, env: Variables) -> list[Row]:
    return stat("--per-launch", "-e", "SQ_WAVES", "--", PROGRAM, *words, runtime="none", env=env)


def check_each_launch(opencl: OpenCL, case: str, *chips: str) -> None:
    for chip in chips:
        table = launches(case, env=opencl.on(chip, SIMULATED_KERNEL_US=500))
        assert values(table, opencl.first, "SQ_WAVES") == list(range(10, 210, 10))
        assert values(table, opencl.second, "SQ_WAVES") == [7] * 20
        assert len(table) == 40 and len({row["queue"] for row in table}) == (2 if case == "two_queues" else 1)


def test_each_launch_is_right_on_one_queue_and_on_two() -> None:
    check_each_launch(opencl_stand_in(), "one_queue", "906")
    check_each_launch(opencl_stand_in(), "two_queues", "90a", "1100", "1201")


def test_each_launch_is_right_on_the_real_rocclr() -> None:
    check_each_launch(real_rocclr(), "one_queue", "90a", "1100")
    check_each_launch(real_rocclr(), "two_queues", *SQ_BLOCK)


def test_transfers_builds_and_waits_come_from_the_opencl_calls() -> None:
    table = stat(
        "--by", "activity", "--", PROGRAM, "one_queue", runtime="none", env=opencl_stand_in().on("90a")
    )
    only(table, activity="transfer", count=20, bytes=20 << 20)
    only(table, activity="wait", name="clFinish", count=2)
    only(table, activity="build", name="clBuildProgram", count=2)


def preloaded(env: Variables, **variables: Word) -> dict[str, Word]:
    return {**env, "LD_PRELOAD": f"{env['LD_PRELOAD']}:{LIBRARY}", **variables}


def check_without_the_launcher(opencl: OpenCL) -> None:
    env = preloaded(opencl.on("1100"), CLPMU_EVENTS="SQ_WAVES", CLPMU_FORMAT="csv")
    table = rows(run(PROGRAM, "two_queues", runtime="none", env=env).stderr)
    only(table, kernel=opencl.first, launches=20, value=2100, status="exact")
    assert len(table) == 2


def test_preloading_with_the_variables_needs_no_launcher() -> None:
    check_without_the_launcher(opencl_stand_in())


def test_preloading_needs_no_launcher_on_the_real_rocclr() -> None:
    check_without_the_launcher(real_rocclr())


def own_windows(env: Variables) -> str:
    slow = {**env, "SIMULATED_KERNEL_US": 20000}
    return run(
        PROGRAM, "counts_its_own_windows", SQ_BLOCK[str(env["SIMULATED_CHIP"])], runtime="none", env=slow
    ).stdout


def test_amds_api_waits_for_the_kernel() -> None:
    assert own_windows(preloaded(opencl_stand_in().on("90a"), AQLPROFILE_READ_API=0)) == OWN_WINDOWS


def test_amds_api_waits_for_the_kernel_on_the_real_rocclr() -> None:
    for chip in ("90a", "1030"):
        assert own_windows(preloaded(real_rocclr().on(chip), AQLPROFILE_READ_API=0)) == OWN_WINDOWS


def check_own_windows_under_the_command(opencl: OpenCL, chip: str) -> None:
    """The program's counts stay right, and the launches inside its windows give way."""
    words: list[Word] = [
        "--per-launch",
        "-e",
        "SQ_WAVES",
        "--",
        PROGRAM,
        "counts_its_own_windows",
        SQ_BLOCK[chip],
    ]
    env = opencl.on(chip, SIMULATED_KERNEL_US=2000)
    assert run(COMMAND, "stat", "-o", "stat.csv", *words, runtime="none", env=env).stdout == OWN_WINDOWS
    table = rows(Path("stat.csv").read_text())
    for launch in (1, 5):
        only(table, kernel=opencl.second, launch=launch, value=7, status="exact")
    inside = [row for row in table if row["status"] != "exact"]
    assert len(inside) == 6 and all(row["value"] == "" and "own counters" in row["reason"] for row in inside)


def test_the_programs_own_windows_come_first() -> None:
    check_own_windows_under_the_command(opencl_stand_in(), "90a")


def test_the_programs_own_windows_come_first_on_the_real_rocclr() -> None:
    check_own_windows_under_the_command(real_rocclr(), "90a")


def test_the_driver_is_noticed_however_it_is_named() -> None:
    opencl = opencl_stand_in()
    library = opencl.env["OCL_ICD_VENDORS"]
    Path("vendors").mkdir()
    Path("vendors/gpu.icd").write_text(f"{library}\n")
    for vendors in (
        {"OCL_ICD_VENDORS": Path("vendors/gpu.icd").absolute()},
        {"OCL_ICD_VENDORS": "./vendors"},
        {"OCL_ICD_VENDORS": "gpu.icd", "OPENCL_VENDOR_PATH": "vendors"},
    ):
        env = preloaded({**opencl.on("90a"), **vendors}, CLPMU_EVENTS="SQ_WAVES")
        assert own_windows(env) == OWN_WINDOWS


def test_the_real_rocclr_counts_with_our_two_files() -> None:
    opencl = real_rocclr(WITH_OUR_FILES)
    for chip in SQ_BLOCK:
        assert own_windows(opencl.on(chip)) == OWN_WINDOWS
    assert run(PROGRAM, "is_refused_and_goes_on", 14, runtime="none", env=opencl.on("90a")).stdout == "10\n"


def test_the_real_rocclr_with_our_two_files_shares_the_gpu_with_the_command() -> None:
    opencl = real_rocclr(WITH_OUR_FILES)
    check_each_launch(opencl, "two_queues", "90a")
    for chip in ("90a", "1100"):
        check_own_windows_under_the_command(opencl, chip)


def test_a_range_is_said_to_be_unseen_and_a_pause_works() -> None:
    words: list[Word] = [
        "stat",
        "-e",
        "SQ_WAVES",
        "-o",
        "stat.csv",
        "--",
        PROGRAM,
        "names_a_range_and_pauses",
    ]
    assert "in no range" in run(COMMAND, *words, runtime="none", env=opencl_stand_in().on("90a")).stderr
    only(rows(Path("stat.csv").read_text()), launches=1, value=10)


def test_the_command_lists_such_a_gpu_once() -> None:
    listed = run(
        COMMAND, "list", "SQ_WAVES", "--format", "csv", runtime="none", env=opencl_stand_in().on("1100")
    )
    only(rows(listed.stdout), device="gfx1100 (HSA GPU 0)", counter="SQ_WAVES", available="true")
    assert "gfx1100" not in {row["device"] for row in rows(listed.stdout)}
