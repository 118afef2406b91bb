"""The installed wheel on a real NVIDIA GPU. With CLPMU_TEST_WHEEL, this needs no build and no network."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from python_package import SCRIPTS, install, new_environment, wheel


def count_an_addition_with(library: str) -> None:
    if not (importlib.util.find_spec(library) and Path("/dev/nvidiactl").exists()):
        pytest.skip(f"this needs {library} and an NVIDIA GPU")
    environment = new_environment()
    install(environment, "--no-index", wheel())
    # The fresh environment borrows the library, and any CUPTI that came with it.
    site = next(environment.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text("\n".join(folder for folder in sys.path if "-packages" in folder))
    subprocess.run([environment / "bin/python", SCRIPTS / "on_cuda.py", f"on_{library}"], check=True)


def test_the_wheel_counts_a_pytorch_operation_on_1_gib() -> None:
    count_an_addition_with("torch")


def test_the_wheel_counts_a_cupy_operation_on_1_gib() -> None:
    count_an_addition_with("cupy")
