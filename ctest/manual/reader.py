"""Follows a page as its reader would, in one shell.

What the reader does with a block of code depends on its language:

- `console`: types each line that starts with `$ `. The lines after it are that command's output.
- `c`: saves it as NAME if its first line is `/* NAME */`, or finds it in NAME if that is `/* In NAME */`.
- `diff`: edits the file that the first line names, as `--- NAME`.
- `sh` and `text`: nothing.

With CLPMU_UPDATE_MANUAL=1, the output of this run is written into the page.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pages import FENCED, blocks
from tool import Variables, environment

# What a report holds or leaves out by the machine, or by how long things took.
VARYING = [
    r"^ *(waiting |\(first launches\)|Compiling is in |More: |Of \d+ kernels?, ).*$",
    r"\bpthread-.*?(?= \(scope|$)",
    r"\b(ns|µs|ms|s|better|worse|same|small|noise)\b",
    # The table has as many columns as fit, and a heading can take two lines.
    r"(?<=share) +median .*$",
    r"^ {40,}(context|page).*$",
    # Counting these takes privilege.
    r"^ +context-switches .*$",
]


@dataclass
class Step:
    command: str
    shown: str
    printed: str


class Shell:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self.folder = Path.cwd()
        self.output = self.folder / "output"

    def type(self, command: str) -> str:
        """Runs a command, which must succeed, and gives what a terminal would show."""
        assert self.process.stdin and self.process.stdout
        redirections = f"</dev/null >{shlex.quote(str(self.output))} 2>&1"
        print(f'{{ {command}\n}} {redirections}; echo "$? $PWD"', file=self.process.stdin, flush=True)
        status, folder = self.process.stdout.readline().rstrip("\n").split(" ", 1)
        self.folder = Path(folder)
        printed = self.output.read_text()
        assert status == "0", f"{command}\n{printed}"
        return printed


@contextmanager
def new_shell(variables: Variables) -> Iterator[Shell]:
    """A shell in the current folder, with PoCL as its only driver and a home folder that is empty."""
    home = Path("home").absolute()
    home.mkdir()
    fresh = {"HOME": home, "XDG_CACHE_HOME": home / ".cache", "POCL_CACHE_DIR": home / ".cache/pocl"}
    with subprocess.Popen(
        ["bash"],
        env=environment("pocl", {**fresh, **variables}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Shell(process)


def follow(page: Path, shell: Shell) -> list[Step]:
    """Does what the page says, and checks that each command prints what the page shows."""
    sessions: list[list[Step]] = []
    for block in blocks(page):
        if block.language == "console":
            typed = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
            sessions.append([Step(command, shown, shell.type(command)) for command, shown in typed])
        elif block.language == "c":
            save_or_find(block.text, shell.folder)
        elif block.language == "diff":
            apply_edit(block.text, shell.folder)
        else:
            assert block.language in ("sh", "text"), f"a reader cannot follow a block of {block.language!r}"
    if os.environ.get("CLPMU_UPDATE_MANUAL") == "1":
        show_printed(page, sessions)
    steps = [step for session in sessions for step in session]
    for step in steps:
        assert agrees(step), f"$ {step.command}\nThe page shows:\n{step.shown}\nIt printed:\n{step.printed}"
    return steps


def save_or_find(code: str, folder: Path) -> None:
    title, body = code.split("\n", 1)
    named = re.fullmatch(r"/\* (In )?(\S+) \*/", title)
    assert named, f"the code's first line names no file: {title}"
    if named[1]:
        assert body in (folder / named[2]).read_text(), f"{named[2]} does not have:\n{body}"
    else:
        (folder / named[2]).write_text(code)


def apply_edit(diff: str, folder: Path) -> None:
    title, *lines = diff.splitlines(keepends=True)
    file = folder / title.removeprefix("--- ").strip()
    old, new = ("".join(line[1:] for line in lines if line[0] in (sign, " ")) for sign in "-+")
    assert file.read_text().count(old) == 1, f"{file.name} does not have exactly one:\n{old}"
    file.write_text(file.read_text().replace(old, new))


def stable_words(output: str) -> list[str]:
    """The words of the output that are the same in every run. The page's own test checks its numbers."""
    lasting = re.sub("|".join(VARYING), "", output, flags=re.MULTILINE)
    return re.findall(r"[^\W\d][\w'-]*", lasting)


def agrees(step: Step) -> bool:
    shown, printed = stable_words(step.shown), stable_words(step.printed)
    if not (step.command.startswith("clpmu ") and shown):
        return shown == printed
    # Another machine adds to a report: more counters, or a second finding.
    rest = iter(printed)
    return all(word in rest for word in shown)


def show_printed(page: Path, sessions: list[list[Step]]) -> None:
    remaining = iter(sessions)

    def renewed(block: re.Match[str]) -> str:
        if block[1] != "console":
            return block[0]
        steps = next(remaining)
        for step in steps:
            step.shown = step.printed
        return "```console\n" + "".join(f"$ {step.command}\n{step.shown}" for step in steps) + "```"

    page.write_text(FENCED.sub(renewed, page.read_text()))
