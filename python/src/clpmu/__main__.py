"""Says where the package's files are, to build C against them."""

import argparse

from . import _files


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m clpmu", description=__doc__, epilog=f"To count a program, run {_files.get_command()}"
    )
    libraries = _files.get_library_dir()
    link = f"-L{libraries} -Wl,-rpath,{libraries}"
    for option, answer, meaning in [
        ("--cflags", f"-I{_files.get_include()}", "the compiler's flags"),
        ("--libs", f"{link} -lclpmu", "the linker's flags for libclpmu"),
        ("--embed-libs", f"{link} -lclpmu-embed", "the linker's flags for libclpmu-embed"),
        ("--prefix", str(_files.prefix()), "the folder with include and lib, for CMAKE_PREFIX_PATH"),
        ("--command", _files.get_command(), "the path of the clpmu command"),
    ]:
        parser.add_argument(option, dest="answers", action="append_const", const=answer, help=meaning)
    arguments, others = parser.parse_known_args()
    if others or not arguments.answers:
        parser.error(f"give one of these options. The command is {_files.get_command()}")
    print(*arguments.answers)


if __name__ == "__main__":
    main()
