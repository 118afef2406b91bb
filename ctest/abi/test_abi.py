"""The binary interface is the recorded one, and the comparison catches each kind of break."""

from pathlib import Path

import pytest
from interface import BASELINE, Facts, compare, header_facts, library_facts, read, record
from tool import LIBRARY, ROOT, need, run

HEADER = """
#include <stddef.h>
#include <stdint.h>
#define LIMIT 4
#define ERROR -1
#define NONE 18446744073709551615ull
enum mode { FAST, SLOW };
typedef int32_t result;
typedef result (*callback)(const char *text, void *data);
struct fixed { uint32_t low; uint32_t high; uint64_t words[2]; char last; };
struct info { size_t struct_size; uint64_t count; uint32_t scope; };
struct HsaServicesApiTable { int (*begin)(int queue); };
result measure(const struct info *info, size_t count);
"""

# The text to replace, its replacement, and how the break's message starts.
BREAKS = [
    ("#define LIMIT 4", "", "constant LIMIT is gone"),
    ("LIMIT 4", "LIMIT 5", "constant LIMIT was 4"),
    ("LIMIT 4", "LIMIT 4ull", "constant LIMIT was 4, int"),
    ("ERROR -1", "ERROR -2", "constant ERROR was -1"),
    ("615ull", "614ull", "constant NONE was 18446744073709551615"),
    ("FAST, SLOW", "FAST, STEADY, SLOW", "constant SLOW was 1"),
    ("int32_t result", "int64_t result", "typedef result was int32_t"),
    ("const char *text, void *data", "void *data, const char *text", "typedef callback was"),
    ("uint32_t low; uint32_t high;", "uint32_t high; uint32_t low;", "field fixed.low was offset 0"),
    ("uint32_t low", "float low", "field fixed.low was offset 0, uint32_t"),
    ("uint32_t high", "uint32_t high : 8", "field fixed.high was"),
    ("words[2]", "words[3]", "field fixed.words was"),
    ("char last;", "", "field fixed.last is gone"),
    ("char last;", "char last; char in_padding;", "field fixed.in_padding is new"),
    ("char last;", "char last; uint64_t more;", "layout fixed was size 32"),
    ("struct fixed", "struct __attribute__((aligned(16))) fixed", "layout fixed was size 32, alignment 8"),
    ("uint64_t count;", "uint64_t before; uint64_t count;", "field info.count was offset 8"),
    ("uint32_t scope;", "uint32_t scope; uint32_t in_padding;", "field info.in_padding is new"),
    ("uint32_t scope;", "", "layout info was size 24"),
    ("uint32_t scope;", "uint32_t scope; long double wide;", "layout info was size 24, alignment 8"),
    ("(int queue)", "(long queue)", "field HsaServicesApiTable.begin was"),
    ("result measure", "result gauge", "function measure is gone"),
    ("result measure", "void measure", "function measure was"),
    ("size_t count)", "size_t count, int flags)", "function measure was"),
    ("size_t count)", "uint32_t count)", "function measure was"),
    ("const struct info *", "struct info *", "function measure was"),
]

ADDITIONS = [
    ("#define LIMIT 4", "#define LIMIT 4\n#define OTHER 1"),
    ("FAST, SLOW", "FAST, SLOW, STEADY"),
    ("uint32_t scope;", "uint32_t scope; uint64_t more;"),
    ("(int queue);", "(int queue); int (*end)(int queue);"),
    ("result measure", "struct extra { int number; }; void reset(void); result measure"),
]


def facts_of_header(old: str = "", new: str = "") -> Facts:
    assert old in HEADER
    Path("api.h").write_text(HEADER.replace(old, new))
    return header_facts(Path.cwd())


def facts_of_library(source: str, soname: str = "libapi.so.0") -> Facts:
    Path("api.c").write_text(source)
    run("gcc", "-shared", "-fPIC", f"-Wl,-soname,{soname}", "-o", "libapi.so", "api.c")
    return library_facts(Path("libapi.so"))


def check_against_the_baseline(gcc: str) -> None:
    facts = library_facts(LIBRARY) | header_facts(ROOT / "include", gcc)
    if advice := compare(read(BASELINE), facts).advice():
        pytest.fail(advice, pytrace=False)


def test_the_interface_is_the_recorded_one() -> None:
    check_against_the_baseline("gcc")


def test_the_headers_give_the_same_layouts_on_aarch64() -> None:
    check_against_the_baseline(need("aarch64-linux-gnu-gcc"))


def test_every_declared_function_is_exported() -> None:
    facts = read(BASELINE)
    declared = {subject.split()[1] for subject in facts if subject.startswith("function ")}
    exported = {subject.split()[1] for subject in facts if subject.startswith("symbol ")}
    assert {name for name in exported if name.startswith("clpmu_")} < declared < exported


def test_each_change_to_a_header_is_a_break() -> None:
    before = facts_of_header()
    for old, new, message in BREAKS:
        breaks = compare(before, facts_of_header(old, new)).breaks
        assert any(line.startswith(message) for line in breaks), (new, breaks)


def test_each_change_to_the_library_is_a_break() -> None:
    both = "void begin(void) {} void end(void) {}"
    before = facts_of_library(both)
    assert compare(before, facts_of_library("void begin(void) {}")).breaks == ["symbol end is gone"]
    assert compare(before, facts_of_library("void begin(void) {} int end;")).breaks
    assert compare(before, facts_of_library(both, "libapi.so.1")).breaks
    added = compare(before, facts_of_library(both + "void pause_all(void) {}"))
    assert not added.breaks and added.additions == ["symbol pause_all is new: function"]


def test_an_addition_asks_to_be_recorded_and_a_parameters_name_is_free() -> None:
    before = facts_of_header()
    for old, new in ADDITIONS:
        difference = compare(before, facts_of_header(old, new))
        assert not difference.breaks and "ctest/abi/record" in difference.advice(), new
    assert not compare(before, facts_of_header("size_t count)", "size_t length)")).advice()


def test_recording_takes_an_addition_and_refuses_a_break() -> None:
    baseline, grown = Path("baseline.txt"), facts_of_header(*ADDITIONS[2])
    record(facts_of_header(), baseline)
    record(grown, baseline)
    with pytest.raises(SystemExit, match="field info.more is gone"):
        record(facts_of_header(), baseline)
    assert read(baseline) == grown
