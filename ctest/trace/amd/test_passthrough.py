"""The command on the stand-in for AMD's OpenCL runtime."""

from tool import BIN, COMMAND, Row, Variables, only, rows, run, stat

PROGRAM = BIN / "amd_launches"


def counted(*options: str, env: Variables | None = None) -> list[Row]:
    return stat(*options, "--", PROGRAM, "waves", runtime="amd", env=env)


def test_stat_counts_each_kernel_with_no_setting() -> None:
    table = counted()
    for kernel, waves in (("touch", 3 * 4), ("noise", 3 * 16)):
        row = only(table, kernel=kernel, counter="SQ_WAVES")
        assert (row["value"], row["scope"], row["status"]) == (str(waves), "device", "exact")
    assert only(table, kernel="touch", counter="TCC_HIT")["value"] == str(3 * 136)
    assert only(table, kernel="touch", counter="SQ_INSTS_SALU")["value"] == "0"


def test_zeros_are_lost_when_the_user_keeps_the_read_mode() -> None:
    row = only(counted("-e", "SQ_WAVES", env={"AQLPROFILE_READ_API": 1}), kernel="touch", counter="SQ_WAVES")
    assert (row["value"], row["status"]) == ("", "lost")
    assert "AQLPROFILE_READ_API=0" in row["reason"]


def test_a_failed_begin_leaves_the_program_unharmed() -> None:
    row = only(counted("-e", "SQ:300"), kernel="touch", counter="SQ:300")
    assert (row["value"], row["status"]) == ("", "lost")
    assert "-59" in row["reason"]


def test_chips_that_the_runtime_does_not_count_say_so() -> None:
    table = counted("-e", "SQ_WAVES", env={"STAND_IN_NAME": "gfx1100"})
    row = only(table, kernel="touch", counter="SQ_WAVES")
    assert row["status"] == "unavailable" and "gfx9 and gfx10" in row["reason"]


def test_list_refuses_a_partial_sum() -> None:
    listed = run(COMMAND, "list", "--format", "csv", runtime="amd", env={"STAND_IN_NAME": "gfx90a"})
    table = rows(listed.stdout)
    assert only(table, device="gfx90a", counter="SQ_WAVES")["available"] == "true"
    assert "every instance of TCC" in only(table, device="gfx90a", counter="TCC_HIT")["reason"]
