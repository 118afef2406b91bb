"""What libclpmu-embed holds, and a runtime that links it under each of libclpmu's routes."""

import re
from pathlib import Path

import pytest
from tool import BIN, BUILD, COMMAND, LAUNCHES, LIBRARY, ROOT, Variables, launch_counts, only, rows, run

EMBED = BUILD / "libclpmu-embed.so.0"
SETTINGS: Variables = {"CLPMU_EVENTS": "page-faults", "CLPMU_FORMAT": "csv"}


def prototypes() -> dict[str, str]:
    return dict(re.findall(r"^function (\w+) = (.*)", (ROOT / "ctest/abi/baseline.txt").read_text(), re.M))


def test_it_exports_the_headers_functions_and_interposes_nothing() -> None:
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", EMBED).stdout.split()
    assert set(exported) == {*prototypes(), "clpmu_embed_claim_gpus"}
    needed = re.findall(r"NEEDED.*\[(\w+)", run("readelf", "--dynamic", EMBED).stdout)
    assert "libc" in needed and set(needed) <= {"libc", "libgcc_s", "ld", "libm", "libdl", "libpthread"}


def test_it_holds_no_session_or_report_and_cannot_change_the_environment() -> None:
    symbols = run("nm", "--demangle", EMBED).stdout
    assert "clpmu::backend" in symbols
    assert not re.findall(r"clpmu::(?:session|report|record)\b| U (?:set|put|unset|clear)env\b", symbols)
    assert run(LAUNCHES, "pages", env={**SETTINGS, "LD_PRELOAD": EMBED}).stderr == ""


def test_every_argument_and_result_travels_as_one_word() -> None:
    """The forwarders pass on machine words. The one structure that is passed by value has four bytes."""
    types = {part.strip() for text in prototypes().values() for part in re.split("[(),]", text)}
    odd = {name for name in types if "*" not in name and re.search(r"float|double|struct|union|\.\.\.", name)}
    assert odd == {"struct cl_set_device_clock_mode_input_amd"}


def test_a_drivers_named_workers_reach_the_library_that_counts() -> None:
    """The client checks its exact count and the scope. Its look-ups get libclpmu's functions."""
    routes: list[Variables] = [
        {"LD_PRELOAD": LIBRARY},
        {"OPENCL_LAYERS": LIBRARY},
        {"LD_PRELOAD": f"{EMBED}:{LIBRARY}"},
        {"LD_PRELOAD": EMBED, "OPENCL_LAYERS": LIBRARY},
    ]
    for route in routes:
        run(BIN / "icd_client", "page_faults_are_exact", runtime="example", env=route)


def test_a_program_that_links_both_is_counted_once() -> None:
    table = rows(run(BIN / "launches_embed_first", "pages", env=SETTINGS).stderr)
    assert launch_counts(table) == {"touch": 2, "noise": 20}
    assert abs(int(only(table, kernel="touch")["median"]) - 256) <= 4


def test_the_command_and_a_runtime_share_a_gpu() -> None:
    if not (BIN / "gpu_owner").exists():
        pytest.skip("libhsa-runtime-dev or libhsakmt-dev is not installed")
    simulated = {"LD_LIBRARY_PATH": f"{BUILD}/simulated/driver:{BUILD}/simulated/aqlprofile"}
    options = ["-e", "SQ_WAVES", "--per-launch", "-o", "out.csv", "--"]
    run(
        COMMAND,
        "stat",
        *options,
        BIN / "gpu_owner",
        "launches_beside_its_own_window",
        runtime="none",
        env=simulated,
    )
    first, inside, last = rows(Path("out.csv").read_text())
    assert [(row["value"], row["status"]) for row in (first, last)] == [("10", "exact"), ("20", "exact")]
    # The runtime's window has the registers during the second launch.
    assert inside["value"] == "" and "window" in inside["reason"]
