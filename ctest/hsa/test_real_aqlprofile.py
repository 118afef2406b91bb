"""The tests of the API, with AMD's own aqlprofile in place of the stand-in, if a variable names it."""

import re
from pathlib import Path

from amd import PROGRAM, SECOND, values, with_real_aqlprofile
from tool import BIN, run, stat

HERE = Path(__file__).parent
# Each block's instances, on the chips that have it.
BLOCKS = {
    "906": {"TA": 16, "TD": 16, "TCP": 16, "TCC": 16},
    "908": {"TA": 16, "TD": 16, "TCP": 16, "TCC": 32},
    "90a": {"TA": 16, "TD": 16, "TCP": 16, "TCC": 32},
    "942": {"TA": 16, "TD": 16, "TCP": 16, "TCC": 16},
    "1030": {"TA": 16, "GL2C": 32},
    "1100": {"TA": 16, "TCP": 16, "GL2C": 32},
    "1201": {"TA": 2, "TD": 2, "TCP": 2, "GL2C": 32},
}


def test_the_cases_of_the_api_pass() -> None:
    sources = {"hsa_counters": "counters.c", "hsa_pmus": "pmus.c", "hsa_shim": "rocclr_caller.cpp"}
    for program, source in sources.items():
        for case in re.findall(r"^CASE\((\w+)\)", (HERE / source).read_text(), re.MULTILINE):
            run(BIN / program, case, runtime="none", env=with_real_aqlprofile())


def test_every_register_of_each_block_counts_its_own_event() -> None:
    registers = {"CPC": 2, "CPF": 2, "SPI": 6, "SQ": 8, "TA": 2, "TD": 2, "TCP": 4, "TCC": 4, "GL2C": 4}
    for chip, several in BLOCKS.items():
        instances = {"CPC": 1, "CPF": 1, "SPI": 1, "SQ": 1, **several}
        expected = {
            f"{block}:{event}": 7 * (event + 1) * count * (count + 1) // 2
            for block, count in instances.items()
            for event in range(10, 10 + registers[block])
        }
        env = with_real_aqlprofile(SIMULATED_CHIP=chip, SIMULATED_DIES=4 if chip == "942" else 1)
        table = stat(
            "--per-launch", "-e", ",".join(expected), "--", PROGRAM, "one_queue", runtime="none", env=env
        )
        assert {name: values(table, SECOND, name) for name in expected} == {
            name: [count] for name, count in expected.items()
        }, chip
