//! `clpmu list`: each device's counters, and whether they work here.

use crate::arguments::List;
use crate::output::{Output, Stream};
use clpmu::device::{self, Column, Profiler, Resolution, Runs, metric_files};
use clpmu::model::counter::{Counter, Rollup, Scope};
use clpmu::model::error::{Error, ErrorKind, Result};
use clpmu::model::filter::Expression;
use clpmu::model::metric::Derived;
use clpmu::model::names::{self, perf_syntax};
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

/// What is looked for. The default finds every counter.
#[derive(Default)]
pub struct Pattern {
    text: String,
    /// Set if the text starts with `regex:`.
    expression: Option<Expression>,
}

impl Pattern {
    /// One `regex:`, or any other patterns with commas between them.
    fn parse_list(text: &str) -> Result<Vec<Self>> {
        if let Some(source) = Expression::after_prefix(text) {
            return Ok(vec![Self { text: text.to_owned(), expression: Some(Expression::new(source)?) }]);
        }
        // A part of a name, such as `cpu/`, need not be a valid list.
        let parts = names::split_list(text).ok().filter(|parts| !parts.is_empty());
        let parts = parts.unwrap_or_else(|| vec![text.to_owned()]);
        Ok(parts.into_iter().map(|text| Self { text, expression: None }).collect())
    }

    fn finds(&self, name: &str) -> bool {
        match &self.expression {
            Some(expression) => expression.is_found_in(name),
            None => names::search(&self.text, name),
        }
    }
}

