"""Where the library, the headers and the command are."""

import os
import sys
from pathlib import Path

from ._errors import Error

SONAME = "libclpmu.so.0"


def prefix() -> Path:
    """The folder with `lib` and `include`. An editable package has its modules in another."""
    for folder in map(Path, sys.modules[__package__].__path__):
        if (folder / "lib" / SONAME).is_file():
            return folder.absolute()
    raise Error("this copy of the package has no library; install it with pip, or set CLPMU_LIBRARY")


def get_include() -> str:
    """The folder of `clpmu.h` and the other headers."""
    return str(prefix() / "include")


def get_library_dir() -> str:
    """The folder of libclpmu and libclpmu-embed."""
    return str(prefix() / "lib")


def library() -> Path:
    """The library's file. The variable means what it does to the command."""
    named = os.environ.get("CLPMU_LIBRARY")
    if named and not os.path.isfile(named):
        raise Error(f"CLPMU_LIBRARY={named} is not a file; name libclpmu.so, or unset it")
    return Path(named).absolute() if named else prefix() / "lib" / SONAME


def get_command() -> str:
    """The `clpmu` command that came with the library, whether or not it is on `PATH`."""
    # Where Cargo, CMake, `pip --target` and every other pip install put it, seen from the library.
    for place in [".", "../bin", "../../bin", "../../../../../bin"]:
        command = os.path.normpath(library().parent / place / "clpmu")
        if os.path.isfile(command):
            return command
    raise Error(f"the clpmu command is not installed with {library()}; install the package again with pip")
