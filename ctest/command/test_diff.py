"""What `clpmu diff` calls a change, and what it calls noise."""

import random
from pathlib import Path

from recording import Recording
from tool import COMMAND, Word, only, run
from workload import MS, US, Workload, around, line_of, table


def alarms(*words: Word, threshold: int = 5) -> str:
    """What fails between `before` and `after`."""
    finished = run(COMMAND, "diff", "--threshold", threshold, *words, "before", "after", status=None)
    assert finished.returncode == int("clpmu: " in finished.stderr), finished.stderr
    return finished.stderr


def test_one_work_size_that_became_slower_fails() -> None:
    for side, large in ("before", 4 * MS), ("after", 40 * MS):
        Workload().kernel("k", around(60 * US), size=256).kernel("k", around(large, 5), size=16384).save(side)
    assert "time of k rose by at least 875.4% a launch, with size 16384" in alarms(threshold=50)
    only(table("diff", "before", "after"), counter="time", verdict="worse", change_percent=0)
    by_variant = table("diff", "--by", "variant", "-e", "time", "before", "after")
    only(by_variant, variant="size 16384", change_percent=900, verdict="worse")
    only(by_variant, variant="size 256", change_percent=0, verdict="same")
    only(by_variant, level="total", total_before=21_200_000, total_after=201_200_000, verdict="worse")


def test_more_launches_fail_however_noisy_each_is() -> None:
    Workload().kernel("k", around(MS, 5, spread=0.9)).save("before")
    Workload().kernel("k", around(MS, 50, spread=0.9)).save("after")
    assert "in total, with 50 launches in place of 5" in alarms(threshold=50)
    only(
        table("diff", "--by", "variant", "before", "after"), counter="time", level="variant", verdict="worse"
    )
    assert line_of(run(COMMAND, "diff", "before", "after").stdout, "k")[0] == "5 → 50"


def test_the_same_work_in_more_launches_or_in_fewer_passes() -> None:
    Workload().kernel("split", around(10 * MS, 5)).kernel("joined", around(MS, 50)).save("before")
    Workload().kernel("split", around(MS, 50)).kernel("joined", around(10 * MS, 5), size=640).save("after")
    assert not alarms()


def test_a_new_kernel_fails_if_it_is_a_large_part() -> None:
    Workload().kernel("k", around(MS, 5)).save("before")
    Workload().kernel("k", around(MS, 5)).kernel("new", around(40 * MS, 5)).save("after")
    assert "time of new is new" in alarms(threshold=50)
    Workload().kernel("k", around(MS, 5)).kernel("new", around(20 * US, 5)).save("slightly")
    only(
        table("diff", "--threshold", 5, "before", "slightly"), counter="time", status="added", verdict="small"
    )


def test_a_kernel_that_is_gone_fails() -> None:
    Workload().kernel("k", around(MS)).kernel("gone", around(MS)).save("before")
    Workload().kernel("k", around(MS)).save("after")
    assert "gone no longer runs" in alarms()
    assert not alarms("--kernel", "k")


def test_a_fifth_slower_fails_unless_the_launches_vary_as_much() -> None:
    for spread, verdict in (0.02, "worse"), (0.4, "noise"):
        Workload().kernel("k", around(MS, spread=spread)).save(f"before{spread}")
        Workload().kernel("k", around(1.2 * MS, spread=spread)).save(f"after{spread}")
        sides = [f"before{spread}", f"after{spread}"]
        only(
            table("diff", "--threshold", 5, *sides, status=int(verdict == "worse")),
            counter="time",
            verdict=verdict,
        )
    only(table("diff", "--threshold", 5, "after0.02", "before0.02"), counter="time", verdict="better")


def test_what_is_too_small_to_matter_passes_until_the_floor_is_lowered() -> None:
    for side, tiny in ("before", 100 * US), ("after", 300 * US):
        Workload().kernel("large", around(100 * MS)).kernel("tiny", around(tiny)).save(side)
    assert not alarms() and "time of tiny rose" in alarms("--floor", 0)


