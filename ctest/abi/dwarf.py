"""What the compiler makes of some C, read from its debugging information."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

QUALIFIERS = {"const_type": "const", "volatile_type": "volatile", "restrict_type": "restrict"}
KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}


@dataclass
class Entry:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: "Entry | None" = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


def output_of(*words: str | Path, source: str = "") -> str:
    command = ["env", "LC_ALL=C", *map(str, words)]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def declarations(compiler: list[str], source: str) -> list[Entry]:
    """Every type and variable of `source`, used or not."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "types.o")
        output_of(*compiler, "-g", "-fno-eliminate-unused-debug-types", "-c", "-o", compiled, source=source)
        dump = output_of("readelf", "--debug-dump=info", compiled)
    by_offset: dict[str, Entry] = {}
    lineage: list[Entry] = []
    for line in dump.splitlines():
        if start := re.match(r" *<(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            entry = by_offset[f"<0x{start[2]}>"] = Entry(start[3])
            lineage[int(start[1]) :] = [entry]
            if len(lineage) > 1:
                lineage[-2].children.append(entry)
        elif attribute := re.match(r" *<\w+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)", line):
            lineage[-1].attributes[attribute[1]] = attribute[2].strip()
    for entry in by_offset.values():
        entry.type = by_offset[entry.attributes["type"]] if "type" in entry.attributes else None
    return lineage[0].children


def spell(entry: Entry | None) -> str:
    """A type much as C writes it, with no parameter's name."""
    if entry is None:
        return "void"
    if entry.tag in KEYWORDS:
        members = ", ".join(f"{child.name}: {spell(child.type)}" for child in entry.children)
        return f"{KEYWORDS[entry.tag]} {entry.name or '{' + members + '}'}"
    if entry.name:
        return entry.name
    inner = spell(entry.type)
    if entry.tag in QUALIFIERS:
        return inner + QUALIFIERS[entry.tag] if inner.endswith("*") else f"{QUALIFIERS[entry.tag]} {inner}"
    if entry.tag == "pointer_type":
        return inner + ("*" if inner.endswith("*") else " *")
    if entry.tag == "array_type":
        return inner + "".join(f"[{bounds.number('upper_bound') + 1}]" for bounds in entry.children)
    if entry.tag == "subroutine_type":
        parameters = (spell(child.type) if child.type else "..." for child in entry.children)
        return f"{inner} ({', '.join(parameters)})"
    raise ValueError(f"a {entry.tag} cannot be written yet; add it to spell()")
