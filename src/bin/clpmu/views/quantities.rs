//! A kernel's time and counters as one list, for the reports that treat them alike.

use clpmu::report::{KernelTotals, Total};

/// The name under which a kernel's time stands among its counters.
pub const TIME: &str = "time";

/// The name, unit and total of the kernel's time, and then of each of its counters.
pub fn of<'a, 'b>(kernel: &'b KernelTotals<'a>) -> impl Iterator<Item = (&'a str, &'a str, &'b Total)> {
    let counters = kernel.device.counters.iter().zip(&kernel.totals.counters);
    let counters = counters.map(|(counter, total)| (counter.name.as_str(), counter.unit.as_str(), total));
    [(TIME, "ns", &kernel.totals.time)].into_iter().chain(counters)
}
