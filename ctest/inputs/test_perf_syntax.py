"""perf's event syntax: against what the real perf accepts and opens, and against pages touched."""

import os
import platform
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest
from tool import BIN, COMMAND, LAUNCHES, LIBRARY, Row, Word, has_pmu, need, only, rows, run, stat

# The fields of perf_event_attr that are not 0, and `follows` for a member of another's group.
Attributes = dict[str, int]

COMPARED = (
    "type",
    "config",
    "config1",
    "config2",
    "bp_type",
    "pinned",
    "exclusive",
    "exclude_idle",
    "follows",
)
LEVELS = ("exclude_user", "exclude_kernel", "exclude_hv")
MACHINES = ("exclude_host", "exclude_guest")
FIELD_ALIASES = {"bp_addr": "config1", "bp_len": "config2"}

# perf's plain names include the kernel for root, and ours do not. So only written levels are compared.
WITH_LEVELS = """
    faults:u faults:k faults:uk faults:ku faults:ukh faults:uh faults:kh faults:uD faults:ke faults:uI
    faults:upp faults//u faults/name=pf/k faults/period=1000/uk software/config=2/u
    software/config=5,name=x/k 1:2:u 1:6:ukh {faults,minor-faults}:u {faults:k,minor-faults}:u
    {faults:u,minor-faults:k}:D mine{faults,major-faults}:ukhW cycles:u cycles:k instructions:ukh r1a8:k
    r1a8/name=x/uk LLC-load-misses:uk cycles/period=10/u mem:0x1000:rw:u mem:0x1000/8:w:uk
"""
WITH_MACHINES = """
    cycles:uG cycles:uH cycles:kGH cycles:ukhG r1a8:uG branches/name=b/kH
"""
PLAIN = """
    cpu-clock task-clock page-faults faults context-switches cs cpu-migrations migrations minor-faults
    major-faults alignment-faults emulation-faults cgroup-switches cycles cpu-cycles instructions
    cache-references cache-misses branches branch-instructions branch-misses bus-cycles
    stalled-cycles-frontend idle-cycles-backend ref-cycles faults: faults// faults:D faults:e faults:De
    faults:I faults:H faults:GH faults:p faults:ppp faults:P faults:S faults:W faults:b cs:k cs:ukh
    task-clock:uk task-clock:ukhD page-faults/name=pf/ faults/name='a:b=c,d'/ faults/period=0x10,name=x/
    faults/percore/ faults/metric-id=x/ faults/config=5/ software/config=2/ software/config=0x3/
    software/config=1,period=100000/ software/r2/ 1:2 0x1:0x2/name=x/ 0:1 3:0x10002 4:0x1c0 r1a8 r20000038f
    cycles/config1=1/ {faults} {task-clock,page-faults} {faults,cs}:W {faults,cs}:D {faults:D,cs}
    {faults,cs}:e {cs,faults/name=pf/,software/config=5/}:S {faults,mem:0x1000:w} mem:0x1000 mem:4096:w
    mem:0x1000:x mem:0x1000/8 mem:0x1000/2:w mem:0x1000:wr mem:0x1000:r mem:0x1000/3 L1-dcache-loads
    L1-dcache-store-misses L1-icache-prefetches dTLB-load-misses iTLB-loads branch-loads node-stores l1d
    l1-d-miss l1d-misses-load L1-data-write-refs l1i-speculative-load L1-instruction-read-ops L2-read-miss
    LLC Data-TLB-speculative-read d-tlb-store-access i-tlb-miss Instruction-TLB bpu btb-misses bpc-Reference
    branch-miss node-loads/name=x/
"""
OF_MSR = """
    msr/tsc/ msr/event=0/ tsc tsc/name=x/ msr/tsc,name=x/ukh msr/tsc/D {faults:ukh,msr/tsc/} {msr/tsc/,cs}
"""
TRACEPOINTS = """
    sched:sched_switch sched:sched_switch:k sched:sched_switch:D sch*:sched_wak?up sched:sched_sw*
    {sched:sched_switch,faults}
"""

