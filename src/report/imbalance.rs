//! The same kernels side by side across processes, such as the ranks of an MPI job.

use super::Align::{Left, Right};
use super::diff::TIME;
use super::{Format, Grid, Rows, Summary, text};
use crate::model::counter::{Status, Value};
use crate::model::event::{Launch, Process};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

struct Share<'a> {
    process: &'a Process,
    launches: u64,
    value: Option<Value>,
    status: Status,
}

/// Writes each process's total for each kernel and counter, and how far that is from the mean.
pub fn write(
    launches: impl Iterator<Item = (Arc<Process>, Launch)>,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut summaries: Vec<(Arc<Process>, Summary)> = Vec::new();
    for (process, launch) in launches {
        if summaries.last().is_none_or(|(last, _)| !Arc::ptr_eq(last, &process)) {
            summaries.push((process, Summary::default()));
        }
        summaries.last_mut().into_iter().for_each(|(_, summary)| summary.add(&launch));
    }
    summaries.sort_by_key(|(process, _)| (process.rank, process.host.clone(), process.pid));

    // By kernel, then time before the counters, then counter and unit.
    let mut groups: BTreeMap<(&str, bool, &str, &str), Vec<Share<'_>>> = BTreeMap::new();
    for (process, kernel) in summaries
        .iter()
        .flat_map(|(process, summary)| summary.kernels().into_iter().map(move |kernel| (process, kernel)))
    {
        let counters =
            kernel.device.counters.iter().map(|counter| (true, counter.name.as_str(), counter.unit.as_str()));
        let totals = [&kernel.totals.time].into_iter().chain(&kernel.totals.counters);
        for ((is_counter, name, unit), total) in [(false, TIME, "ns")].into_iter().chain(counters).zip(totals)
        {
            let share = Share {
                process,
                launches: kernel.totals.launches,
                value: total.value(),
                status: total.status,
            };
            groups.entry((kernel.name, is_counter, name, unit)).or_default().push(share);
        }
    }

    let columns = [
        "kernel",
        "counter",
        "rank",
        "host",
        "pid",
        "launches",
        "value",
        "unit",
        "status",
        "from_mean_percent",
    ];
    let mut grid = Grid::new([
        ("kernel / process", Left),
        ("launches", Right),
        ("total", Right),
        ("from mean", Right),
        ("status", Left),
    ]);
    let mut rows = if format == Format::Table { None } else { Some(Rows::new(format, columns, &mut *out)?) };
    for ((kernel, _, counter, unit), shares) in groups {
        let sum: Option<f64> = shares.iter().map(|share| share.value.map(Value::as_f64)).sum();
        grid.row([format!("{kernel}: {counter}")]);
        for &Share { process, launches, value, status } in &shares {
            let from_mean =
                value.zip(sum).map(|(value, sum)| 100.0 * (value.as_f64() * shares.len() as f64 / sum - 1.0));
            let from_mean = from_mean
                .filter(|percent| percent.is_finite())
                .map(|percent| (percent * 10.0).round() / 10.0);
            match &mut rows {
                Some(rows) => rows.row([
                    kernel.into(),
                    counter.into(),
                    process.rank.map(u64::from).into(),
                    process.host.as_str().into(),
                    u64::from(process.pid).into(),
                    launches.into(),
                    value.into(),
                    unit.into(),
                    status.name().into(),
                    from_mean.into(),
                ])?,
                None => grid.row([
                    format!("  {process}"),
                    text::grouped(launches),
                    value.map_or("-".to_owned(), |value| text::quantity(value, unit)),
                    from_mean.map_or("-".to_owned(), |percent| format!("{percent:+.1}%")),
                    status.name().to_owned(),
                ]),
            }
        }
    }
    match rows {
        Some(rows) => rows.finish(),
        None => grid.flush(out),
    }
}
