"""Installing clpmu and building against it, outside the checkout."""

import shutil
from pathlib import Path

from snapshot import snapshot_url
from tool import COMMAND, LAUNCHES, ROOT, Word, launch_counts, need, only, rows, run

CONSUMER = ROOT / "ctest/package/consumer"


def build(source: Path, folder: str, *options: Word) -> None:
    run("cmake", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder)


def check_count(program: str, **variables: Word) -> None:
    assert abs(int(run(program, env=variables).stdout) - 1000) <= 4


def check_main_job(prefix: Path) -> None:
    report = run(prefix / "bin/clpmu", "stat", "--format", "csv", "--", LAUNCHES, "touch").stderr
    assert launch_counts(rows(report)) == {"touch": 21}
    assert abs(int(only(rows(report), counter="page-faults")["median"]) - 256) <= 4


def test_an_installed_tree_and_its_packages_work_wherever_they_are_put() -> None:
    build(ROOT / "cmake", "build", f"-DCLPMU_TARGET_DIR={COMMAND.parents[1]}")
    run("cmake", "--install", "build", "--prefix", Path("first").absolute())
    prefix = Path("first").rename("moved").absolute()
    check_main_job(prefix)
    assert "CLPMU DIFF" in (prefix / "share/man/man1/clpmu.1").read_text()
    assert {file.name for file in (prefix / "share/clpmu/rocclr").iterdir()} == {
        "roccounters.hpp",
        "roccounters.cpp",
    }
    run("bash", "-n", prefix / "share/bash-completion/completions/clpmu")

    build(CONSUMER, "consumer", f"-DCMAKE_PREFIX_PATH={prefix}")
    check_count("consumer/count")
    check_count("consumer/count_static")
    check_count("consumer/count_embedded")
    library = next(prefix.glob("**/libclpmu.a")).parent
    symbols = run("nm", "--defined-only", library / "libclpmu.a", status=None).stdout.split()
    assert "clCreatePerfCounterAMD" in symbols and not {"clEnqueueNDRangeKernel", "clInitLayer", "OnLoad"} & {
        *symbols
    }
    for name in ["clpmu", "clpmu-embed"]:
        flags = run(
            need("pkg-config"), "--cflags", "--libs", name, env={"PKG_CONFIG_PATH": library / "pkgconfig"}
        )
        run("cc", CONSUMER / "count.c", *flags.stdout.split(), "-o", "count")
        check_count("./count", LD_LIBRARY_PATH=library)
        assert f"[lib{name}.so.0]" in run("readelf", "--dynamic", "count").stdout

    run("cpack", "--config", "build/CPackConfig.cmake", "-B", Path("packages").absolute())
    run("dpkg-deb", "--extract", next(Path("packages").glob("*.deb")), "deb")
    check_main_job(Path("deb/usr"))
    run("tar", "-xf", next(Path("packages").glob("*.tar.gz")))
    check_main_job(next(Path().glob("clpmu-*")))


def test_fetch_content_builds_it_from_a_git_repository() -> None:
    build(CONSUMER, "consumer", f"-DCLPMU_URL={snapshot_url()}")
    check_count("consumer/count")


def test_a_command_without_its_library_says_in_one_line_how_to_get_it() -> None:
    alone = shutil.copy(COMMAND, Path.cwd())
    assert "page-faults" in run(alone, "list", "faults").stdout
    advice = run(alone, "stat", "--", "true", status=1).stderr
    assert advice.count("\n") == 1 and "cargo build --release" in advice
