//! The kernels of each named range.

use clpmu::model::event::Launch;
use clpmu::report::{self, Cell, Format, Grouping, SUMMARY_COLUMNS, Summary, text};
use std::collections::HashMap;
use std::io::{self, Write};

/// Writes a summary for each range, in the order of their first launches. A launch is in its innermost range only.
pub fn write(launches: impl Iterator<Item = Launch>, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let (mut ranges, mut places) = (Vec::<(String, Summary)>::new(), HashMap::new());
    for launch in launches {
        let range = &launch.kernel.range;
        let place = places.get(range).copied().unwrap_or_else(|| {
            ranges.push((range.clone(), Summary::default()));
            *places.entry(range.clone()).or_insert(ranges.len() - 1)
        });
        ranges[place].1.add(&launch);
    }
    if format == Format::Table { write_table(&ranges, out) } else { write_rows(&ranges, format, out) }
}

fn write_rows(ranges: &[(String, Summary)], format: Format, out: &mut dyn Write) -> io::Result<()> {
    report::write_rows(format, &[&["range"][..], &SUMMARY_COLUMNS].concat(), out, |row| {
        ranges.iter().try_for_each(|(range, summary)| {
            report::summary_rows(summary, Grouping::Name, &mut |cells| {
                row(&[&[Cell::from(range.as_str())], cells].concat())
            })
        })
    })
}

fn write_table(ranges: &[(String, Summary)], out: &mut dyn Write) -> io::Result<()> {
    for (range, summary) in ranges {
        let heading =
            if range.is_empty() { "Outside any range".to_owned() } else { text::wrapped("Range: ", range) };
        writeln!(out, "\n{heading}")?;
        report::write_summary(summary, Format::Table, Grouping::Name, out)?;
    }
    if matches!(ranges, [(only, _)] if only.is_empty()) {
        writeln!(
            out,
            "\nThe program named no range. It can with clpmu_range_push and clpmu_range_pop, from clpmu.h."
        )?;
    }
    Ok(())
}
