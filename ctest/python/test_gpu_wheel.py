"""The installed wheel on a real NVIDIA GPU. With CLPMU_TEST_WHEEL, this needs no build and no network."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest
from python_package import SCRIPTS, install, new_environment, wheel


def test_the_wheel_counts_a_pytorch_operation_on_1_gib() -> None:
    torch = importlib.util.find_spec("torch")
    if not (torch and torch.origin and Path("/dev/nvidiactl").exists()):
        pytest.skip("this needs PyTorch and an NVIDIA GPU")
    environment = new_environment()
    install(environment, "--no-index", wheel())
    # The fresh environment borrows PyTorch, and the CUPTI that came with it.
    site = next(environment.glob("lib/*/site-packages"))
    (site / "borrowed.pth").write_text("\n".join(folder for folder in sys.path if "-packages" in folder))
    subprocess.run([environment / "bin/python", SCRIPTS / "on_pytorch.py"], check=True)
