"""Several passes in one run, on the stand-in for a GPU. Its kernels really run, on PoCL."""

from repeated import REPEATED, check_repeated, check_spread, check_waits
from stand_in_gpu import stand_in


def test_results_stay_the_same_and_each_launch_gets_every_pass() -> None:
    check_repeated(REPEATED, "pocl", stand_in())


def test_what_cannot_be_repeated_is_spread_over_launches() -> None:
    obstacles = {"prints": "printf", "shared_memory": "shared virtual memory", "from_a_binary": "source"}
    check_spread(obstacles, "pocl", stand_in())


def test_no_wait_is_added_and_threads_keep_their_results() -> None:
    check_waits("pocl", stand_in())
