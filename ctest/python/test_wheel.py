"""The wheel and the sdist, installed outside the checkout. The Rust code is not compiled again."""

import re
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from python_package import NO_RUST, PIP, check_installation, git_url, install, new_environment, sdist, wheel
from stand_in_gpu import STAND_IN, real_cupti
from tool import ROOT, Word, run

CONSUMER = ROOT / "ctest/package/consumer"
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
ON_GPU = "import clpmu; clpmu.count(device='cuda:1').start()"


def check_contents(built: Path) -> None:
    tag = re.fullmatch(rf"clpmu-{VERSION}-py3-none-(manylinux\w+)\.whl", built.name)
    assert tag and tag[1] in run(sys.executable, "-m", "auditwheel", "show", built).stdout, built.name
    with zipfile.ZipFile(built) as archive:
        headers = {f"clpmu/include/{header.name}" for header in (ROOT / "include").iterdir()}
        assert {"clpmu/py.typed", *headers} <= {*archive.namelist()}
        assert archive.read(f"clpmu-{VERSION}.dist-info/licenses/LICENSE") == (ROOT / "LICENSE").read_bytes()
        metadata = archive.read(f"clpmu-{VERSION}.dist-info/METADATA").decode()
    assert re.search(r'Requires-Dist: nvidia-cuda-cupti>.*extra == "nvidia"', metadata)


def check_inheritance(command: Path) -> None:
    """Python in front of the command would ignore SIGPIPE, and set LC_CTYPE in the C locale."""
    probe = ["sh", "-c", "grep SigIgn /proc/self/status; echo $LC_CTYPE; kill -TERM $$"]
    bare, measured = (
        run("env", "-u", "LC_ALL", "-u", "LC_CTYPE", "LANG=C", *launcher, *probe, status=-15).stdout
        for launcher in [[], [str(command), "stat", "--"]]
    )
    assert bare == measured and command.read_bytes().startswith(b"\x7fELF")


def check_building_against(python: Path) -> None:
    def ask(*options: str) -> list[str]:
        return run(python, "-m", "clpmu", *options).stdout.split()

    for option, library in [("--libs", "libclpmu.so.0"), ("--embed-libs", "libclpmu-embed.so.0")]:
        run("cc", CONSUMER / "count.c", *ask("--cflags", option), "-o", "count")
        assert abs(int(run("./count").stdout) - 1000) <= 4
        assert f"[{library}]" in run("readelf", "--dynamic", "count").stdout
    run("cmake", "-S", CONSUMER, "-B", "consumer", f"-DCMAKE_PREFIX_PATH={ask('--prefix')[0]}")
    run("cmake", "--build", "consumer")
    for program in ["consumer/count", "consumer/count_embedded"]:
        assert abs(int(run(program).stdout) - 1000) <= 4


def check_finds_cupti(command: Path, python: Word, site: Path, **variables: Word) -> None:
    """Puts CUPTI where the `nvidia` extra would, and checks that the command and the library load it."""
    (site / "nvidia").mkdir()
    (site / "nvidia/cu13").symlink_to(real_cupti().parent)
    env = {"PATH": NO_RUST, "HOME": Path.cwd(), "VIRTUAL_ENV": "", "LD_DEBUG": "files", **variables}
    programs: list[list[Word]] = [[command, "list", "--chip", "GH100", "gr__ctas"], [python, "-c", ON_GPU]]
    for words in programs:
        loaded = run(*words, env=env | {"LD_LIBRARY_PATH": STAND_IN.parent}, status=None).stderr
        # A toolkit's comes first.
        own_or_toolkits = (
            rf"calling init: ({re.escape(str(site))}/nvidia/cu13/lib|/usr/\S*|/opt/\S*)/libcupti"
        )
        assert re.search(own_or_toolkits, loaded), words


def test_the_wheel_counts_in_a_fresh_environment_and_wherever_else_pip_puts_it() -> None:
    built, environment = wheel(), new_environment()
    check_contents(built)
    install(environment, "--no-index", built, env={"PATH": NO_RUST})
    command, python = environment / "bin/clpmu", environment / "bin/python"
    check_installation(command, python)
    check_inheritance(command)
    check_building_against(python)
    check_finds_cupti(command, python, next(environment.glob("lib/*/site-packages")))
    # As pipx offers it.
    Path("clpmu").symlink_to(command)
    check_installation(Path("clpmu").absolute(), python)

    bare, target = new_environment("bare") / "bin/python", Path("a target").absolute()
    run(*PIP, "install", "--no-index", "--target", target, built)
    check_installation(target / "bin/clpmu", bare, PYTHONPATH=target)
    check_finds_cupti(target / "bin/clpmu", bare, target, PYTHONPATH=target)

    # --user has this layout. Another Python's package there, of another version, must be passed over.
    prefix = Path("prefix").absolute()
    run(*PIP, "install", "--no-index", "--prefix", prefix, built)
    site = next(prefix.glob("lib/*/site-packages"))
    for other in [prefix / f"lib/python{number}/site-packages" for number in ["2.7", "3.99"]]:
        (other / "clpmu-0.0.1.dist-info").mkdir(parents=True)
        (other / "clpmu/lib").mkdir(parents=True)
        (other / "clpmu/lib/libclpmu.so.0").touch()
    check_installation(prefix / "bin/clpmu", bare, PYTHONPATH=site)


def test_the_sdist_has_the_source_and_knows_its_version() -> None:
    with tarfile.open(sdist()) as archive:
        archive.extractall(filter="data")
    unpacked = Path(f"clpmu-{VERSION}").absolute()
    for part in ["src", "include", "cmake"]:
        run("diff", "-r", ROOT / part, unpacked / "native" / part)
    run("cargo", "verify-project", "--locked", "--offline", "--manifest-path", unpacked / "native/Cargo.toml")
    plan = run(*PIP, "install", "--dry-run", "--no-build-isolation", "--no-index", unpacked).stdout
    assert f"Would install clpmu-{VERSION}" in plan


def test_a_git_url_with_no_rust_names_the_fix() -> None:
    if shutil.which("cargo", path=f"{NO_RUST}:/usr/local/bin"):
        pytest.skip("the system has a cargo of its own")
    words = [*PIP, "wheel", "--no-build-isolation", "--no-index", git_url()]
    failed = run(*words, env={"PATH": NO_RUST, "HOME": Path.cwd()}, status=1)
    assert "cargo was not found; install it from https://rustup.rs" in " ".join(failed.stderr.split())
