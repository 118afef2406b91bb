"""The labels of Labels.cmake, in this build and in a small project of their own."""

import json
import re
from pathlib import Path

from tool import BUILD, ROOT, run

PROJECT = f"""
cmake_minimum_required(VERSION 3.18)
project(labels NONE)
enable_testing()
include("{ROOT}/ctest/Labels.cmake")
foreach(name gpu.case amd_gpu.case other.case)
    add_test(NAME ${{name}} COMMAND sh -c "exit 77")
    label_test(${{name}})
endforeach()
"""


def failures(required: str) -> set[str]:
    run("cmake", "-S", ".", "-B", "build", f"-DCLPMU_TEST_REQUIRE={required}")
    printed = run("cmake", "-E", "chdir", "build", "ctest", status=None).stdout
    assert len(re.findall(r"\((?:Failed|Skipped)\)", printed)) == 3, printed
    return set(re.findall(r"(\S+) \(Failed\)", printed))


def test_a_required_label_turns_its_skips_into_failures() -> None:
    Path("CMakeLists.txt").write_text(PROJECT)
    assert failures("nvidia,pmu") == {"gpu.case"}
    assert failures("all") == {"gpu.case", "amd_gpu.case", "other.case"}
    assert failures("") == set()
    assert "'nvida'" in run("cmake", "-B", "build", "-DCLPMU_TEST_REQUIRE=nvida", status=1).stderr


def test_every_pattern_names_a_test() -> None:
    # CTest writes a log even for a list, so it gets a folder of its own.
    Path("CTestTestfile.cmake").write_text(f'subdirs("{BUILD}")')
    names = [test["name"] for test in json.loads(run("ctest", "--show-only=json-v1").stdout)["tests"]]
    patterns = re.findall(r"\[\[(.*?)\]\]", (ROOT / "ctest/Labels.cmake").read_text())
    assert patterns and [each for each in patterns if not any(re.match(each, name) for name in names)] == []