def test_many_small_slowdowns_fail_in_total() -> None:
    for side, factor in ("before", 1), ("after", 1.3):
        workload = Workload()
        for index in range(200):
            workload.kernel(f"k{index}", around(factor * MS, 5))
        workload.save(side)
    assert alarms().splitlines() == ["clpmu: time of all kernels rose by at least 25.7% in total"]
    assert len(run(COMMAND, "diff", "before", "after").stdout.splitlines()) < 25


def test_compilation_is_no_change_whether_the_runtime_tells_of_it_or_not() -> None:
    def save(side: str, told: int, untold: int) -> None:
        workload = Workload().kernel("often", [MS + untold, *around(MS)], compile_ns=told)
        workload.kernel("once", [MS + untold], counts={"events": 1 + told + untold}, compile_ns=told).save(
            side
        )

    save("before", 0, 0)
    save("told", 300 * MS, 0)
    save("untold", 0, 300 * MS)
    for side in "told", "untold":
        run(COMMAND, "diff", "--threshold", 5, "before", side)


def test_variants_are_paired_by_their_options_after_an_edit() -> None:
    Workload().kernel("k", around(MS), build=1, options="-DW=1").kernel(
        "k", around(9 * MS), build=2, options="-DW=2"
    ).save("before")
    Workload().kernel("k", around(8 * MS), build=3, options="-DW=2").kernel(
        "k", around(2 * MS), build=4, options="-DW=1"
    ).save("after")
    assert alarms().count("\n") == 1 and "with W=1" in alarms()


