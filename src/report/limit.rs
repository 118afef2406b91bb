//! What holds a kernel back, where its counters say how near it is to the device's peaks.

use super::{KernelTotals, Total, Totals};
use crate::model::event::Heading;

/// On Turing, only the last fits one pass with the rest of the default set.
const MEMORY: [&str; 3] = [
    "dram__bytes.sum.pct_of_peak_sustained_elapsed",
    "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "dramc__throughput.avg.pct_of_peak_sustained_elapsed",
];
const ARITHMETIC: &str = "sm__inst_executed.sum.pct_of_peak_sustained_elapsed";

/// From this share of a peak on, that peak is taken to be the limit.
const NEAR_PERCENT: f64 = 60.0;

/// Each share of a peak that was counted, in percent, with what it is a share of.
pub fn shares<'a>(kernel: &KernelTotals<'a>) -> Vec<(&'a str, f64)> {
    shares_in(&kernel.device.counters, &kernel.totals)
}

fn shares_in<'a>(counters: &'a [Heading], totals: &Totals) -> Vec<(&'a str, f64)> {
    let share = |(counter, total): (&'a Heading, &Total)| {
        let what = match counter.name.as_str() {
            name if MEMORY.contains(&name) => "memory",
            ARITHMETIC => "arithmetic",
            name if name.contains(".pct_of_peak") || name == "occupancy" => name,
            _ => return None,
        };
        Some((what, total.value()?.as_f64()))
    };
    counters.iter().zip(&totals.counters).filter_map(share).collect()
}

/// The verdict, if both shares were counted.
pub fn of(kernel: &KernelTotals<'_>) -> Option<&'static str> {
    verdict(&kernel.device.counters, &kernel.totals).map(|(_, sentence)| sentence)
}

/// The same in one word, for the `totals` of these `counters`.
pub fn word(counters: &[Heading], totals: &Totals) -> Option<&'static str> {
    verdict(counters, totals).map(|(word, _)| word)
}

fn verdict(counters: &[Heading], totals: &Totals) -> Option<(&'static str, &'static str)> {
    let shares = shares_in(counters, totals);
    let is_near =
        |wanted| shares.iter().find(|(what, _)| *what == wanted).map(|(_, percent)| *percent >= NEAR_PERCENT);
    Some(match (is_near("memory")?, is_near("arithmetic")?) {
        (true, true) => ("both", "bound by memory and by arithmetic"),
        (true, false) => ("memory", "bound by memory"),
        (false, true) => ("ALU", "bound by arithmetic"),
        (false, false) => ("neither", "near neither peak: latency, too little work, or another unit"),
    })
}
