"""A set-uid program takes no setting from whoever starts it. Each test first shows that a plain one does."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from tool import BIN, COMMAND, Finished, Variables, environment

NOBODY = 65534
NATIVE = BIN / "native_hosts"


def start(program: Path, *words: str, set_uid: bool, env: Variables) -> Finished:
    """Runs a copy of `program`. The copy's folder is closed to others, so the user gets it by descriptor."""
    if os.geteuid() != 0:
        pytest.skip("making a set-uid program needs root")
    Path("private").mkdir(mode=0o700, exist_ok=True)
    copy = Path(shutil.copy(program, "private"))
    try:
        copy.chmod(0o4755 if set_uid else 0o755)
        with copy.open("rb") as file:
            finished = subprocess.run(
                [f"/proc/self/fd/{file.fileno()}", *words],
                pass_fds=[file.fileno()],
                user=NOBODY if set_uid else None,
                env=environment("none", env),
                capture_output=True,
                text=True,
                timeout=800,
            )
    finally:
        copy.unlink()
    return finished


@pytest.fixture(autouse=True)
def set_uid_works(own_folder: None) -> None:
    if start(NATIVE, "is_privileged", set_uid=True, env={}).returncode != 0:
        pytest.skip("the set-uid bit has no effect here, as on a nosuid mount")


def hollow(path: str) -> Path:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(BIN / "libhollow_library.so", path)).absolute()


def test_the_library_counts_writes_and_logs_nothing() -> None:
    counting: Variables = {"CLPMU_EVENTS": "faults", "CLPMU_INTERVAL": 1}
    cases: list[Variables] = [
        {**counting, "CLPMU_OUTPUT": "out.csv"},
        {**counting, "CLPMU_OUTPUT": "out/"},
        counting,
        {"CLPMU_LOG": "debug"},
    ]
    for set_uid in [True, False]:
        for settings in cases:
            before = list(Path().iterdir())
            finished = start(NATIVE, "looks_for_everything", set_uid=set_uid, env=settings)
            assert finished.returncode == 0
            assert bool(finished.stderr or list(Path().iterdir()) != before) != set_uid


def test_no_library_is_loaded_from_where_the_caller_says() -> None:
    Path("vendors").mkdir()
    Path("vendors/driver.icd").write_text(f"{hollow('driver.so')}\n")
    places: Variables = {
        "OCL_ICD_VENDORS": Path("vendors").absolute(),
        "LD_LIBRARY_PATH": hollow("lib/libpfm.so.4").parent,
    }
    plain = start(NATIVE, "looks_for_everything", set_uid=False, env=places).stdout
    assert "/driver.so" in plain and "lib/libpfm.so.4" in plain
    finished = start(NATIVE, "looks_for_everything", set_uid=True, env=places)
    assert finished.returncode == 0 and "loaded" not in finished.stdout


def test_libpfms_own_switches_cannot_choose_the_events() -> None:
    forced: Variables = {"LIBPFM_FORCE_PMU": "skl"}
    if start(NATIVE, "looks_for_everything", set_uid=False, env=forced).stdout != "found\n":
        pytest.skip("libpfm4 is not installed, or lacks Intel's names")
    assert (
        "must load libpfm.so.4 itself"
        in start(NATIVE, "looks_for_everything", set_uid=True, env=forced).stdout
    )


def test_cupti_and_rocm_are_not_sought_where_the_caller_says() -> None:
    toolkit = hollow("toolkit/lib/libcupti.so.12").parents[1]
    python = hollow("home/.local/lib/python3/site-packages/nvidia/cu12/lib/libcupti.so.12").parents[6]
    (python / "bin").mkdir()
    (python / "bin/python3").touch()
    places = {
        "CLPMU_CUPTI": toolkit / "lib",
        "CUDA_HOME": toolkit,
        "CUDA_PATH": toolkit,
        "CONDA_PREFIX": toolkit,
        "VIRTUAL_ENV": python,
        "PATH": python / "bin",
        "HOME": python.parent,
    }
    obeyed = 0
    for name, place in places.items():
        obeyed += (
            "loaded" in start(COMMAND, "list", "--chip", "GH100", set_uid=False, env={name: place}).stdout
        )
        assert (
            "loaded" not in start(COMMAND, "list", "--chip", "GH100", set_uid=True, env={name: place}).stdout
        )
    # An installed CUPTI is found before most of them.
    assert obeyed >= 1
    rocm: Variables = {"ROCM_PATH": hollow("rocm/lib/libhsa-runtime64.so.1").parents[1]}
    report = start(COMMAND, "check", "--format", "csv", set_uid=True, env=rocm).stdout
    assert "loaded" not in report and "must load libhsa-runtime64.so.1 itself" in report


def test_every_other_variable_is_ignored() -> None:
    own = "EVENTS FORMAT SERIALIZE LAUNCHES INTERVAL METRICS LOG LIBRARY OUTPUT"
    own += " SAMPLE_INTERVAL_US TRACE_WIDE_LIMITS"
    bad = {
        name: "/no/such (thing"
        for name in [*(f"CLPMU_{name}" for name in own.split()), "HSA_THREAD_TRACE_SELECT_CU"]
    }
    for name, value in bad.items():
        assert start(COMMAND, "check", set_uid=False, env={name: value}).returncode == 1, name
    finished = start(COMMAND, "check", "--format", "csv", set_uid=True, env=bad)
    assert finished.returncode == 0 and "/no/such" not in finished.stdout
