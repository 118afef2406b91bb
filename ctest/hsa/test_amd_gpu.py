"""For the owner of an AMD GPU. Nothing else may use the card meanwhile."""

from pathlib import Path

import pytest
from amd import PROGRAM, verify_first_gpu


def test_a_real_card_counts_and_traces() -> None:
    if not Path("/dev/kfd").exists():
        pytest.skip("there is no AMD GPU")
    assert PROGRAM.exists(), "install HSA's and libhsakmt's headers, and build again"
    verify_first_gpu({})
