//! `clpmu list`: each device's counters, and whether they work here.

use crate::arguments::List;
use crate::output::{Output, Stream};
use clpmu::device::{self, Column, Profiler, Resolution, Runs, metric_files};
use clpmu::model::counter::{Counter, Rollup, Scope};
use clpmu::model::error::{Error, ErrorKind, Result};
use clpmu::model::metric::Derived;
use clpmu::model::names;
use clpmu::report::Align::Left;
use clpmu::report::{self, Cell, Footnotes, Format, Grid, text};
use clpmu::session::settings;
use clpmu::sys::logging::tell_user;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

const COLUMNS: [&str; 10] =
    ["device", "counter", "block", "event", "unit", "scope", "available", "reason", "description", "passes"];

/// A counter or a metric, and how many runs of the program it takes if it can be counted.
type Entry = (Column, Option<usize>);

pub fn run(arguments: &List) -> Result<ExitCode> {
    let output = Output::open(&arguments.output, Stream::Stdout)?;
    metric_files::definitions()?;
    let pattern = arguments.pattern.as_deref().unwrap_or_default();
    let devices = match &arguments.chip {
        Some(chip) if names::fold(chip).starts_with("gfx") => vec![device::amd_chip(chip)?],
        Some(chip) => vec![device::nvidia_chip(chip)?],
        None => devices(),
    };
    let listed: Vec<(&str, Vec<Entry>)> =
        devices.iter().map(|device| (device.name(), entries(device, pattern))).collect();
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

/// Every OpenCL device, the host's processor, and the GPUs of the HSA runtime and of NVIDIA's driver.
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
    // NVIDIA's OpenCL lists all of its GPUs, if it is installed.
    if !devices.iter().any(|device| device.id().is_uuid()) {
        devices.extend(device::nvidia_devices().unwrap_or_default());
    }
    devices
}

/// What matches `pattern`. The name of a set, or `default`, also gives what that comes to on `device`.
fn entries(device: &Profiler, pattern: &str) -> Vec<Entry> {
    let is_set = metric_files::definitions().is_ok_and(|definitions| definitions.set(pattern).is_some());
    let set = settings::counter_list(pattern)
        .ok()
        .filter(|_| is_set || ["default", device::EXPLAIN_SET].iter().any(|set| names::same(pattern, set)));
    let set = set.map(|names| Resolution::of(device, &names)).unwrap_or_default();
    let counter = |column: Column| {
        let passes = column.refusal.is_none().then(|| device.backend().passes_alone(&column.counter));
        (column, passes)
    };
    let counters = set.columns.into_iter().chain(matching(device, pattern)).map(counter);
    let mut seen = BTreeSet::new();
    let all = counters.chain(metrics(device, pattern, &set.derived));
    all.filter(|(column, _)| seen.insert(column.counter.name.clone())).collect()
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
        match backend.find(pattern) {
            Ok(counter) => counters.push(counter),
            Err(reason) if reason.kind() == ErrorKind::Unavailable => {
                return vec![Column::unresolved(pattern, reason)];
            }
            Err(_) => {}
        }
    }
    counters.into_iter().map(|counter| Column { refusal: backend.probe(&counter).err(), counter }).collect()
}

/// The metrics that match `pattern` or are among `members`. One whose counters `device` does not know is left out,
/// unless it is its platform's, or is asked for by its whole name.
fn metrics(device: &Profiler, pattern: &str, members: &[Derived]) -> Vec<Entry> {
    let defined = metric_files::definitions()
        .into_iter()
        .flat_map(|definitions| &definitions.metrics)
        .map(|metric| &metric.name);
    let of_platform = device.backend().metric_names();
    let column = |name: &String| {
        let resolution = Resolution::of(device, std::slice::from_ref(name));
        let Some(Derived { name, unit, description, .. }) = resolution.derived.first().cloned() else {
            return Some((
                resolution
                    .columns
                    .first()
                    .filter(|_| names::same(pattern, name) || of_platform.contains(name))?
                    .clone(),
                None,
            ));
        };
        let runs =
            resolution.refusal().is_none().then(|| Runs::of(device, &resolution.working()).ok()).flatten();
        // A CPU multiplexes what does not fit.
        let passes = runs.map(|runs| if device.capabilities().multiplexes { 1 } else { runs.count().max(1) });
        let scope = resolution.columns.first().map_or(Scope::Device, |column| column.counter.scope);
        let counter = Counter { name, unit, description, id: None, scope, rollup: Rollup::Mean };
        Some((Column { counter, refusal: resolution.refusal().cloned() }, passes))
    };
    BTreeSet::from_iter(
        defined
            .chain(&of_platform)
            .filter(|name| names::search(pattern, name))
            .chain(members.iter().map(|member| &member.name)),
    )
    .into_iter()
    .filter_map(column)
    .collect()
}

fn write_rows(listed: &[(&str, Vec<Entry>)], format: Format, out: &mut dyn Write) -> io::Result<()> {
    report::write_rows(format, &COLUMNS, out, |row| {
        for (device, columns) in listed {
            for (Column { counter, refusal }, passes) in columns {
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
                    passes.map(|passes| passes as u64).into(),
                ])?;
            }
        }
        Ok(())
    })
}

fn write_table(listed: &[(&str, Vec<Entry>)], out: &mut dyn Write) -> io::Result<()> {
    let mut notes = Footnotes::default();
    for (device, columns) in listed.iter().filter(|(_, columns)| !columns.is_empty()) {
        writeln!(out, "\n{}", text::wrapped("Device: ", device))?;
        let titles = ["counter", "block", "event", "unit", "scope", "available", "description"];
        let mut grid = Grid::new(titles.map(|title| (title, Left))).with_open_end();
        for (Column { counter, refusal }, passes) in columns {
            let replay = passes
                .filter(|&passes| passes > 1)
                .map(|passes| format!("it needs {passes} passes; add --replay"));
            let hex = |number: Option<u64>| number.map_or("-".to_owned(), |number| format!("{number:#x}"));
            grid.row([
                &counter.name,
                &hex(counter.id.map(|id| id.block)),
                &hex(counter.id.map(|id| id.event)),
                &counter.unit,
                counter.scope.name(),
                &notes.mark(
                    &refusal.is_none().to_string(),
                    refusal.as_ref().map(Error::message).or(replay.as_deref()),
                ),
                &counter.description,
            ]);
        }
        grid.flush(out)?;
    }
    notes.write(out)
}
