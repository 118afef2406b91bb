"""Compares the headers and the library with baseline.txt. Run as a program, it records what was added."""

import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from dwarf import KEYWORDS, Entry, declarations, output_of, spell

# Each fact's subject, such as "field clpmu_value.count", and what holds of it.
Facts = dict[str, str]

ROOT = Path(__file__).resolve().parents[2]
BASELINE = ROOT / "ctest/abi/baseline.txt"
PREAMBLE = "# The binary interface, on x86-64 and aarch64 alike. `ctest/abi/record` adds to it.\n"

# The headers let these grow at their end, and any structure that starts with `struct_size`.
GROWABLE_TABLES = {"HsaServicesApiTable"}


def library_facts(library: Path) -> Facts:
    soname = re.search(r"\(SONAME\).*\[(.*)\]", output_of("readelf", "--dynamic", library))
    facts = {"soname": soname[1] if soname else "none"}
    for line in output_of("nm", "--dynamic", "--defined-only", "--portability", library).splitlines():
        name, kind, *_ = line.split()
        facts[f"symbol {name}"] = "function" if kind == "T" else "data"
    return facts


def header_facts(folder: Path, gcc: str = "gcc") -> Facts:
    # A cross compiler takes OpenCL's headers, which are portable, from the host.
    compiler = [
        gcc,
        "-DCL_TARGET_OPENCL_VERSION=300",
        f"-I{folder}",
        "-idirafter",
        "/usr/include",
        "-xc",
        "-",
    ]
    headers = sorted(folder.glob("*.h"))
    source = "".join(f'#include "{header.name}"\n' for header in headers)
    system = "".join(re.findall(r"#include <.*\n", "".join(header.read_text() for header in headers)))

    entries, system_entries = declarations(compiler, source), declarations(compiler, system)
    foreign, foreign_values = {(entry.tag, entry.name) for entry in system_entries}, values_in(system_entries)
    types = [entry for entry in entries if entry.name and (entry.tag, entry.name) not in foreign]
    records = [entry for entry in types if entry.tag in KEYWORDS and "byte_size" in entry.attributes]
    constants = sorted(macros(compiler, source) - macros(compiler, system))
    functions = sorted(prototypes(compiler, source) - prototypes(compiler, system))

    questions = [f"__typeof__({name}) *type_of_{name};" for name in constants + functions]
    questions += [f"enum {{ value_of_{name} = {name} }};" for name in constants]
    questions += [f"enum {{ alignment_of_{entry.name} = _Alignof({spell(entry)}) }};" for entry in records]
    answers = declarations(compiler, source + "\n".join(questions))
    numbers = values_in(answers)
    type_of = {
        entry.name.removeprefix("type_of_"): spell(entry.type.type)
        for entry in answers
        if entry.tag == "variable" and entry.type
    }

    facts = {f"function {name}": type_of[name] for name in functions}
    facts |= {f"typedef {entry.name}": spell(entry.type) for entry in types if entry.tag == "typedef"}
    for entry in records:
        facts |= layout(entry, numbers[f"alignment_of_{entry.name}"])
    facts |= {f"constant {name}": f"{numbers[f'value_of_{name}']}, {type_of[name]}" for name in constants}
    own_values = {name: value for name, value in values_in(entries).items() if name not in foreign_values}
    return facts | {f"constant {name}": f"{value}, int" for name, value in own_values.items()}


def macros(compiler: list[str], source: str) -> set[str]:
    """Those that stand for a value."""
    return set(re.findall(r"^#define (\w+) \S", output_of(*compiler, "-E", "-dM", source=source), re.M))


def prototypes(compiler: list[str], source: str) -> set[str]:
    with tempfile.NamedTemporaryFile() as listing:
        output_of(*compiler, "-fsyntax-only", "-aux-info", listing.name, source=source)
        return set(re.findall(r"\*/ extern .*?(\w+) \((?!\*)", Path(listing.name).read_text()))


def values_in(entries: list[Entry]) -> dict[str, int]:
    enumerations = (entry for entry in entries if entry.tag == "enumeration_type")
    return {child.name: child.number("const_value") for entry in enumerations for child in entry.children}


def layout(record: Entry, alignment: int) -> Facts:
    members = [child for child in record.children if child.tag == "member"]
    grows = record.name in GROWABLE_TABLES or any(first.name == "struct_size" for first in members[:1])
    size = f"size {record.number('byte_size')}, alignment {alignment}"
    facts = {f"layout {record.name}": size + (", growable" if grows else "")}
    for member in members:
        offset = member.number("data_member_location") + member.number("data_bit_offset") // 8
        bits = f" : {member.number('bit_size')}" if "bit_size" in member.attributes else ""
        facts[f"field {record.name}.{member.name}"] = f"offset {offset}, {spell(member.type)}{bits}"
    return facts


@dataclass
class Difference:
    breaks: list[str]
    additions: list[str]

    def advice(self) -> str:
        """Empty if nothing differs."""
        if self.breaks:
            title = "These changes break programs that were built with an earlier release; undo them:"
            return "\n  ".join([title, *self.breaks])
        title = "These additions break nothing; run `ctest/abi/record` and commit the baseline:"
        return "\n  ".join([title, *self.additions]) if self.additions else ""


def compare(old: Facts, new: Facts) -> Difference:
    found = Difference([f"{subject} is gone" for subject in old if subject not in new], [])
    for subject, now in new.items():
        if subject not in old:
            harmless = is_beyond_the_old_end(subject, now, old)
            (found.additions if harmless else found.breaks).append(f"{subject} is new: {now}")
        elif (was := old[subject]) != now:
            harmless = has_only_grown(was, now)
            (found.additions if harmless else found.breaks).append(f"{subject} was {was}; now {now}")
    return found


def leading_number(fact: str) -> int:
    return int(fact.split(",")[0].split()[1])


def has_only_grown(was: str, now: str) -> bool:
    alike = was.endswith("growable") and was.split(",")[1:] == now.split(",")[1:]
    return alike and leading_number(now) > leading_number(was)


def is_beyond_the_old_end(subject: str, fact: str, old: Facts) -> bool:
    """A field in what was padding is not: no size would tell whether a caller knows of it."""
    kind, _, name = subject.partition(" ")
    record = old.get(f"layout {name.partition('.')[0]}") if kind == "field" else None
    return record is None or (record.endswith("growable") and leading_number(fact) >= leading_number(record))


def read(baseline: Path) -> Facts:
    lines = (line.split(" = ") for line in baseline.read_text().splitlines() if not line.startswith("#"))
    return {subject: fact for subject, fact in lines}


def record(facts: Facts, baseline: Path) -> None:
    """Writes the baseline, unless that would hide a break."""
    difference = compare(read(baseline) if baseline.exists() else {}, facts)
    if difference.breaks:
        sys.exit(f"{difference.advice()}\nNothing was recorded.")
    baseline.write_text(PREAMBLE + "".join(f"{subject} = {fact}\n" for subject, fact in facts.items()))
    print(f"Recorded {len(difference.additions)} additions")


if __name__ == "__main__":
    record(library_facts(Path(sys.argv[1])) | header_facts(ROOT / "include"), BASELINE)
