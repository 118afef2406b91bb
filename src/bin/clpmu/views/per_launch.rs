//! One row for each launch and counter, written as the launches are read.

use clpmu::model::counter::Value;
use clpmu::model::error::Error;
use clpmu::model::event::{Launch, Process};
use clpmu::report::Align::{Left, Right};
use clpmu::report::{BuildNames, Cell, Footnotes, Format, Grid, text, write_rows};
use std::io::{self, Write};
use std::sync::Arc;

#[rustfmt::skip]
const COLUMNS: [&str; 21] = [
    "kernel", "launch", "counter", "value", "unit", "scope", "status", "reason",
    "fraction", "first", "time_ns", "start_ns", "queue",
    "device", "build", "global_size", "local_size", "host", "pid", "rank", "range",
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
    let mut build_names = BuildNames::default();
    write_rows(format, &COLUMNS, out, |row| {
        for (process, launch) in launches {
            let (kernel, variant) = (&launch.kernel, &launch.kernel.variant);
            build_names.add(variant.build);
            let build = build_names.name(variant.build);
            let [global_size, local_size] = [variant.global, variant.local].map(text::work_size);
            for (counter, reading) in kernel.device.counters.iter().zip(&launch.readings) {
                row(&[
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
                    build.as_str().into(),
                    global_size.as_str().into(),
                    local_size.as_str().into(),
                    process.host.as_str().into(),
                    u64::from(process.pid).into(),
                    process.rank.map(u64::from).into(),
                    kernel.range.as_str().into(),
                ])?;
            }
        }
        Ok(())
    })
}

fn write_table(launches: impl Iterator<Item = Launch>, out: &mut dyn Write) -> io::Result<()> {
    // Rows wait until the widths of their columns are known, so this bounds the memory.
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
    let mut device = None;
    for launch in launches {
        if !launch.is_interval() && device.as_ref() != Some(&launch.kernel.device.name) {
            grid.row([format!("Device: {}", device.insert(launch.kernel.device.name.clone()))]);
        }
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
