//! A comparison for programs.

use super::change::{Change, Level};
use super::compare::Comparison;
use clpmu::report::{Cell, Format, Grouping, write_rows};
use std::io::{self, Write};

#[rustfmt::skip]
const COLUMNS: [&str; 19] = [
    "kernel", "counter", "before", "after", "change_percent", "unit", "status",
    "launches_before", "launches_after", "device",
    "total_before", "total_after", "total_change_percent", "verdict", "proven_percent",
    "level", "variant", "runs_before", "runs_after",
];

/// Writes a row for each kernel and counter. By variant, the variants and the total have rows too.
pub fn write(
    comparison: &Comparison<'_>,
    format: Format,
    grouping: Grouping,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_rows(format, &COLUMNS, out, |row| {
        let mut write_change = |kernel: &str, device: &str, change: &Change<'_>| {
            if change.level != Level::Kernel && grouping == Grouping::Name {
                return Ok(());
            }
            let [before, after] = change.sides;
            row(&[
                kernel.into(),
                change.quantity.name.as_str().into(),
                before.and_then(|side| side.median).into(),
                after.and_then(|side| side.median).into(),
                rounded(change.percent(|side| side.median)),
                change.quantity.unit.as_str().into(),
                change.status().into(),
                before.map(|side| side.launches).into(),
                after.map(|side| side.launches).into(),
                device.into(),
                before.and_then(|side| side.total).map(f64::round).into(),
                after.and_then(|side| side.total).map(f64::round).into(),
                rounded(change.percent(|side| side.total)),
                change.verdict.name().into(),
                rounded(change.proven_percent),
                match change.level {
                    Level::Total => "total".into(),
                    Level::Kernel => "kernel".into(),
                    Level::Variant => "variant".into(),
                },
                change.variant.into(),
                (comparison.sides[0].runs as u64).into(),
                (comparison.sides[1].runs as u64).into(),
            ])
        };
        for kernel in &comparison.kernels {
            let mut changes = kernel.own.iter().chain(kernel.variants.iter().flatten());
            changes.try_for_each(|change| write_change(kernel.name, kernel.device, change))?;
        }
        comparison.totals.iter().try_for_each(|change| write_change("", "", change))
    })
}

fn rounded(percent: Option<f64>) -> Cell<'static> {
    percent.map(|percent| (percent * 100.0).round() / 100.0).into()
}
