"""`clpmu list` and `clpmu check`."""

import json

from tool import COMMAND, has_pmu, only, rows, run


def test_list_has_the_promised_columns_and_numbers() -> None:
    text = run(COMMAND, "list", "--format", "csv").stdout
    assert text.startswith("device,counter,block,event,unit,scope,available,reason,description,passes\n")
    table = rows(text)
    only(table, counter="page-faults", block=0x1001, event=2, available="true", reason="")
    cycles = only(table, counter="cycles", block=0x1000, event=0)
    assert has_pmu() or (cycles["available"] == "false" and "no hardware PMU" in cycles["reason"])
    assert all((row["available"] == "false") == bool(row["reason"]) for row in table)


def test_list_takes_a_pattern() -> None:
    found = json.loads(run(COMMAND, "list", "M*_FAULTS", "--format", "json").stdout)
    assert [(row["counter"], row["available"]) for row in found] == [
        ("minor-faults", True),
        ("major-faults", True),
    ]
    assert "no counter matches" in run(COMMAND, "list", "zzz").stderr


def test_without_opencl_the_host_is_listed_and_check_gives_the_fix() -> None:
    only(
        rows(run(COMMAND, "list", "task-clock", "--format", "csv", runtime="none").stdout), device="host CPU"
    )
    assert "install a driver" in run(COMMAND, "check", runtime="none").stdout


def test_check_fails_only_on_an_invalid_setting() -> None:
    assert "scope 'workers'" in run(COMMAND, "check").stdout
    for name, value in [
        ("CLPMU_EVENTS", "cylces"),
        ("CLPMU_LOG", "loud"),
        ("CLPMU_FORMAT", "xml"),
        ("CLPMU_OUTPUT", "missing/out.csv"),
    ]:
        table = rows(run(COMMAND, "check", "--format", "csv", env={name: value}, status=1).stdout)
        assert name in only(table, status="invalid")["detail"]
