//! How each kernel's figures changed between two summaries.
//!
//! It compares medians, so that runs with different numbers of launches can be compared.

use super::Align::{Left, Right};
use super::summary::{Summary, Total};
use super::{Format, Grid, Rows, text};
use crate::model::counter::{Status, Value};
use std::collections::HashMap;
use std::io::{self, Write};

/// The name under which a kernel's time is compared.
pub const TIME: &str = "time";

/// One side of a comparison.
#[derive(Clone, Copy)]
struct Side {
    launches: u64,
    /// There is none if any launch lacks a value: the rest need not be typical.
    median: Option<f64>,
    status: Status,
}

/// One counter of one kernel, before and after.
pub struct Change {
    /// The kernel's name.
    pub kernel: String,
    /// The counter's name, or [`TIME`].
    pub counter: String,
    unit: String,
    /// Given only where a recording has the kernel on several devices.
    device: String,
    sides: [Option<Side>; 2],
}

impl Change {
    /// By how many percent it rose. A rise from 0 is infinite.
    pub fn percent(&self) -> Option<f64> {
        let (before, after) = (self.sides[0]?.median?, self.sides[1]?.median?);
        Some(if before == after { 0.0 } else { 100.0 * (after - before) / before.abs() })
    }

    /// Whether it rose by more than `threshold` percent, or had a value and has none now.
    pub fn exceeds(&self, threshold: f64) -> bool {
        self.percent().map_or(self.sides[0].is_some_and(|before| before.median.is_some()), |percent| {
            percent > threshold
        })
    }

    fn status(&self) -> &'static str {
        match self.sides {
            [Some(before), Some(after)] => before.status.max(after.status).name(),
            [Some(_), None] => "removed",
            [None, _] => "added",
        }
    }
}

/// Every counter of every kernel in either summary.
pub fn changes(before: &Summary, after: &Summary) -> Vec<Change> {
    let kernels = [before.kernels(), after.kernels()];
    let mut devices_of: HashMap<(usize, &str), usize> = HashMap::new();
    for (side, kernels) in kernels.iter().enumerate() {
        kernels.iter().for_each(|kernel| *devices_of.entry((side, kernel.name)).or_default() += 1);
    }
    let (mut changes, mut places, mut repeats) = (Vec::<Change>::new(), HashMap::new(), HashMap::new());
    for (side, kernel) in kernels
        .iter()
        .enumerate()
        .flat_map(|(side, kernels)| kernels.iter().map(move |kernel| (side, kernel)))
    {
        // Two machines can be compared, so the device is part of the key only where it must be.
        let ambiguous =
            (0..2).any(|side| devices_of.get(&(side, kernel.name)).is_some_and(|&count| count > 1));
        let device = if ambiguous { kernel.device.name.as_str() } else { "" };
        let counters =
            kernel.device.counters.iter().map(|counter| (counter.name.as_str(), counter.unit.as_str()));
        let totals = [&kernel.totals.time].into_iter().chain(&kernel.totals.counters);
        for ((counter, unit), total) in [(TIME, "ns")].into_iter().chain(counters).zip(totals) {
            // A metric may be called "time", and one device may have been recorded with several lists.
            let repeat = *repeats
                .entry((side, device, kernel.name, counter))
                .and_modify(|seen| *seen += 1)
                .or_insert(0);
            let place = *places.entry((device, kernel.name, counter, repeat)).or_insert_with(|| {
                let [kernel, counter, unit, device] = [kernel.name, counter, unit, device].map(str::to_owned);
                changes.push(Change { kernel, counter, unit, device, sides: [None; 2] });
                changes.len() - 1
            });
            changes[place].sides[side] = Some(side_of(total, kernel.totals.launches));
        }
    }
    let first_place = |change: &Change| places[&(change.device.as_str(), change.kernel.as_str(), TIME, 0)];
    let order: Vec<usize> = changes.iter().map(first_place).collect();
    let mut ordered: Vec<_> = order.into_iter().zip(changes).collect();
    ordered.sort_by_key(|&(place, _)| place);
    ordered.into_iter().map(|(_, change)| change).collect()
}

