//! The same kernels side by side across processes, such as the ranks of an MPI job.

use super::quantities;
use clpmu::model::counter::{Status, Value};
use clpmu::model::event::{Device, Launch, Process};
use clpmu::report::Align::{Left, Right};
use clpmu::report::{Format, Grid, Summary, text, write_rows};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

#[rustfmt::skip]
const COLUMNS: [&str; 11] = [
    "kernel", "counter", "rank", "host", "pid", "launches", "value", "unit", "status", "from_mean_percent", "device",
];

/// What is compared across processes. The order of the fields is that of the report.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Subject<'a> {
    kernel: &'a str,
    /// False for the kernel's time, which so comes first.
    is_counter: bool,
    counter: &'a str,
    unit: &'a str,
}

/// One process's total of a subject on one device.
struct Share<'a> {
    process: &'a Process,
    device: &'a Device,
    launches: u64,
    value: Option<Value>,
    status: Status,
    from_mean_percent: Option<f64>,
}

type Shares<'a> = BTreeMap<Subject<'a>, Vec<Share<'a>>>;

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
    let shares = shares(&summaries);
    if format == Format::Table { write_table(&shares, out) } else { write_for_programs(&shares, format, out) }
}

fn shares(summaries: &[(Arc<Process>, Summary)]) -> Shares<'_> {
    let mut all = Shares::new();
    for (process, summary) in summaries {
        for kernel in summary.kernels() {
            for (index, (counter, unit, total)) in quantities::of(&kernel).enumerate() {
                let subject = Subject { kernel: kernel.name, is_counter: index > 0, counter, unit };
                all.entry(subject).or_default().push(Share {
                    process,
                    device: kernel.device,
                    launches: kernel.totals.launches,
                    value: total.value(),
                    status: total.status,
                    from_mean_percent: None,
                });
            }
        }
    }
    for shares in all.values_mut() {
        // There is no mean if any process lacks a value.
        let sum: Option<f64> = shares.iter().map(|share| share.value.map(Value::as_f64)).sum();
        let count = shares.len() as f64;
        for share in shares {
            let percent =
                share.value.zip(sum).map(|(value, sum)| 100.0 * (value.as_f64() * count / sum - 1.0));
            share.from_mean_percent =
                percent.filter(|percent| percent.is_finite()).map(|percent| (percent * 10.0).round() / 10.0);
        }
    }
    all
}

fn write_for_programs(all: &Shares<'_>, format: Format, out: &mut dyn Write) -> io::Result<()> {
    // Recordings of the first release do not tell devices apart, and keep the columns that they had.
    let is_first_release = |share: &Share<'_>| share.device.id.as_str().is_empty();
    let columns = &COLUMNS[..COLUMNS.len() - usize::from(all.values().flatten().any(is_first_release))];
    write_rows(format, columns, out, |row| {
        for (subject, shares) in all {
            for share in shares {
                let cells = [
                    subject.kernel.into(),
                    subject.counter.into(),
                    share.process.rank.map(u64::from).into(),
                    share.process.host.as_str().into(),
                    u64::from(share.process.pid).into(),
                    share.launches.into(),
                    share.value.into(),
                    subject.unit.into(),
                    share.status.name().into(),
                    share.from_mean_percent.into(),
                    share.device.name.as_str().into(),
                ];
                row(&cells[..columns.len()])?;
            }
        }
        Ok(())
    })
}

fn write_table(all: &Shares<'_>, out: &mut dyn Write) -> io::Result<()> {
    let mut grid = Grid::new([
        ("kernel / process", Left),
        ("launches", Right),
        ("total", Right),
        ("from mean", Right),
        ("status", Left),
    ]);
    for (Subject { kernel, counter, unit, .. }, shares) in all {
        grid.row([format!("{kernel}: {counter}")]);
        let devices_differ = shares.iter().any(|share| share.device.name != shares[0].device.name);
        for Share { process, device, launches, value, status, from_mean_percent } in shares {
            grid.row([
                if devices_differ { format!("  {process}, {}", device.name) } else { format!("  {process}") },
                text::grouped(*launches),
                value.map_or("-".to_owned(), |value| text::quantity(value, unit)),
                from_mean_percent.map_or("-".to_owned(), |percent| format!("{percent:+.1}%")),
                status.name().to_owned(),
            ]);
        }
    }
    grid.flush(out)
}
