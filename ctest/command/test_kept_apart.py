"""Different builds and devices never share a row or a name."""

import json
from pathlib import Path

from recording import Recording
from tool import COMMAND, Row, Word, rows, run


def table(verb: str, *words: Word) -> list[Row]:
    return rows(run(COMMAND, verb, "--format", "csv", *words).stdout)


def values(*words: Word) -> list[tuple[str, int]]:
    found = table("report", *words)
    return sorted((row["device"], int(row["value"])) for row in found if row["counter"] == "events")


def process(file: str, *launches: tuple[str, str, int], host: str = "node") -> None:
    """Each launch is a device's name, its identity, and a count."""
    recording = Recording(host)
    for device, identity, count in launches:
        recording.launch(device, identity, {"events": count})
    recording.save(f"{file}.clpmu")


def test_ten_thousand_builds_all_get_a_row_and_a_name() -> None:
    recording = Recording()
    for build in range(10_000):
        # Each pair of builds has the same top 32 bits.
        recording.launch(counts={"events": build}, build=(build // 2 + 1) << 32 | build)
    recording.save("run.clpmu")
    names = {row["build"]: int(row["value"]) for row in table("report", "--by", "variant", "run.clpmu")}
    assert sorted(names.values()) == list(range(10_000))
    assert (names["b00000001"], names["b0000000100000001"]) == (0, 1)
    assert names == {row["build"]: int(row["value"]) for row in table("report", "--per-launch", "run.clpmu")}
    as_json = run(COMMAND, "report", "--by", "variant", "--format", "json", "run.clpmu").stdout
    assert names == {row["build"]: row["value"] for row in json.loads(as_json)}
    assert run(COMMAND, "report", "--by", "variant", "run.clpmu").stdout.count("k  build b") == 10_000
    assert "9,992 more variants" in run(COMMAND, "report", "--by", "variant", "--top", 8, "run.clpmu").stdout


def test_processes_that_each_see_one_gpu_stay_apart_in_every_report() -> None:
    process("run/1", ("GPU", "b", 20))
    process("run/2", ("GPU", "a", 1))
    for view in [[], ["--per-launch"], ["--by", "variant"], ["--by", "rank"]]:
        assert values(*view, "run") == [("GPU", 1), ("GPU #2", 20)]
        assert "GPU #2" in run(COMMAND, "report", *view, "run").stdout
    for picture in ["trace", "html"]:
        assert "GPU #2" in run(COMMAND, "report", "--format", picture, "run").stdout


def test_one_device_has_one_name_whatever_its_processes_called_it() -> None:
    process("run/1", ("GPU", "a", 300))
    process("run/2", ("GPU", "b", 1), ("GPU #2", "a", 20))
    assert values("run") == [("GPU", 1), ("GPU #2", 320)]


def test_two_runtimes_that_use_one_name_get_their_own_counter_tracks() -> None:
    process("run/1", ("cpu", "opencl:PoCL:0", 1), ("cpu", "opencl:PoCL #2:0", 20))
    assert sorted(value for _, value in values("run")) == [1, 20] and len(dict(values("run"))) == 2
    events = json.loads(run(COMMAND, "report", "--format", "trace", "run").stdout)["traceEvents"]
    assert len({event["name"] for event in events if event["ph"] == "C"}) == 2


def test_hosts_and_old_recordings_add_up() -> None:
    process("run/1", ("GPU", "a", 1), host="one")
    process("run/2", ("GPU", "b", 20), host="two")
    process("old/1", ("GPU", "", 300))
    assert values("run") == [("GPU", 21)] and values("run", "old") == [("GPU", 321)]


def test_diff_matches_devices_by_identity_and_else_by_name() -> None:
    def pairs(before: str, after: str) -> list[tuple[str, str]]:
        return sorted((row["before"], row["after"]) for row in table("diff", "-e", "events", before, after))

    process("both/1", ("GPU", "a", 1))
    process("both/2", ("GPU", "b", 20))
    process("swapped/1", ("GPU", "b", 21), ("GPU #2", "a", 2))
    process("elsewhere/1", ("GPU", "x", 3), ("GPU #2", "y", 22), host="other")
    process("one/1", ("another GPU", "z", 4))
    process("old/1", ("GPU", "", 5))
    assert pairs("both", "swapped") == [("1", "2"), ("20", "21")]
    assert pairs("both", "elsewhere") == [("1", "3"), ("20", "22")]
    assert pairs("old", "one") == [("5", "4")]
    assert (
        "events of k on GPU rose"
        in run(COMMAND, "diff", "--threshold", 50, "both", "swapped", status=1).stderr
    )


def test_an_old_recording_keeps_its_columns_and_build_names() -> None:
    recording = Path(__file__).with_name("version1.clpmu")
    assert "device" not in table("report", "--by", "rank", recording)[0]
    assert {len(row["build"]) for row in table("report", recording)} == {9}
