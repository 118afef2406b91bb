//! One row for each launch and counter, written as the launches are read.

use super::Align::{Left, Right};
use super::{Cell, Footnotes, Format, Grid, Rows, text};
use crate::model::counter::Value;
use crate::model::error::Error;
use crate::model::event::{Launch, Process};
use std::io::{self, Write};
use std::sync::Arc;

#[rustfmt::skip]
const COLUMNS: [&str; 20] = [
    "kernel", "launch", "counter", "value", "unit", "scope", "status", "reason",
    "fraction", "first", "time_ns", "start_ns", "queue",
    "device", "build", "global_size", "local_size", "host", "pid", "rank",
];

/// Writes every launch.
pub fn write(
    launches: impl Iterator<Item = (Arc<Process>, Launch)>,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    if format == Format::Table {
        return write_table(launches.map(|(_, launch)| launch), out);
    }
    let mut rows = Rows::new(format, COLUMNS, out)?;
    for (process, launch) in launches {
        let (kernel, variant) = (&launch.kernel, &launch.kernel.variant);
        let shape =
            [text::build_name(variant), text::work_size(variant.global), text::work_size(variant.local)];
        for (counter, reading) in kernel.device.counters.iter().zip(&launch.readings) {
            rows.row([
                kernel.name.as_str().into(),
                launch.number.into(),
                counter.name.as_str().into(),
                reading.value().ok().into(),
                counter.unit.as_str().into(),
                counter.scope.name().into(),
                reading.status().name().into(),
                reading.value().err().map_or("", Error::message).into(),
                reading.value().ok().map(|_| (f64::from(reading.fraction()) * 1e4).round() / 1e4).into(),
                Cell::Flag(launch.first),
                launch.span.map(|span| span.duration_ns).into(),
                launch.span.map(|span| span.start_ns).into(),
                u64::from(launch.queue).into(),
                kernel.device.name.as_str().into(),
                shape[0].as_str().into(),
                shape[1].as_str().into(),
                shape[2].as_str().into(),
                process.host.as_str().into(),
                u64::from(process.pid).into(),
                process.rank.map(u64::from).into(),
            ])?;
        }
    }
    rows.finish()
}

fn write_table(launches: impl Iterator<Item = Launch>, out: &mut dyn Write) -> io::Result<()> {
    const ROWS_ALIGNED_TOGETHER: usize = 4096;
    let mut notes = Footnotes::default();
    let mut grid = Grid::new([
        ("kernel", Left),
        ("launch", Right),
        ("time", Right),
        ("counter", Left),
        ("value", Right),
        ("scope", Left),
        ("status", Left),
    ]);
    for launch in launches {
        let time =
            launch.span.map_or("-".to_owned(), |span| text::quantity(Value::Count(span.duration_ns), "ns"));
        for (counter, reading) in launch.kernel.device.counters.iter().zip(&launch.readings) {
            grid.row([
                &launch.kernel.name,
                &launch.number.to_string(),
                &time,
                &counter.name,
                &reading.value().map_or("-".to_owned(), |value| text::quantity(value, &counter.unit)),
                counter.scope.name(),
                &notes.mark(reading.status().name(), reading.value().err().map(Error::message)),
            ]);
        }
        if grid.waiting() >= ROWS_ALIGNED_TOGETHER {
            grid.flush(out)?;
        }
    }
    grid.flush(out)?;
    notes.write(out)
}