# perf takes these. They would give no count or a false one, so we say why not.
EXPLAINED = {
    "faults:h": "would read 0",
    "cs:u": "would read 0",
    "task-clock:u": "cannot tell user space from the kernel",
    "{task-clock,faults}:k": "cannot tell user space from the kernel",
    "faults:G": "cannot tell a guest from the host",
    "{faults,cs:D}": "after the closing brace",
    "duration_time": "`time`",
    "user_time": "use task-clock",
    "system_time": "use task-clock",
    "dummy": "always reads 0",
    "bpf-output": "always reads 0",
    "software/config=9/": "always reads 0",
    "software/config=99/": "no event has the type 1",
    "software//": "name an event or terms",
    "breakpoint/config=0/": "mem:ADDRESS",
}

SAMPLING_TERMS = """
    freq=10 time=1 call-graph=fp stack-size=8 max-stack=3 nr=3 inherit no-inherit overwrite no-overwrite
    branch_type=any aux-output aux-sample-size=8
"""

# Neither takes these.
MISTAKES = {
    "faults:uu": "not a modifier",
    "faults:z": "not a modifier",
    "faults:pppp": "not a modifier",
    "faults/name=x/z": "not a modifier",
    "faults/period=x/": "takes a number",
    "faults/name=/": "write name=NAME",
    "faults/bogus=1/": "'bogus' is no term",
    "software/config=x/": "write config=N",
    "software/faults/": "'faults' is no term",
    "nowhere/config=1/": "no event or PMU called 'nowhere'",
    "faults/name=x": "close it with a slash",
    "{}": "the group is empty",
    "{faults,{cs}}": "cannot hold another",
    "{faults,cs}u": "after '}'",
    "{faults,cs}:z": "not a modifier",
    "{faults,page-fualts}": "did you mean page-faults",
    "page*": "wildcard is for tracepoints",
    "iTLB-stores": "has no stores",
    "mem:0x1000:q": "mem:ADDRESS",
} | {f"faults/{term}/": "is for `perf record`" for term in SAMPLING_TERMS.split()}


@dataclass
class Outcome:
    """What clpmu made of one spelling."""

    is_refused: bool
    reasons: list[str]
    opened: list[Attributes]


