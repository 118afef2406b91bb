//! What must hold of every report of any launches.

use crate::views::{activity, diff, explanation, findings, imbalance, per_launch, ranges, wall};
use clpmu::model::counter::{Rollup, Status, Value};
use clpmu::model::event::{Device, Event, Launch, Process, Start};
use clpmu::report::{self, DeviceNames, Format, Grouping, Run, Selection, SortKey, Summary, headings, text};
use serde_json::Value as Json;
use std::io::{self, Write};
use std::sync::Arc;

pub fn check(process: &Process, launches: &[Launch]) {
    let processes = [process.clone(), Process::default()].map(Arc::new);
    let each = || {
        let owner = |index| Arc::clone(&processes[usize::from(index > launches.len() / 2)]);
        launches.iter().enumerate().map(move |(index, launch)| (owner(index), launch.clone()))
    };
    let (whole, half) = (summarize(launches), summarize(&launches[..launches.len() / 2]));
    check_totals(&whole.summary, launches);

    for grouping in [Grouping::Name, Grouping::Variant] {
        let selection = Selection { grouping, ..Selection::default() };
        let others =
            Selection { in_detail: true, top: Some(1), sort: Some(SortKey::Spread), ..selection.clone() };
        rows(|format, out| report::write(&whole, &others, format, out));
        for row in rows(|format, out| report::write(&whole, &selection, format, out)) {
            let is_missing = matches!(row["status"].as_str(), Some("lost" | "unavailable"));
            assert_eq!(row["value"].is_null(), is_missing, "{row}");
            assert_eq!(row["median"].is_null(), row["measured"] == 0, "{row}");
        }
    }
    let readings = Vec::from_iter(launches.iter().flat_map(|launch| &launch.readings));
    let listed = rows(|format, out| per_launch::write(each(), format, out));
    assert_eq!(listed.len(), readings.len());
    for (row, reading) in listed.iter().zip(readings) {
        match reading.value() {
            Ok(Value::Count(count)) => assert_eq!(row["value"], count),
            other => assert_eq!(row["value"].is_null(), other.is_err()),
        }
    }
    let events = || launches.iter().cloned().map(Event::from);
    let by_range = rows(|format, out| ranges::write(events(), &Selection::default(), format, out));
    let counted: u64 = by_range.iter().filter_map(|row| row["launches"].as_u64()).sum();
    assert_eq!(counted, listed.len() as u64, "a launch is in no range's row, or in two");
    rows(|format, out| imbalance::write(each(), format, out));
    check_diff(&half, &whole);
}

/// The parts of the wall time add up, and every transfer, build and wait is in one row.
pub fn check_activities(events: &[Event]) {
    let mut run = Run::default();
    run.add(&Event::Started(Start { monotonic_ns: 1, unix_ns: 1 }));
    events.iter().for_each(|event| run.add(event));
    written(|out| report::write(&run, &Selection::default(), Format::Table, out));
    if let Some(overview) = run.overview(&run.summary.kernels()) {
        let parts = rows(|format, out| wall::write(&overview, format, out));
        assert_eq!(
            parts.iter().filter_map(|part| part["time_ns"].as_u64()).sum::<u64>(),
            overview.split.total_ns
        );
    }
    let listed = rows(|format, out| activity::write(&run, &Selection::default(), format, out));
    let counts =
        listed.iter().filter(|row| row["activity"] != "kernel").filter_map(|row| row["count"].as_u64());
    let others =
        events.iter().filter(|event| matches!(event, Event::Transfer(_) | Event::Build(_) | Event::Wait(_)));
    assert_eq!(counts.sum::<u64>(), others.count() as u64);
}

/// Each finding that is kept has one row, and the table of them stays text.
pub fn check_findings(events: &[Event]) {
    let explained = explanation::gather(events.iter().cloned());
    let listed = rows(|format, out| findings::write(&explained, Grouping::Variant, format, out));
    assert_eq!(listed.len(), explained.iter().map(|variant| variant.findings.len()).sum::<usize>());
    rows(|format, out| findings::write(&explained, Grouping::Name, format, out));
}

fn check_diff(half: &Run, whole: &Run) {
    let side = |runs: &[&Run]| {
        let mut side = diff::Side::default();
        runs.iter().for_each(|run| side.add(run));
        side
    };
    let rules = diff::Rules { threshold: 0.0, floor: 0.0, named: Vec::new() };
    let (one, several) = (side(&[whole]), side(&[half, whole, half]));
    let changed = diff::Comparison::of([&several, &one], &rules);
    written(|out| diff::write_markdown(&changed, true, out));
    rows(|format, out| match format {
        Format::Table => diff::write_table(&changed, false, out),
        _ => diff::write_rows(&changed, format, Grouping::Variant, out),
    });
    let unchanged = diff::Comparison::of([&one, &one], &rules);
    let is_calm = |change: &diff::Change<'_>| {
        change.level == diff::Level::Kernel && change.verdict < diff::Verdict::Better
    };
    assert!(!unchanged.fails() && unchanged.kernels.iter().flat_map(|kernel| &kernel.own).all(is_calm));
    let kernels = whole.summary.kernels();
    let counters = kernels.iter().flat_map(|kernel| &kernel.device.counters);
    let compared = kernels.len() + counters.filter(|counter| !headings::repeats_time(counter)).count();
    let listed: usize = unchanged.kernels.iter().map(|kernel| kernel.own.len()).sum();
    assert_eq!(listed, compared, "a figure is left out of the comparison");
}

