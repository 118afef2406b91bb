"""The set-up catches errors inside the library, and keeps the exact checks."""

import re

from tool import BIN, ROOT, Word, run

FOUND_ERRORS = 99


def memcheck(*words: Word, status: int) -> str:
    command = (ROOT / "ctest/memory/memcheck", BIN / "memory_mistakes", *words)
    return run(*command, env={"LD_PRELOAD": BIN / "libmemcheck_wrappers.so"}, status=status).stderr


def test_each_kind_of_error_in_the_library_is_caught() -> None:
    assert memcheck("none", status=0) == ""
    for mistake, complaint in [
        ("overflow", "Invalid write"),
        ("use_after_release", "Invalid read"),
        ("uninitialised_size", "depends on uninitialised value"),
        ("leak", r"definitely lost.*\n.*alloc"),
    ]:
        report = memcheck(mistake, status=FOUND_ERRORS)
        assert re.search(complaint + r".*\n.*libclpmu", report), report


def test_only_checks_with_a_tolerance_are_waived() -> None:
    assert "is 100, not 0" in run(BIN / "memory_mistakes", "miscount", status=1).stderr
    assert "is 7, not 0" in memcheck("miscount", 7, status=1)
