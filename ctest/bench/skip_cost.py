"""What a launch costs when a filter leaves it out, and when it is counted, against the bare run on PoCL."""

from statistics import median

from tool import COMMAND, LAUNCHES, Word, run

ROUNDS = 9


def main() -> None:
    stat: list[Word] = [COMMAND, "stat", "-e", "page-faults"]
    ways: dict[str, list[Word]] = {
        "bare": [],
        "left out by --kernel": [*stat, "--kernel", "other", "--"],
        "left out by --launches": [*stat, "--launches", "1", "--"],
        "counted": [*stat, "--"],
    }
    rounds = [
        {way: float(run(*prefix, LAUNCHES, "empty_stream").stdout) for way, prefix in ways.items()}
        for _ in range(ROUNDS)
    ]
    times = {way: median(results[way] for results in rounds) for way in ways}
    for way, time in times.items():
        print(f"empty kernel, {way:<24}{time:8.0f} ns {time / times['bare']:6.2f}")


if __name__ == "__main__":
    main()
