"""The trace for Perfetto."""

import json
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from recording import Recording
from tool import BIN, COMMAND, LAUNCHES, Word, rows, run

HOSTILE = '<img src=x onerror="document.title=1">\x1b[2J'
Element = dict[str, Any]


def elements_of(*words: Word) -> list[Element]:
    run(COMMAND, words[0], "--format", "trace", "-o", "out.json", *words[1:])
    elements: list[Element] = json.loads(Path("out.json").read_text(), parse_float=Decimal)["traceEvents"]
    return elements


def nested_slices(elements: list[Element]) -> dict[str, list[Element]]:
    """The slices of each track, by its name. Any two of a track must be apart, or one inside the other."""
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in elements if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for piece in sorted((e for e in elements if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"])):
        tracks[piece["pid"], piece["tid"]].append(piece)
    for pieces in tracks.values():
        open_until: list[Decimal] = []
        for piece in pieces:
            open_until = [end for end in open_until if end > piece["ts"]]
            assert all(piece["ts"] + piece["dur"] <= end for end in open_until), piece
            open_until.append(piece["ts"] + piece["dur"])
    return {names[track]: pieces for track, pieces in tracks.items()}


def test_the_trace_has_queues_slices_and_counter_tracks() -> None:
    elements = elements_of("stat", "-e", "page-faults", "--", LAUNCHES, "pages", 0, HOSTILE)
    [slices] = [pieces for name, pieces in nested_slices(elements).items() if name.startswith("queue 1 on ")]
    assert [piece["name"] for piece in slices] == 18 * ["noise"] + ["touch", "noise", "touch", "noise"]
    assert abs(slices[-2]["args"]["page-faults"]["value"] - 256) <= 4
    assert slices[-2]["args"]["global_size"] == "256"
    assert Counter(element["ph"] for element in elements)["C"] == 22
    assert HOSTILE in elements[0]["args"]["name"]


@pytest.mark.parametrize("runtime", ["pocl", "rusticl"])
@pytest.mark.parametrize("events", ["time", "page-faults"])
def test_real_programs_lose_no_event_and_their_slices_nest(runtime: str, events: str) -> None:
    for program, case in [("phases", "nested"), ("activities", "buffers"), ("activities", "threads")]:
        run(COMMAND, "record", "-e", events, "-o", case, "--", BIN / program, case, runtime=runtime)
        counts: Counter[str] = Counter()
        for row in rows(run(COMMAND, "report", "--by", "activity", "--format", "csv", case).stdout):
            counts[row["activity"]] += int(row["count"]) if row["time_ns"] else 0
        counts["range"] = 4 if program == "phases" else 0
        tracks = nested_slices(elements_of("report", case))
        assert Counter(piece["cat"] for pieces in tracks.values() for piece in pieces) == counts
        assert counts["wait"] and counts["build"]


def test_kernels_that_run_side_by_side_on_one_queue_are_both_shown() -> None:
    elements = elements_of("stat", "-e", "time", "--", BIN / "activities", "side_by_side")
    _, one, other = sorted((e for e in elements if e.get("cat") == "kernel"), key=lambda e: e["ts"])
    if one["ts"] + one["dur"] <= other["ts"]:
        pytest.skip("the runtime ran the kernels one after the other")
    assert one["tid"] != other["tid"] and any("(row 2) on" in name for name in nested_slices(elements))


def test_commands_that_overlap_take_rows_of_their_own() -> None:
    recording = Recording().started(0, 10**18)
    # The third is recorded late, and fits between two others.
    for start, duration in [(1000, 1000), (5000, 1000), (2000, 3000), (1500, 1000), (1600, 100)]:
        recording.launch(span=(start, duration))
    recording.transfer((900, 500), size=4096).wait((800, 6000)).build((100, 600), options=HOSTILE)
    recording.range("outer/inner", (50, 700)).range("outer", (10, 9000)).save("run/1.clpmu")
    tracks = nested_slices(elements_of("report", "run"))
    assert {name: [(e["name"], e["ts"] * 1000) for e in pieces] for name, pieces in tracks.items()} == {
        "queue 1 on GPU": [("k", 1000), ("k", 2000), ("k", 5000)],
        "queue 1 (row 2) on GPU": [("k", 1500)],
        "queue 1 (row 3) on GPU": [("k", 1600)],
        "queue 1 transfers on GPU": [("clEnqueueWriteBuffer", 900)],
        "thread 1 builds, waits": [("clBuildProgram", 100), ("clFinish", 800)],
        "thread 1 ranges": [("outer", 10), ("inner", 50)],
    }
    assert tracks["queue 1 transfers on GPU"][0]["args"] == {"direction": "to-device", "bytes": 4096}
    assert tracks["thread 1 builds, waits"][0]["args"]["options"] == HOSTILE


def test_hosts_that_booted_at_different_times_share_one_clock() -> None:
    day, now = 86_400 * 10**9, 1_800_000_000 * 10**9
    Recording("a").started(90 * day, now + 5000).launch(span=(90 * day + 2001, 10)).save("run/a.clpmu")
    Recording("b").started(day, now).launch(span=(day + 7002, 10)).save("run/b.clpmu")
    elements = elements_of("report", "run")
    for phase in "XC":
        assert [element["ts"] * 1000 for element in elements if element["ph"] == phase] == [7001, 7002]
