"""Every launch reaches the report, under the right build."""

from pathlib import Path

from tool import BIN, COMMAND, LAUNCHES, LIBRARY, Variables, launch_counts, only, rows, run, stat

BUILDS = BIN / "builds"
PROCESS_LIFE = BIN / "process_life"
POCLS = ["pocl", "pocl_current"]
NO_LAUNCHER: Variables = {"LD_PRELOAD": LIBRARY, "CLPMU_EVENTS": "page-faults", "CLPMU_FORMAT": "csv"}


def builds(case: str, runtime: str, cache: str = "cache") -> list[str]:
    words = ["-e", "page-faults", "--per-launch", "--", str(BUILDS), case]
    table = stat(*words, runtime=runtime, env={"XDG_CACHE_HOME": Path(cache).absolute()})
    return [row["build"] for row in table]


def test_linked_programs_stay_apart() -> None:
    for runtime in POCLS:
        names = builds("linked", runtime)
        assert len(set(names) - {""}) == 4 and builds("linked", runtime) == names


def test_a_build_keeps_its_name_when_it_comes_from_the_programs_cache() -> None:
    for runtime in ["pocl", "rusticl", "pocl_current"]:
        for binary in Path().glob("*.bin"):
            binary.unlink()
        cold = builds("cached", runtime)
        assert len(set(cold) - {""}) == 2 and builds("cached", runtime) == cold
        # Binaries whose making we never saw still stay apart.
        assert len(set(builds("cached", runtime, cache="another")) - {"", *cold}) == 2


def test_launches_in_exit_handlers_and_destructors_count() -> None:
    for runtime in POCLS:
        table = stat("-e", "page-faults", "--", PROCESS_LIFE, "launches_at_exit", runtime=runtime)
        report = run(PROCESS_LIFE, "launches_at_exit", runtime=runtime, env=NO_LAUNCHER).stderr
        assert only(table, launches=4, status="exact") and only(rows(report), launches=4, status="exact")


def test_launches_in_exit_handlers_are_timed_on_a_device_with_stamps() -> None:
    posing = {"OPENCL_LAYERS": BIN / "libposing_layer.so"}
    table = stat("--per-launch", "--", PROCESS_LIFE, "launches_at_exit", env=posing)
    assert len(table) == 4 and all(int(row["time_ns"]) > 0 for row in table)


def test_forked_workers_count_under_intervals_with_no_warning() -> None:
    words = ["-e", "page-faults", "--interval", "20", "-o", "out.csv", "--"]
    assert run(COMMAND, "stat", *words, PROCESS_LIFE, "forks_workers").stderr == ""
    assert only(rows(Path("out.csv").read_text()), kernel="empty", launches=6, status="exact")


def test_a_child_that_cannot_be_counted_says_so() -> None:
    finished = run(PROCESS_LIFE, "forks_after_a_launch", env={**NO_LAUNCHER, "POCL_DEVICES": "basic"})
    notice, report = finished.stderr.split("\n", 1)
    assert "launches of a fork child are not counted" in notice and launch_counts(rows(report)) == {
        "empty": 1
    }


def test_a_run_shorter_than_its_interval_has_one() -> None:
    words = ["-e", "page-faults", "--interval", "600000", "-o", "out.csv", "--"]
    assert run(COMMAND, "stat", *words, LAUNCHES, "touch").stderr == ""
    table = rows(Path("out.csv").read_text())
    assert launch_counts(table) == {"touch": 21, "(interval)": 1}
    assert int(only(table, kernel="(interval)")["value"]) > 21 * 256


def test_a_filter_that_matches_nothing_says_what_ran() -> None:
    for finished in [
        run(COMMAND, "stat", "--kernel", "nosuch", "--", LAUNCHES, "pages"),
        run(COMMAND, "stat", "--launches", "99", "--", LAUNCHES, "pages"),
        run(LAUNCHES, "pages", env={**NO_LAUNCHER, "CLPMU_KERNELS": "nosuch", "CLPMU_FORMAT": "table"}),
    ]:
        assert all(part in finished.stderr for part in ["match", "noise", "20", "touch"]), finished.stderr