def test_scheduling_fails_only_when_it_is_named() -> None:
    for side, count in ("before", 1000), ("after", 9000):
        Workload().kernel(
            "k", around(MS), counts={"context-switches": count, "page-faults": count // 1000}
        ).save(side)
    assert not alarms()
    assert all(f"{name} of k rose" in alarms("-e", name) for name in ["context-switches", "page-faults"])


def test_a_total_that_is_no_whole_number_is_not_rounded_before_it_is_compared() -> None:
    # The first launch is taken to be like the mean of the later two.
    for side, last in ("before", 2), ("after", 3):
        workload = Workload().kernel("k", [MS, MS], counts={"page-faults": 1})
        workload.recording.launch(
            "cpu", counts={"page-faults": last}, span=workload.takes(MS), is_on_cpu=True
        )
        workload.save(side)
    printed = run(COMMAND, "diff", "before", "after").stdout
    totals = [line.split()[-4:-1] for line in printed.splitlines() if "page-faults" in line]
    assert totals == 2 * [["4.50", "6", "+33.3%"]], printed


def test_several_runs_see_through_a_machine_that_is_often_busy() -> None:
    chance = random.Random(1)

    def save(side: str, slowdown: float) -> None:
        for index, busy in enumerate(chance.sample([1, 1, 1, 1.5, 2], 5)):
            workload = Workload()
            for kernel in range(10):
                own = busy * chance.gauss(1, 0.02) * (slowdown if kernel == 0 else 1)
                workload.kernel(f"k{kernel}", [own * MS * chance.gauss(1, 0.02) for _ in range(10)])
            workload.save(f"{side}/{index}")

    for trial in range(20):
        for side, slowdown in ("a", 1), ("b", 1), ("slow", 1.2):
            save(f"{trial}{side}", slowdown)
        run(COMMAND, "diff", "--threshold", 5, f"{trial}a", f"{trial}b")
        assert (
            "time of k0 rose"
            in run(COMMAND, "diff", "--threshold", 5, f"{trial}a", f"{trial}slow", status=1).stderr
        )


def test_several_runs_also_see_a_few_launches_that_became_slow() -> None:
    for index in range(3):
        Workload().kernel("k", around(MS)).save(f"before/{index}")
        Workload().kernel("k", [*around(MS, 18), 20 * MS, 20 * MS]).save(f"after/{index}")
    assert "time of k rose by at least 190.0% in total" in alarms()


def test_runs_are_folders_or_arguments_or_repeats_of_one_process() -> None:
    for index in range(3):
        for folder, start_ns, command in [
            (f"folders/{index}", 0, "app"),
            ("repeats", index * 1000 * MS, "app"),
            ("at_once", index, "app"),
            ("script", index * 1000 * MS, f"step{index}"),
        ]:
            Workload(start_ns=start_ns, command=command).kernel("k", around(MS)).save(folder)
    for folder, runs in ("folders", 3), ("repeats", 3), ("at_once", 1), ("script", 1):
        only(table("diff", "folders/0", folder), counter="time", runs_after=runs, launches_after=60 // runs)
    listed = table("diff", "--before", "folders/0", "folders/1", "./folders/1", "--after", "folders/2")
    only(listed, counter="time", runs_before=2, runs_after=1)
    only(table("report", "folders"), launches=60)
    for mistake in ["folders"], ["--before", "folders"], ["folders", "script", "--after", "repeats"], []:
        run(COMMAND, "diff", *mistake, status=2)


def test_an_empty_recording_is_refused() -> None:
    Workload().kernel("k", [MS]).save("whole")
    Recording().filtered("k", 5).save("filtered/1.clpmu")
    Path("nothing").mkdir()
    Workload().kernel("k", [MS]).save("some/1")
    Path("some/2").mkdir()
    for empty in "filtered", "nothing", "some":
        for sides in (empty, "whole"), ("whole", empty), (empty, empty):
            assert empty in run(COMMAND, "diff", *sides, status=2).stderr
    for option in ["--skip-first"], ["--kernel", "other"]:
        assert "no launch to compare" in run(COMMAND, "diff", *option, "whole", "whole", status=2).stderr


def test_a_launch_with_no_time_is_never_passed_over_in_silence() -> None:
    Recording().launch().save("before/1.clpmu")
    Recording().launch().add(5, 0, 2, 1, 0, 0, 1).save("after/1.clpmu", unfinished=1)
    assert "time of k has no value any more" in alarms()
    assert "The time of 1 cannot be compared" in " ".join(
        run(COMMAND, "diff", "after", "before").stdout.split()
    )


def test_every_format_says_that_the_devices_differ() -> None:
    Workload("H100").kernel("k", around(MS)).save("before")
    Workload("H200").kernel("k", around(MS)).save("after")
    for name in "table", "markdown", "csv", "json":
        for after, is_said in ("after", True), ("before", False):
            finished = run(COMMAND, "diff", "--format", name, "before", after)
            assert ("devices differ" in finished.stdout + finished.stderr) == is_said


def test_markdown_is_a_table_in_which_names_stay_text() -> None:
    for side, time_ns in ("before", MS), ("after", 2 * MS):
        Workload().kernel("a|`<b>\x1b", around(time_ns)).kernel("@all", around(MS)).save(side)
    run(COMMAND, "diff", "--threshold", 5, "-o", "out.md", "before", "after", status=1)
    text = Path("out.md").read_text()
    assert text == run(COMMAND, "diff", "--format", "markdown", "before", "after").stdout
    assert text.startswith("**Of 2 kernels, at a threshold of 5%: 1 worse")
    assert {line.count("|") for line in text.splitlines() if "|" in line} == {10}
    assert "| `@all` | 20 | 1.00 ms | 1.00 ms | +0.0% |" in text and "| +100% | **worse** |" in text
    assert "<b>" not in text and "\x1b" not in text


def test_recordings_below_a_recording_are_not_left_out_in_silence() -> None:
    for folder in ["before", "before/1", "after"]:
        Workload().kernel("k", around(MS)).save(folder)
    for words in [("diff", "before", "after"), ("report", "before")]:
        assert "such as before/1, are left out" in run(COMMAND, *words).stderr
    assert not run(COMMAND, "report", "before", "before/1").stderr
