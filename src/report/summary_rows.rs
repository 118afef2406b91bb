//! A summary for programs: one row for each kernel and counter.

use super::ranking::{Entry, Selection};
use super::{Builds, Cell, KernelTotals, Summary, text};
use crate::model::event::Variant;
use std::io;

/// The names of the cells of each row.
#[rustfmt::skip]
pub const COLUMNS: [&str; 26] = [
    "kernel", "launches", "counter", "value", "unit", "scope", "status", "reason",
    "median", "spread_percent", "fraction", "measured", "time_ns", "median_time_ns", "first_launches", "first_time_ns",
    "device", "build", "global_size", "local_size",
    "min", "max", "min_time_ns", "max_time_ns", "compile_ns", "options",
];

/// Gives each row to `row`.
pub fn rows(
    summary: &Summary,
    builds: &Builds,
    selection: &Selection,
    row: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    for kernels in KernelTotals::by_device(&summary.kernels()) {
        let mut entries = selection.entries(kernels, summary, builds);
        if selection.sort.is_some() || selection.top.is_some() {
            entries = selection.ranked(entries);
        }
        let mut wanted = entries.iter().take(selection.top.unwrap_or(usize::MAX));
        wanted.try_for_each(|entry| write_counters(entry, summary, row))?;
    }
    Ok(())
}

fn write_counters(
    entry: &Entry<'_>,
    summary: &Summary,
    row: &mut dyn FnMut(&[Cell<'_>]) -> io::Result<()>,
) -> io::Result<()> {
    let (kernel, totals) = (entry.kernel, entry.totals());
    let Variant { build, global, local } = entry.variant.unwrap_or_default();
    let (build, [global_size, local_size]) =
        (summary.build_names().name(build), [global, local].map(text::work_size));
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
            total.values.min().into(),
            total.values.max().into(),
            totals.time.values.min().into(),
            totals.time.values.max().into(),
            entry.running.compiled_ns.into(),
            entry.options.as_str().into(),
        ])
    })
}