def with_tracefs(*words: str | Path) -> list[str]:
    """perf mounts tracefs if it may, so root runs both tools with mounts of their own."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        return [str(word) for word in words]
    mount = 'test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing; exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "-", *map(str, words)]


def opened_by_perf(spelling: str) -> list[Attributes] | None:
    """The attempts that worked, or else the first. None if perf refuses the spelling."""
    finished = run(*with_tracefs(need("perf"), "stat", "-vv", "-e", spelling, "true"), status=None)
    attempts: list[tuple[bool, Attributes]] = []
    for block in finished.stderr.split("perf_event_attr:")[1:]:
        fields = re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(0x[0-9a-f]+|\d+)\b", block, re.MULTILINE)
        attributes = {name: int(value, 0) for name, value in fields}
        attributes["follows"] = not re.search(r"group_fd -1\b", block)
        attempts.append(("sys_perf_event_open failed" not in block, attributes))
    worked = [attributes for has_worked, attributes in attempts if has_worked]
    return worked or [attributes for _, attributes in attempts[:1]] or None


def opened_by_us(spellings: Sequence[str]) -> dict[str, Outcome]:
    """What strace sees last for each spelling: the events that count, or else the attempt that failed."""
    watch = ["-o", "calls", "-v", "-X", "raw", "-e", "trace=perf_event_open,getsid"]
    printed = run(*with_tracefs(need("strace"), *watch, BIN / "open_events", *spellings)).stdout
    lines = [line.split("\t") for line in printed.splitlines()]
    outcomes = {}
    for number, (spelling, calls) in enumerate(
        zip(spellings, Path("calls").read_text().split("getsid"), strict=False), 1
    ):
        members = [(name, reason) for own, name, reason in lines if int(own) == number]
        opened = []
        for fields, leader in re.findall(r"perf_event_open\(\{(.*)\}, \d+, -1, (-?\d+),", calls):
            attributes = {FIELD_ALIASES.get(name, name): value for name, value in numbers_in(fields).items()}
            opened.append(attributes | {"follows": leader != "-1"})
        reasons = [reason for _, reason in members if reason]
        outcomes[spelling] = Outcome(members[0][0] == "refused", reasons, opened[-len(members) :])
    return outcomes


def numbers_in(fields: str) -> Attributes:
    """strace writes a config in parts, such as `1<<16|0<<8|0x2`."""

    def number(text: str) -> int:
        parts = (part.partition("<<") for part in text.split("|"))
        return sum(int(value, 0) << int(shift or 0) for value, _, shift in parts)

    return {name: number(value) for name, value in re.findall(r"(\w+)=(\d[0-9a-fx<|]*)", fields)}


def check_same_attributes(spellings: str, fields: Sequence[str]) -> None:
    def compared(events: list[Attributes]) -> list[Attributes]:
        return [{name: int(event[name]) for name in fields if event.get(name)} for event in events]

    for spelling, ours in opened_by_us(spellings.split()).items():
        perfs = opened_by_perf(spelling)
        assert perfs and not ours.is_refused, f"{spelling}: {ours.reasons}"
        if "*" in spelling:
            # The order is free, and so is our way of reading loose events in one group.
            for events in (perfs, ours.opened):
                events[:] = sorted(
                    (event | {"follows": 0} for event in events), key=lambda event: event["config"]
                )
        assert compared(ours.opened) == compared(perfs), spelling


def need_root_on_plain_x86() -> None:
    if os.geteuid() != 0:
        pytest.skip("without privilege, perf changes what it is asked for")
    if platform.machine() != "x86_64" or Path("/sys/bus/event_source/devices/cpu_core").exists():
        pytest.skip("clpmu opens more than perf on Arm, and for several kinds of core")


def test_opens_what_perf_opens() -> None:
    need_root_on_plain_x86()
    check_same_attributes(PLAIN, COMPARED)
    check_same_attributes(WITH_LEVELS, COMPARED + LEVELS)
    check_same_attributes(WITH_MACHINES, COMPARED + LEVELS + MACHINES)


def test_opens_what_perf_opens_on_another_pmu() -> None:
    need_root_on_plain_x86()
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this needs x86's msr PMU")
    check_same_attributes(OF_MSR, COMPARED + LEVELS)


def test_opens_the_tracepoints_that_perf_opens() -> None:
    need_root_on_plain_x86()
    if run(*with_tracefs("test", "-r", "/sys/kernel/tracing/events/sched"), status=None).returncode:
        pytest.skip("tracefs cannot be read")
    check_same_attributes(TRACEPOINTS, COMPARED)


def test_says_why_it_does_not_count_what_perf_takes() -> None:
    for spelling, ours in opened_by_us(list(EXPLAINED)).items():
        assert opened_by_perf(spelling), spelling
        assert EXPLAINED[spelling] in ours.reasons[0] and not ours.opened, f"{spelling}: {ours}"


def test_refuses_what_perf_refuses() -> None:
    for spelling, ours in opened_by_us(list(MISTAKES)).items():
        assert opened_by_perf(spelling) is None, spelling
        assert ours.is_refused and MISTAKES[spelling] in ours.reasons[0], f"{spelling}: {ours}"


def test_the_command_names_a_mistake_before_the_program_starts() -> None:
    for spelling in ["faults/bogus=1/", "nowhere/config=1/", "{faults,page-fualts}", "{faults,cs}u", "page*"]:
        refusal = run(COMMAND, "stat", "-e", spelling, "--", "touch", "started", status=2).stderr
        assert MISTAKES[spelling] in " ".join(refusal.split()) and not Path("started").exists()
    assert "never closed" in run(COMMAND, "stat", "-e", "cs,{faults", "--", "true", status=2).stderr
    refusal = run(COMMAND, "stat", "-e", "{faults,ipc}", "--", "true", status=2).stderr
    assert "ipc is not one; name it outside the braces" in refusal


LIST = (
    "{task-clock,faults/name=pf/}:W,software/config=5,period=9/,faults:D,"
    "{1:2,minor-faults/name=pf/},duration_time"
)
PAGE_ROWS = ["pf", "minor-faults", "page-faults:D", "page-faults", "pf.2"]


def check_pages(table: list[Row], launches: int = 1) -> None:
    assert [row["counter"] for row in table] == ["task-clock", *PAGE_ROWS, "time"]
    assert all(row["status"] == "exact" and int(row["value"]) > 0 for row in table)
    for name in PAGE_ROWS:
        assert abs(int(only(table, counter=name)["value"]) - 256 * launches) <= 4 * launches


def second_touch(table: list[Row]) -> list[Row]:
    return [row for row in table if (row["kernel"], row["launch"]) == ("touch", "2")]


def test_counts_pages_by_every_route() -> None:
    Path("mine.ini").write_text("[mine]\ncounters = " + LIST.replace(",", ",\n  ", 1))
    for words in (["-e", LIST], ["-e", LIST, "--replay"], ["--metrics", "mine.ini", "-e", "mine"]):
        check_pages(second_touch(stat(*words, "--per-launch", "--", LAUNCHES, "pages")))
    run(LAUNCHES, "pages", env={"LD_PRELOAD": LIBRARY, "CLPMU_EVENTS": LIST, "CLPMU_OUTPUT": "recording/"})
    check_pages(
        second_touch(rows(run(COMMAND, "report", "--per-launch", "--format", "csv", "recording").stdout))
    )


def test_a_name_can_be_used_in_formulas_and_outlasts_its_file() -> None:
    Path("mine.ini").write_text("[kib]\nformula = 4 * PF + 0 * {a:b=c,d}\n[half]\nformula = kib / 2")
    events = "half,{cpu-clock/name='a:b=c,d'/,faults/name=pf/}"
    run(COMMAND, "record", "-o", "run", "--metrics", "mine.ini", "-e", events, "--", LAUNCHES, "pages")
    Path("mine.ini").unlink()
    table = second_touch(rows(run(COMMAND, "report", "--per-launch", "--format", "csv", "run").stdout))
    assert {row["counter"] for row in table} == {"pf", "a:b=c,d", "half"}
    assert float(only(table, counter="half")["value"]) == 2 * int(only(table, counter="pf")["value"]) >= 512


def test_rows_can_be_sorted_by_a_given_name() -> None:
    words: list[Word] = [COMMAND, "stat", "-e", "faults/name=pf/", "--sort"]
    assert "touch" in run(*words, "pf", "--", LAUNCHES, "touch").stderr
    assert "--sort takes" in run(*words, "pg", "--", LAUNCHES, "touch", status=2).stderr


def test_a_metric_takes_its_counters_from_a_group() -> None:
    table = second_touch(
        stat("-e", "page-fault-rate,faults,{faults,task-clock}", "--per-launch", "--", LAUNCHES, "pages")
    )
    assert [row["counter"] for row in table] == ["page-faults", "task-clock", "page-fault-rate"]
    assert float(table[2]["value"]) > 0


def test_a_group_is_counted_whole_or_says_why_not() -> None:
    if has_pmu():
        pytest.skip("this machine has a PMU")
    events = "{faults,cycles},{minor-faults,instructions}:W,faults"
    table = second_touch(stat("-e", events, "--per-launch", "--", LAUNCHES, "pages"))
    reason = only(table, counter="page-faults.2", status="unavailable", value="")["reason"]
    assert "{page-faults,cycles}" in reason and "no hardware PMU" in reason and ":W" in reason
    assert only(table, counter="instructions")["status"] == "unavailable"
    for name in ("minor-faults", "page-faults"):
        assert abs(int(only(table, counter=name, status="exact")["value"]) - 256) <= 4


def test_a_set_shows_a_members_mistake() -> None:
    Path("mine.ini").write_text("[mine]\ncounters = faults, faults:z, sm__cycles_active.sum")
    table = second_touch(stat("--metrics", "mine.ini", "-e", "mine", "--per-launch", "--", LAUNCHES, "pages"))
    assert [row["counter"] for row in table] == ["page-faults", "faults:z"]
    assert "not a modifier" in table[1]["reason"]


def test_lists_what_it_would_count() -> None:
    def listed(pattern: str) -> list[tuple[str, str]]:
        table = rows(
            run(COMMAND, "list", "--format", "csv", pattern, env={"CLPMU_METRICS": "mine.ini"}).stdout
        )
        return [(row["counter"], row["reason"]) for row in table if row["device"] == table[0]["device"]]

    Path("mine.ini").write_text("[kib]\nformula = 4 * pf\n[mine]\ncounters = faults/name=pf/, kib")
    assert listed("{task-clock,faults/name=pf/}:W") == [("task-clock", ""), ("pf", "")]
    assert listed("software/config=2/,faults:D,duration_time") == [
        ("page-faults", ""),
        ("page-faults:D", ""),
        ("time", ""),
    ]
    assert listed("mine") == [("pf", ""), ("kib", "")]
    assert EXPLAINED["user_time"] in listed("user_time")[0][1]
    for spelling in ("cs:u", "faults/freq=10/", "faults/bogus=1/", "{faults,page-fualts}"):
        assert (EXPLAINED | MISTAKES)[spelling] in " ".join(run(COMMAND, "list", spelling).stderr.split())
