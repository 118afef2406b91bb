//! A summary for programs: one row for each kernel and counter.

use super::summary::{Grouping, Summary};
use super::{Format, Rows, text};
use std::io::{self, Write};

#[rustfmt::skip]
const COLUMNS: [&str; 20] = [
    "kernel", "launches", "counter", "value", "unit", "scope", "status", "reason",
    "median", "spread_percent", "fraction", "measured", "time_ns", "median_time_ns", "first_launches", "first_time_ns",
    "device", "build", "global_size", "local_size",
];

pub fn write(summary: &Summary, format: Format, grouping: Grouping, out: &mut dyn Write) -> io::Result<()> {
    let mut rows = Rows::new(format, COLUMNS, out)?;
    for kernel in summary.kernels() {
        let groups = match (grouping, &kernel.variants[..]) {
            (Grouping::Variant, _) | (_, [_]) => {
                kernel.variants.iter().map(|(variant, totals)| (*variant, totals)).collect()
            }
            (Grouping::Name, _) => vec![(None, &kernel.totals)],
        };
        for (variant, totals) in groups {
            let variant = variant.unwrap_or_default();
            let shape =
                [text::build_name(&variant), text::work_size(variant.global), text::work_size(variant.local)];
            for (counter, total) in kernel.device.counters.iter().zip(&totals.counters) {
                rows.row([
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
                    shape[0].as_str().into(),
                    shape[1].as_str().into(),
                    shape[2].as_str().into(),
                ])?;
            }
        }
    }
    rows.finish()
}
