"""The first screen, and the options that choose what it shows."""

import re
from pathlib import Path

from recording import Recording
from tool import COMMAND, LAUNCHES, LIBRARY, ROOT, Word, only, run
from workload import MS, US, Workload, around, line_of, screen, table


def many_kernels(device: str, counters: list[str]) -> None:
    workload = Workload(device)
    counts = dict.fromkeys(counters, 1234)
    for index in range(1, 201):
        workload.kernel(f"k{index}", 4 * [index * MS], counts=counts)
    workload.save("run")


def order(*words: Word) -> list[str]:
    return [row["kernel"] for row in table("report", *words, "run")]


def test_each_moment_of_the_wall_time_is_in_one_part() -> None:
    recording = (
        Recording().started(100 * MS, 0).launch(span=(200 * MS, 100 * MS)).launch(span=(250 * MS, 100 * MS))
    )
    recording.transfer((300 * MS, 150 * MS), 1 << 30).wait((190 * MS, 310 * MS)).build((480 * MS, 320 * MS))
    recording.ended(1100 * MS).save("run/1.clpmu")
    parts = {row["part"]: int(row["time_ns"]) // MS for row in table("report", "--by", "wall", "run")}
    assert parts == {
        "kernels": 150,
        "transfers": 100,
        "compiling": 0,
        "builds": 320,
        "waiting": 40,
        "host": 390,
    }
    text = screen("run")
    assert text.startswith("\nWall time: 1.00 s\n") and "compiling" not in text
    assert line_of(text, "transfers") == ["100 ms", "10.0%", "██", "1.00 GiB to device"]
    recording.save("run/2.clpmu")
    assert "Wall time: 2.00 s, the sum of 2 processes" in screen("run")
    Recording().launch().save("run/old.clpmu")
    assert "Wall time" not in screen("run")
    assert "no wall time" in run(COMMAND, "report", "--by", "wall", "run", status=2).stderr


def test_activities_have_their_own_rows_and_the_default_has_none() -> None:
    recording = Recording().started(0, 0).launch(span=(0, 5 * MS)).wait((0, 6 * MS)).build((0, 7 * MS), "-DA")
    recording.transfer((0, MS), 3_000_000).transfer((0, 2 * MS), 3_000_000).save("run/1.clpmu")
    rows = table("report", "--by", "activity", "run")
    assert [
        (row["activity"], row["name"], row["count"], int(row["time_ns"]) // MS, row["bytes"]) for row in rows
    ] == [
        ("kernel", "k", "1", 5, ""),
        ("transfer", "clEnqueueWriteBuffer", "2", 3, "6000000"),
        ("build", "clBuildProgram", "1", 7, ""),
        ("wait", "clFinish", "1", 6, ""),
    ]
    only(rows, direction="to-device", bytes_per_second=2_000_000_000, max_time_ns=2 * MS)
    only(rows, activity="build", kernels="k")
    assert line_of(screen("--by", "activity", "run"), "clEnqueueWriteBuffer, to-device")[-1] == "2.00 GB/s"
    assert order() == ["k"]


def test_two_hundred_kernels_fit_a_screen_and_the_rest_have_a_line() -> None:
    many_kernels("cpu", ["counter-0"])
    text = screen("run")
    assert line_of(text, "k200")[:6] == ["4", "800 ms", "1.0%", "200 ms", "200 ms", "200 ms"]
    assert line_of(text, "180 more kernels") == ["720", "65.2 s", "81.0%"]
    assert line_of(screen("--top", 3, "run"), "197 more kernels")[0] == "788"
    assert line_of(run(COMMAND, "report", "--top", "all", "run").stdout, "k1")[2] == "<0.1%"
    assert run(COMMAND, "report", "--detail", "run").stdout.count("counter-0") == 200


def test_every_stall_reason_fits_the_screen_too() -> None:
    stalls = re.findall(r"smsp__average_warps\w+\.ratio", (ROOT / "src/model/metric/builtin.ini").read_text())
    many_kernels("GPU", stalls)
    text = screen("run")
    assert (
        sum(line.count("4,936") for line in text.splitlines() if line.startswith("k200")) == len(stalls) > 15
    )
    assert "scoreboard" in text and "__" not in text


def test_long_names_keep_both_ends() -> None:
    name = f"start_{'短' * 200}_end"
    Workload().kernel(name, around(MS)).save("run")
    assert "start_" in screen("run") and "_end " in screen("run")
    assert name in run(COMMAND, "report", "--detail", "run").stdout


def test_rows_can_be_sorted_and_chosen() -> None:
    workload = Workload().kernel("b", [MS, MS, MS, 30 * MS], counts={"events": 5})
    workload.kernel("c", around(2 * MS, 10), counts={"events": 1}).kernel(
        "a", [9 * MS], counts={"events": 50}
    ).save("run")
    for key, expected in {
        "time": "bca",
        "launches": "cba",
        "median": "acb",
        "fastest": "bca",
        "min": "acb",
        "MAX": "bac",
        "name": "abc",
        "Events": "abc",
    }.items():
        assert order("--sort", key) == list(expected), key
        assert [
            line[0]
            for line in screen("--sort", key, "run").splitlines()
            if line[1:3] == "  " and line[0] != " "
        ] == list(expected)
    assert order("--top", 2) == ["b", "c"] and order("--kernel", "a,c") == ["c", "a"]
    assert order("--kernel", "a", "--per-launch") == ["a"]
    assert line_of(screen("--kernel", "a", "run"), "a")[2] == "14.5%"
    only(table("report", "run"), kernel="b", min_time_ns=MS, max_time_ns=30 * MS, min=5, max=5)
    assert (
        "nothing matched --kernel; the recording has c, b, a"
        in run(COMMAND, "report", "--kernel", "x", "run").stderr
    )


def test_an_option_that_cannot_work_is_refused_before_the_program_starts() -> None:
    Workload().kernel("k", [MS]).save("run")
    assert "use one of time, launches" in run(COMMAND, "report", "--sort", "tiem", "run", status=2).stderr
    for words in ["--sort", "page-fualts"], ["--top", "0"], ["--top", "3", "--per-launch"]:
        assert words[0] in run(COMMAND, "stat", *words, "--", "touch", "started", status=2).stderr
    assert not Path("started").exists()


def test_compilation_is_shown_and_does_not_rank() -> None:
    Workload().kernel("brief", 10 * [MS], compile_ns=900 * MS).kernel("costly", 10 * [9 * MS]).save("told")
    assert line_of(screen("told"), "brief")[:6] == ["10", "10.0 ms", "10.0%", "1.00 ms", "1.00 ms", "1.00 ms"]
    only(table("report", "told"), kernel="brief", time_ns=910 * MS, compile_ns=900 * MS)
    workload = Workload().kernel("brief", [401 * MS, *9 * [MS]]).kernel("costly", [409 * MS, *9 * [9 * MS]])
    workload.kernel("once", [100 * MS]).save("untold")
    text = screen("untold")
    assert text.index("costly") < text.index("brief") < text.index("once")
    assert line_of(text, "once")[1:3] == ["<100 ms", "-"]
    assert line_of(text, "(first launches)") == ["3", "900 ms", "90.0%"]
    Workload("GPU").kernel("k", [91 * MS, *9 * [MS]]).save("gpu")
    assert line_of(screen("gpu"), "k")[1] == "100 ms"


def test_skip_first_says_what_it_dropped() -> None:
    Workload().kernel("k", [80 * MS, MS]).kernel("once", [20 * MS]).save("run")
    finished = run(COMMAND, "report", "--skip-first", "run")
    assert (
        finished.stderr
        == "clpmu: --skip-first left out 2 launches, which took 100 ms; nothing is left of once\n"
    )
    assert line_of(finished.stdout, "kernels")[0] == "101 ms"


def test_no_spread_is_absurd() -> None:
    workload = Workload("GPU").kernel("sizes", 6 * [US]).kernel("sizes", 4 * [MS], size=4096)
    workload.kernel("twice", [MS, 2 * MS]).kernel("steady", around(MS, spread=0.08)).save("run")
    for text, column in (screen("run"), 6), (screen("--detail", "run"), 3):
        assert [line_of(text, name)[column] for name in ["sizes", "twice", "steady"]] == ["wide", "-", "±4%"]


def tune() -> None:
    workload = Workload()
    for build in range(1, 301):
        times = 3 * [(10 + abs(build - 250)) * MS]
        workload.kernel(
            "gemm", times, build=build, options=f"-DTYPE=float -D TILE={build}", compile_ns=build * MS
        )
    workload.save("run")


def test_a_tuner_shows_its_fastest_variants_by_their_options() -> None:
    tune()
    fastest = screen("run").split("Fastest of 300 variants of gemm\n")[1].splitlines()[1]
    assert fastest.split() == ["10.0", "ms", "10.0", "ms", "3", "TILE=250"]
    assert (
        only(table("report", "--by", "variant", "--sort", "fastest", "--top", 1, "run"))["options"]
        == "TILE=250"
    )


def test_a_variants_source_can_be_printed() -> None:
    recording = Recording()
    sources = [f"#define TILE {tile}\r\n\tkernel void k() {{}} // \x1b[2J" for tile in (1, 16)]
    for index, source in enumerate(sources, 1):
        recording.launch(build=index << 32).build((0, 1), "-O2", source, index << 32)
    recording.launch(kernel="binary", build=9 << 32).save("run/1.clpmu")
    for variant in "TILE=16", "-DTILE=16 -O2", "b00000002":
        finished = run(COMMAND, "source", "--variant", variant, "run")
        assert finished.stdout == "#define TILE 16\n\tkernel void k() {} // \\u{1b}[2J\n"
        assert finished.stderr == "clpmu: built with -O2\n"
    run(COMMAND, "source", "--variant", "TILE=1", "-o", "k.cl", "run")
    assert Path("k.cl").read_bytes() == sources[0].encode()
    for words, cause in [
        (["--kernel", "k"], "2 builds match"),
        (["--variant", "TILE=3"], "k (TILE=16)"),
        (["--kernel", "binary"], "no source"),
    ]:
        assert cause in run(COMMAND, "source", *words, "run", status=2).stderr


def test_a_real_program_gets_the_same_screen_with_or_without_a_launcher() -> None:
    run(COMMAND, "record", "-o", "run", "--", LAUNCHES, "variants")
    preloaded = run(LAUNCHES, "variants", env={"LD_PRELOAD": LIBRARY, "CLPMU_EVENTS": "default"}).stderr
    for text in screen("run"), preloaded:
        assert line_of(text, "twin")[0] == "12" and line_of(text, "builds")[-1] == "3 builds"
    assert {row["options"] for row in table("report", "--by", "variant", "run")} == {"A", "B"}
    assert run(COMMAND, "source", "--variant", "B", "run").stdout == "kernel void twin(void) {}\n"
    run(COMMAND, "record", "-o", "timed", "-e", "time", "--", LAUNCHES, "variants")
    assert line_of(screen("timed"), "kernel") == [
        "launches",
        "time",
        "share",
        "median",
        "min",
        "max",
        "spread",
    ]


def test_a_value_that_is_not_exact_is_marked_and_a_missing_one_explained() -> None:
    recording = Recording().launch(kernel="exact").add(4, 0, "the buffer overflowed")
    everything = 0x3F800000
    for kernel, reading in {
        "scaled": (1, 7, 0x3F000000),
        "overlapped": (3, 8, everything),
        "lost": (4, 0),
    }.items():
        recording.add(3, 0, 0, kernel, 1, 64, 0, 0, 0, 0, 0).add(5, 0, 1, 1, 2, 0, 1000, *reading)
    recording.save("run/1.clpmu", unfinished=3)
    text = screen("run")
    assert [line_of(text, name)[-1] for name in ["exact", "scaled", "overlapped", "lost"]] == [
        "1",
        "~7",
        "*8",
        "lost [1]",
    ]
    assert all(note in text for note in ["[1] the buffer overflowed", "~ is scaled", "* is overlapped"])
    old = screen(Path(__file__).with_name("version1.clpmu"))
    assert "page-faults: unavailable: no counter is called" in old and "2.50 GiB" in old


def test_kernels_that_lack_values_for_one_cause_share_a_note() -> None:
    recording = Recording()
    for kernel in range(20):
        recording.launch(kernel=f"k{kernel}", counts={"events": 1})
        for _ in range(kernel):
            recording.launch(kernel=f"k{kernel}", counts={"events": None})
    recording.save("run/1.clpmu")
    text = screen("run")
    assert text.count("it overflowed") == 1 and text.count("lost [1]") == 19, text


def test_the_wall_time_says_where_launches_with_no_time_went() -> None:
    recording = Recording().started(0, 0).launch(span=(0, MS)).launch(is_timed=False)
    recording.wait((0, 5 * MS)).ended(10 * MS).save("run/1.clpmu")
    text = screen("run")
    assert line_of(text, "kernels")[-1] == "2 launches of 1 kernel, less 1 with no time"
    assert line_of(text, "waiting")[-1] == "for launches that have no time, or the runtime"


def test_the_wall_time_counts_the_launches_that_are_skipped_below() -> None:
    Workload().kernel("k", around(MS)).save("run")
    assert line_of(screen("--skip-first", "run"), "kernels")[-1] == "19 launches of 1 kernel, and 1 skipped"
