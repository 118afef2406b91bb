"""Installing as a user would: with PyPI's build tools, and Rust compiled from nothing."""

from python_package import NO_RUST, check_installation, git_url, install, new_environment, sdist
from tool import run


def test_a_git_url_gives_counts_and_cupti() -> None:
    environment = new_environment()
    install(environment, git_url())
    # Later CUPTIs list no chip without NVIDIA's driver.
    install(environment, "clpmu[nvidia]", "nvidia-cuda-cupti<13.2")
    command = environment / "bin/clpmu"
    check_installation(command, environment / "bin/python")
    listed = run(
        command, "list", "--chip", "GH100", "dram__bytes_read", env={"PATH": NO_RUST, "VIRTUAL_ENV": ""}
    )
    assert "dram__bytes_read.sum" in listed.stdout


def test_the_sdist_gives_counts() -> None:
    environment = new_environment()
    install(environment, sdist())
    check_installation(environment / "bin/clpmu", environment / "bin/python")
