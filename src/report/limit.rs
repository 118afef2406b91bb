//! What holds a kernel back, where its counters say how near it is to the device's peaks.

use super::summary::KernelTotals;

const MEMORY: &str = "dram__bytes.sum.pct_of_peak_sustained_elapsed";
const ARITHMETIC: &str = "sm__inst_executed.sum.pct_of_peak_sustained_elapsed";

/// From this share of a peak on, that peak is taken to be the limit.
const NEAR_PERCENT: f64 = 60.0;

/// The verdict, if both shares were counted.
pub fn of(kernel: &KernelTotals<'_>) -> Option<&'static str> {
    let share = |name| {
        let index = kernel.device.counters.iter().position(|counter| counter.name == name)?;
        Some(kernel.totals.counters[index].value()?.as_f64())
    };
    Some(match (share(MEMORY)? >= NEAR_PERCENT, share(ARITHMETIC)? >= NEAR_PERCENT) {
        (true, true) => "bound by memory and by arithmetic",
        (true, false) => "bound by memory",
        (false, true) => "bound by arithmetic",
        (false, false) => "near neither peak: latency, too little work, or another unit",
    })
}
