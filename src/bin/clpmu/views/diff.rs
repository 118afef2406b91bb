//! How each kernel's figures changed between two summaries.
//!
//! It compares medians, so that runs with different numbers of launches can be compared.

use super::quantities::{self, TIME};
use clpmu::model::counter::{Status, Value};
use clpmu::report::Align::{Left, Right};
use clpmu::report::{Format, Grid, Summary, Total, text, write_rows};
use std::collections::HashMap;
use std::io::{self, Write};

/// A counter of a kernel in one of the two recordings.
#[derive(Clone, Copy)]
struct Side {
    launches: u64,
    /// There is no median if any launch lacks a value, because the other launches need not be typical.
    median: Option<f64>,
    status: Status,
}

/// One counter of one kernel, before and after.
pub struct Change {
    kernel: String,
    /// The counter's name, or [`TIME`].
    pub counter: String,
    unit: String,
    /// Empty unless one of the recordings has the kernel on several devices.
    device: String,
    /// Before and after. A side is missing if that recording lacks the kernel or the counter.
    sides: [Option<Side>; 2],
}

impl Change {
    /// The kernel's name, and its device's if the kernel ran on several.
    pub fn subject(&self) -> String {
        if self.device.is_empty() {
            self.kernel.clone()
        } else {
            format!("{} on {}", self.kernel, self.device)
        }
    }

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
    let both_sides = || (0..2).flat_map(|side| kernels[side].iter().map(move |kernel| (side, kernel)));
    let mut device_counts: HashMap<&str, [usize; 2]> = HashMap::new();
    both_sides().for_each(|(side, kernel)| device_counts.entry(kernel.name).or_default()[side] += 1);

    let mut changes = Vec::<Change>::new();
    let (mut indices, mut occurrences) = (HashMap::new(), HashMap::new());
    for (side, kernel) in both_sides() {
        // Recordings of different machines must match, so the device is part of the key only where it must be.
        let on_several = device_counts[kernel.name].iter().any(|&count| count > 1);
        let device = if on_several { kernel.device.name.as_str() } else { "" };
        for (counter, unit, total) in quantities::of(kernel) {
            // A name can occur twice: a metric may be called "time", and a device may have been recorded with
            // several lists of counters. The first is matched with the first, and so on.
            let occurrence = *occurrences
                .entry((side, device, kernel.name, counter))
                .and_modify(|seen| *seen += 1)
                .or_insert(0);
            let index = *indices.entry((device, kernel.name, counter, occurrence)).or_insert_with(|| {
                let [kernel, counter, unit, device] = [kernel.name, counter, unit, device].map(str::to_owned);
                changes.push(Change { kernel, counter, unit, device, sides: [None; 2] });
                changes.len() - 1
            });
            changes[index].sides[side] = Some(side_of(total, kernel.totals.launches));
        }
    }
    // A counter that only the later recording has must still stand with the rest of its kernel.
    changes.sort_by_cached_key(|change| indices[&(change.device.as_str(), change.kernel.as_str(), TIME, 0)]);
    changes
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
    write_rows(format, &columns, out, |row| {
        for change in changes {
            let [before, after] = change.sides;
            row(&[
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
        Ok(())
    })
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
        grid.row([kernel[0].subject()]);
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
