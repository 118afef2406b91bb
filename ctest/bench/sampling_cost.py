"""How much the clock samples and line tables of `clpmu explain` slow a kernel on PoCL.

The copies of the program take turns, as in launch_cost.py. `stat` shows what counting alone costs.
"""

import sys

from launch_cost import SERVER, WAYS, Work, race, serve, show_against_bare
from tool import COMMAND

GENERATIONS = 20


def main() -> None:
    runtime, loops = (sys.argv[1:] or ["pocl"])[0], 1000
    WAYS["explain"] = [COMMAND, "explain", "-o", "/dev/null", "--", *SERVER]
    for _ in range(4):
        with serve("bare", runtime) as server:
            loops = round(loops * 1e6 / min(server.time(Work(10, 10, loops)) for _ in range(30)))
    for milliseconds, launches in [(20, 2), (1, 40)]:
        work = Work(launches, launches, loops * milliseconds)
        times = race(runtime, work, "stat", "explain", generations=GENERATIONS)
        show_against_bare(f"{milliseconds} ms kernels", times, {"explain": 1.05})


if __name__ == "__main__":
    main()
