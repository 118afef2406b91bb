"""Every call to the extension of AMD's OpenCL runtime going wrong, on its stand-in."""

from amd_faults import Fault, check_value, sweep
from tool import BIN, Variables, Word, run, stat

CAN_BE_SHORT = {
    "clCreatePerfCounterAMD",
    "clEnqueueBeginPerfCounterAMD",
    "clEnqueueEndPerfCounterAMD",
    "clGetPerfCounterInfoAMD",
}
EVERY_CALL = CAN_BE_SHORT | {"clReleasePerfCounterAMD"}


def test_the_api_gives_the_right_value_or_the_reason() -> None:
    def trial(variables: Variables, fault: Fault | None) -> None:
        env = {"AQLPROFILE_READ_API": 0, **variables}
        whole = int(run(BIN / "amd_faulty_client", "counts", runtime="amd", env=env).stdout)
        assert whole >= (3 if not fault else 2 if fault.first == fault.last > 0 else 0)

    assert set(sweep(trial, CAN_BE_SHORT, places=1)) >= EVERY_CALL | {"clSetDeviceClockModeAMD"}


def test_a_counted_program_runs_and_no_value_is_false() -> None:
    def trial(variables: Variables, fault: Fault | None) -> None:
        words: list[Word] = ["--per-launch", "-e", "SQ_WAVES,TCC_HIT", "--", BIN / "amd_launches", "waves"]
        table = stat(*words, runtime="amd", env=variables)
        waves = {"touch": 4, "noise": 16}
        present = [
            check_value(row, waves[row["kernel"]] if row["counter"] == "SQ_WAVES" else 136) for row in table
        ]
        assert len(present) == 12
        assert sum(present) >= (12 if not fault else 10 if fault.first == fault.last > 0 else 0)

    sweep(trial, CAN_BE_SHORT, places=1, only=EVERY_CALL)