pub fn run(arguments: &List) -> Result<ExitCode> {
    let output = Output::open(&arguments.output, Stream::Stdout)?;
    metric_files::definitions()?;
    let patterns = Pattern::parse_list(arguments.pattern.as_deref().unwrap_or_default())?;
    let devices = match &arguments.chip {
        Some(chip) if names::fold(chip).starts_with("gfx") => vec![device::amd_chip(chip)?],
        Some(chip) => vec![device::nvidia_chip(chip)?],
        None => devices(),
    };
    let mut listed: Vec<(&str, Vec<Entry>)> =
        devices.iter().map(|device| (device.name(), Vec::new())).collect();
    for pattern in &patterns {
        let found = Vec::from_iter(devices.iter().map(|device| entries(device, pattern)));
        if found.iter().all(Vec::is_empty) {
            tell_user(&text::printable(&no_match(pattern, &devices, arguments.chip.is_some())));
        }
        listed.iter_mut().zip(found).for_each(|((_, all), entries)| all.extend(entries));
    }
    for (_, entries) in &mut listed {
        let mut seen = BTreeSet::new();
        entries.retain(|(column, _)| seen.insert(column.counter.name.clone()));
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

/// What to say of a pattern that finds nothing on `devices`.
fn no_match(Pattern { text, expression }: &Pattern, devices: &[Arc<Profiler>], is_chip: bool) -> String {
    // Only a back end knows the suffixes that its names can take.
    let refusals = devices.iter().filter_map(|device| device.backend().find(text).err());
    let mut guesses =
        refusals.filter(|refusal| expression.is_none() && refusal.message().contains("did you mean"));
    let is_perfs = expression.is_none() && (text.contains('{') || text.matches('/').count() > 1);
    let mistake = device::host().backend().find_all(text).err().filter(|refusal| {
        is_perfs
            || (refusal.kind() == ErrorKind::Invalid && expression.is_none() && !text.contains(['/', '*']))
    });
    match mistake.or_else(|| guesses.next()) {
        Some(guess) => guess.to_string(),
        None if is_chip => format!("no counter matches '{text}'; try a shorter pattern"),
        None => format!(
            "no counter matches '{text}'; try a shorter pattern, or name a GPU that is not in this machine, \
             as with --chip GH100 or --chip gfx942"
        ),
    }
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
fn entries(device: &Profiler, pattern: &Pattern) -> Vec<Entry> {
    let name = &pattern.text;
    let is_set = metric_files::definitions()
        .is_ok_and(|definitions| definitions.set(name).is_some() || definitions.group(name).is_some());
    // These may come to `time`, which is no counter.
    let is_perfs = names::same(name, perf_syntax::WALL_TIME)
        || (name.contains('{') && device.backend().find_all(name).is_ok());
    let set = settings::counter_list(name).ok().filter(|_| {
        is_set || is_perfs || ["default", device::EXPLAIN_SET].iter().any(|set| names::same(name, set))
    });
    let set = set.map(|names| Resolution::of(device, &names)).unwrap_or_default();
    let counter = |column: Column| {
        let passes = column.refusal.is_none().then(|| device.backend().passes_alone(&column.counter));
        (column, passes)
    };
    let counters = set
        .columns
        .iter()
        .cloned()
        .chain(if is_perfs { Vec::new() } else { matching(device, pattern) })
        .map(counter);
    counters.chain(metrics(device, pattern, &set)).collect()
}

/// The counters of `device` that match `pattern`, each of them probed.
pub fn matching(device: &Profiler, pattern: &Pattern) -> Vec<Column> {
    let backend = device.backend();
    let mut counters = match backend.catalog() {
        Ok(counters) => counters,
        Err(reason) => return vec![Column::unresolved(Column::EVERY_COUNTER, reason)],
    };
    counters.retain(|counter| pattern.finds(&counter.name));
    // An alias, or a form that no list could hold, such as a metric with another suffix than its usual one.
    match (!pattern.text.is_empty() && pattern.expression.is_none()).then(|| backend.find_all(&pattern.text))
    {
        Some(Ok(mut whole)) => {
            whole.retain(|found| counters.iter().all(|counter| counter.name != found.name));
            counters.splice(..0, whole);
        }
        Some(Err(reason)) if counters.is_empty() && reason.kind() == ErrorKind::Unavailable => {
            return vec![Column::unresolved(&pattern.text, reason)];
        }
        _ => {}
    }
    counters.into_iter().map(|counter| Column { refusal: backend.probe(&counter).err(), counter }).collect()
}

/// The metrics that match `pattern` or are in `set`. One whose counters `device` does not know is left out,
/// unless it is its platform's, or is asked for by its whole name.
fn metrics(device: &Profiler, pattern: &Pattern, set: &Resolution) -> Vec<Entry> {
    let defined = metric_files::definitions()
        .into_iter()
        .flat_map(|definitions| &definitions.metrics)
        .map(|metric| &metric.name);
    let of_platform = device.backend().metric_names();
    let column = |name: &String| {
        // In its set, a metric may use another member's `name=`.
        let resolution =
            set.metric(name).unwrap_or_else(|| Resolution::of(device, std::slice::from_ref(name)));
        let own = resolution.derived.iter().find(|metric| names::same(&metric.name, name));
        let Some(Derived { name, unit, description, .. }) = own.or(resolution.derived.first()).cloned()
        else {
            return Some((
                resolution
                    .columns
                    .first()
                    .filter(|_| names::same(&pattern.text, name) || of_platform.contains(name))?
                    .clone(),
                None,
            ));
        };
        let runs =
            resolution.refusal().is_none().then(|| Runs::of(device, &resolution.working()).ok()).flatten();
        let runs = runs.filter(|_| device.backend().knows_passes());
        // A CPU multiplexes what does not fit.
        let passes = runs.map(|runs| if device.capabilities().multiplexes { 1 } else { runs.count().max(1) });
        let scope = resolution.columns.first().map_or(Scope::Device, |column| column.counter.scope);
        let counter = Counter { name, unit, description, id: None, scope, rollup: Rollup::Mean };
        Some((Column { counter, refusal: resolution.refusal().cloned() }, passes))
    };
    BTreeSet::from_iter(
        defined
            .chain(&of_platform)
            .filter(|name| pattern.finds(name))
            .chain(set.derived.iter().map(|member| &member.name)),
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
                    counter.label().as_str().into(),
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
                &counter.label(),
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