fn side_of(total: &Total, launches: u64) -> Side {
    Side { launches, median: total.value().and(total.values.median()), status: total.status }
}

/// Writes one row for each change.
pub fn write(changes: &[Change], format: Format, out: &mut dyn Write) -> io::Result<()> {
    if format == Format::Table {
        return write_table(changes, out);
    }
    #[rustfmt::skip]
    let columns = [
        "kernel", "counter", "before", "after", "change_percent", "unit", "status",
        "launches_before", "launches_after", "device",
    ];
    let mut rows = Rows::new(format, columns, out)?;
    for change in changes {
        let [before, after] = change.sides;
        rows.row([
            change.kernel.as_str().into(),
            change.counter.as_str().into(),
            before.and_then(|side| side.median).into(),
            after.and_then(|side| side.median).into(),
            change.percent().map(|percent| (percent * 100.0).round() / 100.0).into(),
            change.unit.as_str().into(),
            change.status().into(),
            before.map(|side| side.launches).into(),
            after.map(|side| side.launches).into(),
            change.device.as_str().into(),
        ])?;
    }
    rows.finish()
}

fn write_table(changes: &[Change], out: &mut dyn Write) -> io::Result<()> {
    let mut grid = Grid::new([
        ("kernel / median of", Left),
        ("before", Right),
        ("after", Right),
        ("change", Right),
        ("status", Left),
    ]);
    for kernel in
        changes.chunk_by(|left, right| (&left.kernel, &left.device) == (&right.kernel, &right.device))
    {
        let Change { kernel: name, device, .. } = &kernel[0];
        grid.row([if device.is_empty() { name.clone() } else { format!("{name} on {device}") }]);
        for change in kernel {
            let shown = |median| text::quantity(Value::Real(median), &change.unit);
            let [before, after] =
                change.sides.map(|side| side.and_then(|side| side.median).map_or("-".to_owned(), shown));
            let percent = match change.percent() {
                None => "-".to_owned(),
                Some(percent) if percent.is_infinite() => "from 0".to_owned(),
                Some(percent) => format!("{percent:+.1}%"),
            };
            grid.row([format!("  {}", change.counter), before, after, percent, change.status().to_owned()]);
        }
    }
    grid.flush(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::Reading;
    use crate::model::error::Error;
    use crate::model::event::{Device, Kernel};
    use crate::record::tests::{kernel, launch};

    fn faults(before: Reading, after: Reading) -> Change {
        let [before, after] = [before, after].map(|reading| {
            let mut summary = Summary::default();
            summary.add(&launch(&kernel("a", 64), 1, reading));
            summary
        });
        changes(&before, &after).remove(1)
    }

    #[test]
    fn a_counter_called_time_does_not_hide_the_kernels_own() {
        let mut counters = kernel("a", 64).device.counters.clone();
        counters[0].name = TIME.into();
        let device = Device { id: Default::default(), name: "cpu".into(), counters }.into();
        let kernel = Kernel { device, name: "a".into(), variant: Default::default() }.into();
        let [before, after] = [1, 2].map(|microseconds| {
            let mut summary = Summary::default();
            summary.add(&launch(&kernel, microseconds, Reading::exact(Value::Count(5))));
            summary
        });
        assert_eq!(
            Vec::from_iter(changes(&before, &after).iter().map(Change::percent)),
            [Some(100.0), Some(0.0)]
        );
    }

    #[test]
    fn a_rise_a_rise_from_zero_and_a_lost_value_all_exceed_a_threshold() {
        let count = |count| Reading::exact(Value::Count(count));
        assert_eq!(faults(count(200), count(210)).percent(), Some(5.0));
        assert!(faults(count(200), count(211)).exceeds(5.0) && !faults(count(200), count(210)).exceeds(5.0));
        assert!(faults(count(0), count(1)).exceeds(1e9) && !faults(count(0), count(0)).exceeds(0.0));
        assert!(faults(count(1), Reading::lost(Error::lost("overflow"))).exceeds(1e9));
    }
}
