//! The kernels of each named range.

use clpmu::model::event::Event;
use clpmu::report::{self, Builds, Cell, Format, SUMMARY_COLUMNS, Selection, Summary, text};
use std::collections::HashMap;
use std::io::{self, Write};

/// Writes a summary for each range, in the order of their first launches. A launch is in its innermost range only.
pub fn write(
    events: impl Iterator<Item = Event>,
    selection: &Selection,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut ranges, mut places) = (Vec::<(String, Summary)>::new(), HashMap::new());
    let mut builds = Builds::default();
    for event in events {
        if let Event::Build(build) = &event {
            builds.add(build);
        }
        let Some(launch) = event.into_launch() else { continue };
        let range = &launch.kernel.range;
        let place = places.get(range).copied().unwrap_or_else(|| {
            ranges.push((range.clone(), Summary::default()));
            *places.entry(range.clone()).or_insert(ranges.len() - 1)
        });
        ranges[place].1.add(&launch);
    }
    if format == Format::Table {
        write_table(&ranges, &builds, selection, out)
    } else {
        write_rows(&ranges, &builds, selection, format, out)
    }
}

fn write_rows(
    ranges: &[(String, Summary)],
    builds: &Builds,
    selection: &Selection,
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    report::write_rows(format, &[&["range"][..], &SUMMARY_COLUMNS].concat(), out, |row| {
        ranges.iter().try_for_each(|(range, summary)| {
            report::summary_rows(summary, builds, selection, &mut |cells| {
                row(&[&[Cell::from(range.as_str())], cells].concat())
            })
        })
    })
}

fn write_table(
    ranges: &[(String, Summary)],
    builds: &Builds,
    selection: &Selection,
    out: &mut dyn Write,
) -> io::Result<()> {
    for (range, summary) in ranges {
        let heading =
            if range.is_empty() { "Outside any range".to_owned() } else { text::wrapped("Range: ", range) };
        writeln!(out, "\n{heading}")?;
        report::write_kernels(summary, builds, selection, out)?;
    }
    if matches!(ranges, [(only, _)] if only.is_empty()) {
        writeln!(
            out,
            "\nThe program named no range. It can with clpmu_range_push and clpmu_range_pop, from clpmu.h."
        )?;
    }
    Ok(())
}
