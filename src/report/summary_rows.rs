//! A summary for programs: one row for each kernel and counter.

use super::{Cell, Format, Grouping, KernelTotals, Summary, Totals, text, write_rows};
use crate::model::event::Variant;
use std::io::{self, Write};

/// The names of the cells of each row.
#[rustfmt::skip]
pub const COLUMNS: [&str; 20] = [
    "kernel", "launches", "counter", "value", "unit", "scope", "status", "reason",
    "median", "spread_percent", "fraction", "measured", "time_ns", "median_time_ns", "first_launches", "first_time_ns",
    "device", "build", "global_size", "local_size",
];

pub fn write(summary: &Summary, format: Format, grouping: Grouping, out: &mut dyn Write) -> io::Result<()> {
    write_rows(format, &COLUMNS, out, |row| rows(summary, grouping, row))
}

/// Gives each row to `row`.
pub fn rows(
    summary: &Summary,
    grouping: Grouping,
    row: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    for kernel in summary.kernels() {
        let mut write_group = |variant: Option<Variant>, totals: &Totals| {
            let Variant { build, global, local } = variant.unwrap_or_default();
            let shape = [summary.build_names().name(build), text::work_size(global), text::work_size(local)];
            write_counters(&kernel, &shape, totals, row)
        };
        let mut variants = kernel.variants();
        if grouping == Grouping::Variant || variants.len() == 1 {
            variants.try_for_each(|(variant, totals)| write_group(variant, &totals))?;
        } else {
            write_group(None, &kernel.totals)?;
        }
    }
    Ok(())
}

fn write_counters(
    kernel: &KernelTotals<'_>,
    [build, global_size, local_size]: &[String; 3],
    totals: &Totals,
    row: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    kernel.device.counters.iter().zip(&totals.counters).try_for_each(|(counter, total)| {
        row(&[
            kernel.name.into(),
            totals.launches.into(),
            counter.name.as_str().into(),
            total.value().into(),
            counter.unit.as_str().into(),
            counter.scope.name().into(),
            total.status.name().into(),
            total.reason().unwrap_or_default().as_str().into(),
            total.values.median().into(),
            total.values.spread_percent().map(|spread| (spread * 100.0).round() / 100.0).into(),
            total.fraction().into(),
            total.measured.into(),
            totals.time.value().into(),
            totals.time.values.median().into(),
            totals.first_launches.into(),
            totals.first_time.value().into(),
            kernel.device.name.as_str().into(),
            build.as_str().into(),
            global_size.as_str().into(),
            local_size.as_str().into(),
        ])
    })
}
