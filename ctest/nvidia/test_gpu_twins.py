"""OpenCL kernels under clpmu against their CUDA twins under Nsight Compute. Skipped without a GPU."""

from pathlib import Path

from tool import BIN, Word, need, rows, run, stat

KERNELS = ["streams", "multiplies", "doubles", "conflicts"]
# Those that memory, FP64 and bank conflicts hold back.
BOUND_KERNELS = ["streams", "doubles", "conflicts"]
# As in twins.h.
LAST_LAUNCH = "3"
ELAPSED, ACTIVE = "pct_of_peak_sustained_elapsed", "pct_of_peak_sustained_active"

Values = dict[tuple[str, str], float]
# Each metric, with the kernels in which it is more than noise. Nsight Compute prints two decimals, so a small
# rate is taken as its `.sum`.
Choice = dict[str, list[str]]

CLOCKS: Choice = {
    "gpu__time_duration.sum": KERNELS,
    "sm__cycles_elapsed.avg": KERNELS,
    "sm__cycles_elapsed.avg.per_second": KERNELS,
}
STREAMED: Choice = CLOCKS | {
    "dram__cycles_elapsed.sum": KERNELS,
    "gpc__cycles_active.avg": KERNELS,
    "sm__cycles_active.sum": KERNELS,
    "sm__inst_executed.sum": KERNELS,
    "sm__inst_executed.sum.per_cycle_active": KERNELS,
    "sm__inst_executed.sum.per_second": KERNELS,
    "sm__inst_executed.sum.peak_sustained": KERNELS,
    "sm__inst_executed.sum.peak_sustained_elapsed": KERNELS,
    f"sm__inst_executed.sum.{ELAPSED}": KERNELS,
    "sm__warps_launched.sum": KERNELS,
    f"sm__warps_active.avg.{ACTIVE}": KERNELS,
    f"sm__pipe_fma_cycles_active.avg.{ELAPSED}": ["multiplies"],
    "dram__bytes_read.sum": ["streams"],
    "dram__bytes_write.sum": ["streams"],
    "dram__bytes.sum.per_second": ["streams"],
    "dram__bytes.sum.peak_sustained_elapsed.per_second": KERNELS,
    f"dram__bytes.sum.{ELAPSED}": ["streams"],
    "fbpa__dram_sectors.avg.per_cycle_active": ["streams"],
    "lts__t_sectors.sum": ["streams"],
    "l1tex__t_sectors.sum": ["streams"],
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": ["conflicts"],
    "l1tex__data_pipe_lsu_wavefronts.sum.per_cycle_elapsed": ["conflicts"],
}
TRIGGERED: Choice = CLOCKS | {
    "sm__cycles_elapsed.max": KERNELS,
    "sm__cycles_active.max": KERNELS,
    "sm__cycles_active.min": KERNELS,
    "dram__bytes_read.max": ["streams"],
    f"dram__throughput.avg.{ELAPSED}": ["streams"],
    "sm__average_threads_launched_per_warp.ratio": KERNELS,
}
IN_PASSES: Choice = {
    "smsp__thread_inst_executed.sum": KERNELS,
    "smsp__thread_inst_executed.sum.per_second": KERNELS,
    "smsp__warps_eligible.sum.per_cycle_active": BOUND_KERNELS,
    f"sm__pipe_fp64_cycles_active.avg.{ELAPSED}": ["doubles"],
    "lts__t_sector_hit_rate.pct": ["streams"],
    f"sm__throughput.avg.{ELAPSED}": KERNELS,
}


def ours(counters: str) -> Values:
    table = stat("--replay", "--per-launch", "-e", counters, "--", BIN / "gpu_twins", "run", runtime="nvidia")
    last = [row for row in table if row["launch"] == LAST_LAUNCH]
    for row in last:
        assert row["status"] == ("interpolated" if "sm__throughput" in row["counter"] else "exact"), row[
            "reason"
        ]
    return {(row["kernel"], row["counter"]): float(row["value"]) for row in last}


def nsights(metrics: set[str]) -> Values:
    run(need("nvcc"), "-O2", "-arch=native", "-o", "twins", Path(__file__).with_name("twins.cu"))
    undisturbed = ["--clock-control", "none", "--cache-control", "none"]
    output: list[Word] = ["--csv", "--page", "raw", "--print-units", "base", "--log-file", "nsight.csv"]
    run(need("ncu"), *undisturbed, *output, "--metrics", ",".join(metrics), "./twins")
    lines = [line for line in Path("nsight.csv").read_text().splitlines() if line.startswith('"')]
    # The first row holds the units, and a kernel's last launch replaces the earlier ones.
    launches = rows("\n".join(lines))[1:]
    return {
        (row["Kernel Name"], name): float(row[name].replace(",", "")) for row in launches for name in metrics
    }


def differing(counted: Values, truth: Values, wanted: list[tuple[str, str]]) -> list[str]:
    """Prints each pair of values, and gives those that are over 5% apart."""
    lines = {key: f"{key[0]:<11}{key[1]:<80}{counted[key]:14.6g}{truth[key]:14.6g}" for key in wanted}
    for key, line in lines.items():
        print(f"{line}{counted[key] / truth[key] - 1:+8.1%}")
    return [line for key, line in lines.items() if abs(counted[key] / truth[key] - 1) > 0.05]


def test_metrics_of_every_kind_agree_with_nsight_compute() -> None:
    choices = [STREAMED, TRIGGERED, IN_PASSES]
    counted = [ours(",".join(choice)) for choice in choices]
    truth = nsights({metric for choice in choices for metric in choice})
    assert not [
        line
        for values, choice in zip(counted, choices, strict=True)
        for line in differing(values, truth, [(kernel, name) for name in choice for kernel in choice[name]])
    ]


def test_the_largest_stall_reason_agrees_with_nsight_compute() -> None:
    counted = ours("stalls")
    truth = nsights({metric for _, metric in counted})

    def largest(values: Values) -> list[tuple[str, str]]:
        return [
            max((key for key in values if key[0] == kernel), key=values.__getitem__)
            for kernel in BOUND_KERNELS
        ]

    assert not differing(counted, truth, largest(truth))
    assert largest(counted) == largest(truth)
