"""A short share of the generated programs. `ctest/generated/run` runs as many as you like."""

from collections import Counter
from dataclasses import replace

from batches import DEVICE_SETS, Batch
from campaign import Campaign
from outcomes import Launch, Outcome, Process
from tool import Row
from verdicts import Report


def check(runtime: str, size: int) -> None:
    """Runs `size` programs with each set of devices and each option, and one program alone."""
    one, *several = DEVICE_SETS[runtime]
    plain = Batch(runtime, range(1, 2), one)
    variants = [
        plain,
        *(replace(plain, devices=devices) for devices in several),
        replace(plain, serializes=False),
        replace(plain, events="time"),
        replace(plain, kernel="touch_a", launches=tuple(range(n, n + 5) for n in range(1, 1000, 7))),
    ]
    campaign = Campaign()
    campaign.run(
        [
            plain,
            *(
                replace(batch, seeds=range(2 + i * size, 2 + (i + 1) * size))
                for i, batch in enumerate(variants)
            ),
        ]
    )
    assert not campaign.failures, campaign.summary()
    assert campaign.statuses["sequential exact"] and campaign.statuses["concurrent exact"], campaign.summary()


def test_programs_on_pocl() -> None:
    check("pocl", 50)


def test_programs_on_current_pocl() -> None:
    check("pocl_current", 50)


def test_programs_on_rusticl() -> None:
    check("rusticl", 22)


def test_programs_on_intels_runtime() -> None:
    check("intel", 30)


def fault_kinds(*changes: Row) -> set[str]:
    """What is found wrong with a report on two launches of 40 pages, whose rows have these `changes`."""
    launches = [Launch(i, 0, 0, "touch_a", 160 + 16 * i, 40, warms_up=False, failed=False) for i in range(2)]
    outcome = Outcome(1, is_sequential=True, allowance=2, results={}, launches=launches)
    right = {
        "kernel": "touch_a",
        "counter": "page-faults",
        "value": "40",
        "status": "exact",
        "reason": "",
        "first": "false",
        "device": "d",
    }
    table = [
        right | {"launch": str(1 + i), "global_size": str(160 + 16 * i)} | change
        for i, change in enumerate(changes)
    ]
    report = Report(Batch("pocl", range(1, 2)), Process({1: outcome}, True, 0, "", table))
    return {fault.kind for fault in report.faults()}


def test_bad_reports_do_not_pass() -> None:
    assert fault_kinds({}, {"value": "42"}) == set()
    assert fault_kinds({}, {"value": "43"}) == {"wrong but exact"}
    assert fault_kinds({}, {"value": "0"}) == {"too few faults"}
    assert fault_kinds({}, {"value": "", "status": "lost"}) == {"no value"}
    assert fault_kinds({}, {"status": "overlapped"}) == {"needlessly overlapped"}
    assert fault_kinds() == fault_kinds({}) == {"launches missing or repeated"}
    assert fault_kinds({}, {"global_size": "160"}) == {"launches missing or repeated"}
    assert fault_kinds({"launch": "2"}, {"launch": "1"}) == {"launches misnumbered"}
    assert fault_kinds({}, {}, {}) == {"row of no launch"}
    assert fault_kinds({}, {"device": "e"}) == {"devices mixed up"}
    for status in ["sequential first", "concurrent overlapped"]:
        campaign = Campaign(statuses=Counter({status: 500}))
        campaign.check_shares()
        assert campaign.failures
