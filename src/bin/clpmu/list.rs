//! `clpmu list`: each device's counters, and whether they work here.

use crate::arguments::List;
use crate::output::{Output, Stream};
use clpmu::device::{self, Column, Profiler, Resolution, metric_files};
use clpmu::model::counter::Counter;
use clpmu::model::error::{Error, Result};
use clpmu::model::metric::Derived;
use clpmu::model::names;
use clpmu::report::Align::Left;
use clpmu::report::{self, Cell, Footnotes, Format, Grid, text};
use clpmu::sys::logging::tell_user;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

const COLUMNS: [&str; 9] =
    ["device", "counter", "block", "event", "unit", "scope", "available", "reason", "description"];

pub fn run(arguments: &List) -> Result<ExitCode> {
    let output = Output::open(&arguments.output, Stream::Stdout)?;
    metric_files::definitions()?;
    let pattern = arguments.pattern.as_deref().unwrap_or_default();
    let devices = match &arguments.chip {
        Some(chip) if names::fold(chip).starts_with("gfx") => vec![device::amd_chip(chip)?],
        Some(chip) => vec![device::nvidia_chip(chip)?],
        None => devices(),
    };
    let listed: Vec<(&str, Vec<Column>)> = devices
        .iter()
        .map(|device| (device.name(), [matching(device, pattern), metrics(device, pattern)].concat()))
        .collect();
    if listed.iter().all(|(_, columns)| columns.is_empty()) {
        tell_user(&format_args!("no counter matches '{}'; try a shorter pattern", text::printable(pattern)));
    }
    let problems = devices.iter().flat_map(|device| device.backend().conditions()).filter_map(Result::err);
    BTreeSet::from_iter(problems.map(|problem| problem.to_string()))
        .iter()
        .for_each(|problem| tell_user(problem));
    let format = output.format;
    output.write(|out| {
        if format == Format::Table { write_table(&listed, out) } else { write_rows(&listed, format, out) }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Every OpenCL device, the host's processor, and every GPU of the HSA runtime.
pub fn devices() -> Vec<Arc<Profiler>> {
    // OpenCL first. A driver may need the newer libstdc++ that comes with it, and a process gets only one.
    let mut devices = device::all_devices();
    let gpus = device::hsa_devices().unwrap_or_default();
    if !gpus.is_empty() {
        // The command counts these as the HSA GPUs that they are.
        let twins = device::opencl_devices_on_hsa();
        devices.retain(|device| !twins.iter().any(|twin| Arc::ptr_eq(twin, device)));
    }
    devices.extend(gpus);
    devices
}

/// The counters of `device` that match `pattern`, each of them probed.
pub fn matching(device: &Profiler, pattern: &str) -> Vec<Column> {
    let backend = device.backend();
    let mut counters = match backend.catalog() {
        Ok(counters) => counters,
        Err(reason) => return vec![Column::unresolved(Column::EVERY_COUNTER, reason)],
    };
    counters.retain(|counter| names::search(pattern, &counter.name));
    if counters.is_empty() {
        // An alias, or a form that no list could hold.
        counters.extend(backend.find(pattern));
    }
    counters.into_iter().map(|counter| Column { refusal: backend.probe(&counter).err(), counter }).collect()
}

/// The metrics that match `pattern` and whose counters `device` knows, and all those of its platform.
fn metrics(device: &Profiler, pattern: &str) -> Vec<Column> {
    let defined = metric_files::definitions()
        .into_iter()
        .flat_map(|definitions| &definitions.metrics)
        .map(|metric| &metric.name);
    let of_platform = device.backend().metric_names();
    let column = |name: &String| {
        let resolution = Resolution::of(device, std::slice::from_ref(name));
        let Some(Derived { name, unit, description, .. }) = resolution.derived.first().cloned() else {
            return resolution.columns.into_iter().next().filter(|_| of_platform.contains(name));
        };
        let counter =
            Counter { name, unit, description, id: None, ..resolution.columns.first()?.counter.clone() };
        Some(Column { counter, refusal: resolution.refusal().cloned() })
    };
    BTreeSet::from_iter(defined.chain(&of_platform).filter(|name| names::search(pattern, name)))
        .into_iter()
        .filter_map(column)
        .collect()
}

fn write_rows(listed: &[(&str, Vec<Column>)], format: Format, out: &mut dyn Write) -> io::Result<()> {
    report::write_rows(format, &COLUMNS, out, |row| {
        for (device, columns) in listed {
            for Column { counter, refusal } in columns {
                row(&[
                    (*device).into(),
                    counter.name.as_str().into(),
                    counter.id.map(|id| id.block).into(),
                    counter.id.map(|id| id.event).into(),
                    counter.unit.as_str().into(),
                    counter.scope.name().into(),
                    Cell::Flag(refusal.is_none()),
                    refusal.as_ref().map_or("", Error::message).into(),
                    counter.description.as_str().into(),
                ])?;
            }
        }
        Ok(())
    })
}

fn write_table(listed: &[(&str, Vec<Column>)], out: &mut dyn Write) -> io::Result<()> {
    let mut notes = Footnotes::default();
    for (device, columns) in listed.iter().filter(|(_, columns)| !columns.is_empty()) {
        writeln!(out, "\n{}", text::wrapped("Device: ", device))?;
        let titles = ["counter", "block", "event", "unit", "scope", "available", "description"];
        let mut grid = Grid::new(titles.map(|title| (title, Left))).with_open_end();
        for Column { counter, refusal } in columns {
            let hex = |number: Option<u64>| number.map_or("-".to_owned(), |number| format!("{number:#x}"));
            grid.row([
                &counter.name,
                &hex(counter.id.map(|id| id.block)),
                &hex(counter.id.map(|id| id.event)),
                &counter.unit,
                counter.scope.name(),
                &notes.mark(&refusal.is_none().to_string(), refusal.as_ref().map(Error::message)),
                &counter.description,
            ]);
        }
        grid.flush(out)?;
    }
    notes.write(out)
}
