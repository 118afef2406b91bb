"""The manual's links, paths and names, against the files and the code."""

import re
from pathlib import Path

from pages import PAGES, anchors, links, prose
from tool import COMMAND, ROOT, run

README = ROOT / "README.md"
MANUAL = "\n".join(page.read_text() for page in PAGES)
OPTION = r"(?<![\w-])--?[a-zA-Z][a-z-]*"
C_NAME = r"\b(?:clpmu|CLPMU)_\w+"


def text_of(*patterns: str) -> str:
    return "\n".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))


def help_of_each_verb() -> dict[str, str]:
    listed = run(COMMAND, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    verbs = [line.split()[0] for line in listed.splitlines() if not line.startswith("   ")]
    assert {"stat", "check"} < set(verbs)
    return {verb: run(COMMAND, verb, "--help").stdout for verb in verbs if verb != "help"}


def spellings_of_each_option(help: str) -> list[list[str]]:
    lines = re.findall(r"^ {2,6}(?:(-\w), )?(--[a-z-]+)|^  (-\w) ", help, re.MULTILINE)
    return [[spelling for spelling in line if spelling] for line in lines if "--help" not in line]


def leads_somewhere(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_somewhere_and_the_readme_lists_every_page() -> None:
    pages = [*PAGES, ROOT / "ctest/README.md"]
    relative = [(page, link) for page in pages for link in links(page) if "://" not in link]
    assert len(relative) > len(pages)
    broken = [f"{page.name}: {link}" for page, link in relative if not leads_somewhere(page, link)]
    assert not broken, "\n".join(broken)
    assert not leads_somewhere(README, "docs/command.md#no-such-heading")
    assert {str(page.relative_to(ROOT)) for page in PAGES} - {*links(README), "README.md"} == set()


def test_the_files_and_c_names_in_the_manual_exist() -> None:
    paths = re.findall(r"`((?:ctest|src|include|python/)/?[\w./-]*/[\w.-]*)[ `]", "".join(map(prose, PAGES)))
    assert len(paths) > 10
    # A folder in capitals stands for one of the reader's choice.
    missing = [path for path in paths if not (ROOT / re.split(r"/[A-Z]+/", path)[0]).exists()]
    assert not missing, "\n".join(missing)

    tests = [f"ctest/**/{files}" for files in ["*.py", "*.c", "*.rs", "*.cmake", "CMakeLists.txt", "run"]]
    code = text_of("include/*.h", "src/**/*.rs", "cmake/*.*", "python/**/*.py", *tests)
    names = set(re.findall(C_NAME, MANUAL))
    assert len(names) > 50
    known = set(re.findall(C_NAME, code))
    # A name that ends with `_` stands for all that start so.
    unknown = [name for name in names - known if not (name.endswith("_") and name in code)]
    assert not unknown, "\n".join(unknown)


def test_every_verb_option_and_variable_is_in_the_manual() -> None:
    mentioned = set(re.findall(OPTION, MANUAL))
    for verb, help in help_of_each_verb().items():
        assert f"clpmu {verb}" in MANUAL
        options = spellings_of_each_option(help)
        assert ["-o", "--output"] in options
        assert [spellings for spellings in options if mentioned.isdisjoint(spellings)] == [], verb
        choices = re.findall(r"^ +- ([a-z-]+): ", help, re.MULTILINE)
        assert [choice for choice in choices if choice != "name" and f"--by {choice}" not in MANUAL] == []

    variables = set(re.findall(r'"(CLPMU_[A-Z_]+)"', text_of("src/**/*.rs"))) - {"CLPMU_SONAME"}
    assert "CLPMU_EVENTS" in variables
    assert [name for name in variables if not name.startswith("CLPMU_TEST_") and name not in MANUAL] == []


def test_the_commands_in_the_manual_use_options_that_exist() -> None:
    helps = help_of_each_verb()
    commands = re.findall(rf"\bclpmu ({'|'.join(helps)}) ([^`#|\n]*)", MANUAL)
    assert len(commands) > 50
    for verb, arguments in commands:
        known = {spelling for spellings in spellings_of_each_option(helps[verb]) for spelling in spellings}
        own_arguments = re.sub(r"'[^']*'", "", f" {arguments}".split(" -- ")[0])
        assert set(re.findall(OPTION, own_arguments)) <= {*known, "--help"}, f"clpmu {verb} {arguments}"


def test_the_changelog_starts_with_this_version() -> None:
    releases = re.findall(r"^## (.*)$", prose(ROOT / "docs/changelog.md"), re.MULTILINE)
    version = re.findall(r'^version = "(.*)"$', text_of("Cargo.toml"), re.MULTILINE)[0]
    assert releases[0] == version