fn summarize(launches: &[Launch]) -> Run {
    let mut run = Run::default();
    launches.iter().for_each(|launch| run.add(&launch.clone().into()));
    run
}

/// No launch is dropped, counts add up exactly, and no total is partial or better than its parts.
fn check_totals(summary: &Summary, launches: &[Launch]) {
    let kernels = summary.kernels();
    assert_eq!(kernels.iter().map(|kernel| kernel.totals.launches).sum::<u64>(), launches.len() as u64);
    let mut names = DeviceNames::default();
    launches.iter().for_each(|launch| names.add("", &launch.kernel.device));
    for kernel in &kernels {
        let is_own = |launch: &&Launch| {
            let (device, shown) = (&launch.kernel.device, kernel.device);
            (&launch.kernel.name[..], &device.id, &device.counters)
                == (kernel.name, &shown.id, &shown.counters)
                && names.name("", device) == shown.name
        };
        let has_identity = |device: &Device| !device.id.as_str().is_empty();
        for other in kernels.iter().map(|other| other.device).filter(|other| other.id != kernel.device.id) {
            assert!(other.name != kernel.device.name || !has_identity(other) || !has_identity(kernel.device));
        }
        for (index, (counter, total)) in
            kernel.device.counters.iter().zip(&kernel.totals.counters).enumerate()
        {
            total.value().inspect(|&value| check_shown(value));
            if counter.formula.is_some() {
                continue;
            }
            let readings = || launches.iter().filter(is_own).map(|launch| &launch.readings[index]);
            let worst = readings().map(|reading| reading.status()).max().unwrap();
            assert!(total.status >= worst && (worst < Status::Lost || total.value().is_none()));
            let sum = readings().try_fold(0u64, |sum, reading| match reading.value() {
                Ok(Value::Count(count)) => sum.checked_add(count),
                _ => None,
            });
            if let (Rollup::Sum, Some(sum)) = (counter.rollup, sum) {
                assert_eq!((total.value(), total.status), (Some(Value::Count(sum)), worst));
            }
        }
    }
}

/// What a table shows for a value is short, and reads back as nearly that value.
fn check_shown(value: Value) {
    let (number, shown) = (value.as_f64(), text::quantity(value, "count"));
    let (digits, multiple) = shown.split_once(' ').unwrap_or((&shown, "_"));
    let back = digits.replace(',', "").parse::<f64>().unwrap()
        * 1000f64.powi("_kMGTPE".find(multiple).unwrap() as i32);
    // The largest floats read back as infinite once they are rounded.
    let error = (back.clamp(f64::MIN, f64::MAX) - number).abs();
    assert!(number.is_finite() && error <= number.abs() * 0.5, "{number:e} is shown as {shown}");
    assert!(
        ["count", "ns", "bytes", "%"].iter().all(|unit| text::quantity(value, unit).len() < 24),
        "{number:e}"
    );
}

pub fn written(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    let text = String::from_utf8(bytes).unwrap();
    assert!(!text.contains(|sign: char| (sign.is_control() && sign != '\n') || sign == '\u{202e}'));
    text
}

/// Writes all three formats, checks that CSV has JSON's shape and numbers, and gives JSON's rows.
pub fn rows(write: impl Fn(Format, &mut dyn Write) -> io::Result<()>) -> Vec<Json> {
    let [_, csv, json] =
        [Format::Table, Format::Csv, Format::Json].map(|format| written(|out| write(format, out)));
    let rows: Vec<Json> = serde_json::from_str(&json).unwrap();
    let lines: Vec<Vec<&str>> = csv.lines().map(fields).collect();
    assert_eq!(lines.len(), 1 + rows.len());
    for (line, row) in lines[1..].iter().zip(&rows) {
        assert_eq!([line.len(), row.as_object().unwrap().len()], [lines[0].len(); 2]);
        for (column, field) in lines[0].iter().zip(line) {
            match &row[column] {
                Json::String(_) => assert!(!field.trim_start_matches('"').starts_with(['=', '+', '-', '@'])),
                Json::Null => assert_eq!(*field, ""),
                other => assert_eq!(&serde_json::from_str::<Json>(field).unwrap(), other),
            }
        }
    }
    rows
}

fn fields(line: &str) -> Vec<&str> {
    let mut quoted = false;
    let ends_field = |sign| {
        quoted ^= sign == '"';
        sign == ',' && !quoted
    };
    line.split(ends_field).collect()
}
