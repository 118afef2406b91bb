"""The simulated GPU, and kernels for any AMD GPU."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from tool import BIN, BUILD, COMMAND, Row, Variables, Word, only, rows, run, stat

PROGRAM = BIN / "hsa_program"
# With no code object, the program launches these addresses.
FIRST, SECOND = "kernel at 0x6600", "kernel at 0x7300"


def simulated(*stand_ins: str, **variables: Word) -> dict[str, Word]:
    """The variables that put the stand-ins, or only the named ones, under the HSA runtime."""
    if not PROGRAM.exists():
        pytest.skip("libhsa-runtime-dev or libhsakmt-dev is not installed")
    folders = (str(BUILD / "simulated" / name) for name in stand_ins or ("driver", "aqlprofile"))
    return {"LD_LIBRARY_PATH": ":".join(folders), **variables}


def on_rocm(*stand_ins: str, **variables: Word) -> dict[str, Word]:
    """The same for ROCm 6.3's HSA runtime, which unlike Debian's knows gfx94x, gfx11 and gfx12."""
    driver = stand_in("preloaded_driver")
    if not driver.exists():
        pytest.skip("conda-forge's hip-runtime-amd is not installed")
    # A program's own libraries are found first, and would be Debian's.
    preloaded = f"{BUILD}/rocm/lib/libstdc++.so.6:{BUILD}/rocm/lib/libhsa-runtime64.so.1:{driver}"
    return simulated(*stand_ins or ("aqlprofile",), LD_PRELOAD=preloaded, **variables)


def named_by(variable: str) -> Path:
    """The file of one of AMD's own libraries, which someone has built."""
    return Path(os.environ.get(variable) or pytest.skip(f"{variable} is not set")).absolute()


def with_real_aqlprofile(**variables: Word) -> dict[str, Word]:
    return {**on_rocm(**variables), "LD_LIBRARY_PATH": named_by("CLPMU_TEST_AQLPROFILE").parent}


@dataclass
class OpenCL:
    """AMD's OpenCL runtime or its stand-in, with the names that the two kernels of the test programs get."""

    env: dict[str, Word]
    first: str = "first"
    second: str = "second"

    def on(self, chip: str, **variables: Word) -> dict[str, Word]:
        return {**self.env, "SIMULATED_CHIP": chip, "STAND_IN_NAME": f"gfx{chip}", **variables}


def opencl_stand_in() -> OpenCL:
    return OpenCL(on_rocm(OCL_ICD_VENDORS=stand_in("amdocl64")), FIRST, SECOND)


def real_rocclr(variable: str = "CLPMU_TEST_ROCCLR") -> OpenCL:
    return OpenCL(with_real_aqlprofile(OCL_ICD_VENDORS=named_by(variable)))


def stand_in(name: str) -> Path:
    return BUILD / "simulated" / name / f"lib{name}.so"


def code_object(chip: str) -> Path:
    rocm = Path(os.environ.get("ROCM_PATH", "/opt/rocm"))
    source, built = Path(__file__).with_name("kernels.cl"), Path("kernels.hsaco").absolute()
    options = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={chip}", "-mwavefrontsize64", "-nogpulib", "-O2"]
    compilers = [
        str(rocm / "llvm/bin/clang"),
        "clang",
        *(f"clang-{version}" for version in range(22, 13, -1)),
    ]
    for compiler in filter(shutil.which, compilers):
        if subprocess.run([compiler, *options, source, "-o", built], capture_output=True).returncode == 0:
            return built
    pytest.skip(f"no clang with lld can compile for {chip}")


def values(table: list[Row], kernel: str, counter: str) -> list[int]:
    """The exact values of a kernel's launches, in order."""
    own = [row for row in table if (row["kernel"], row["counter"]) == (kernel, counter)]
    assert all(row["status"] == "exact" for row in own), own
    return [int(row["value"]) for row in sorted(own, key=lambda row: int(row["launch"]))]


def verify_first_gpu(env: Variables) -> None:
    """Counts and traces real kernels, through the API and under `clpmu stat`."""
    listed = rows(run(COMMAND, "list", "SQ_WAVES", "--format", "csv", runtime="none", env=env).stdout)
    first = only([row for row in listed if row["device"].endswith("(HSA GPU 0)")])
    assert first["available"] == "true", first["reason"]
    env = {**env, "CODE_OBJECT": code_object(first["device"].split()[0])}
    run(BIN / "hsa_any_card", "counts_wavefronts", runtime="none", env=env)
    table = stat("--per-launch", "-e", "SQ_WAVES", "--", PROGRAM, "one_queue", runtime="none", env=env)
    assert (values(table, "first", "SQ_WAVES"), values(table, "second", "SQ_WAVES")) == ([10, 20, 30], [7])
    run(BIN / "hsa_any_card", "traces_a_kernel", runtime="none", env=env)
