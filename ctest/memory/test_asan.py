"""AddressSanitizer is really there, catches mistakes across the boundary, and keeps the exact checks."""

import re

import pytest
from tool import BIN, LIBRARY, ROOT, Word, run

FOUND_ERRORS = 99
MISTAKES = BIN / "memory_mistakes_asan"

pytestmark = pytest.mark.skipif(not MISTAKES.exists(), reason="-fsanitize=address does not work here")


def sanitized(*words: Word, status: int) -> str:
    return run(ROOT / "ctest/memory/asan", LIBRARY.parent, MISTAKES, *words, status=status).stderr


def test_mistakes_across_the_librarys_boundary_are_caught() -> None:
    assert sanitized("none", status=0) == ""
    for mistake, complaint in [
        ("name_without_its_end", r"heap-buffer-overflow.*\nREAD"),
        ("text_after_release", r"(?s:heap-use-after-free.*freed by)"),
        ("leak", "Direct leak"),
    ]:
        report = sanitized(mistake, status=FOUND_ERRORS)
        # The first frame is the sanitizer's own.
        assert re.search(complaint + r".*\n +#0 .*\n +#1 .*clpmu", report), report


def test_every_sanitized_harness_checks_its_accesses() -> None:
    programs = list(BIN.glob("*_asan"))
    assert len(programs) > 1
    for program in programs:
        assert "__asan_report_load" in run("nm", program).stdout, program


def test_only_checks_with_a_tolerance_are_waived() -> None:
    assert "is 7, not 0" in sanitized("miscount", 7, status=1)
