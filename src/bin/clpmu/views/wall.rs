//! The split of the wall time by itself.

use clpmu::report::{self, Format, Overview, write_rows};
use std::io::{self, Write};

/// Writes one row for each part.
pub fn write(overview: &Overview, format: Format, out: &mut dyn Write) -> io::Result<()> {
    if format == Format::Table {
        return report::write_overview(overview, out);
    }
    let split = &overview.split;
    write_rows(format, &["part", "time_ns", "percent", "wall_ns", "processes"], out, |row| {
        split.parts.iter().try_for_each(|&(part, time_ns)| {
            let percent = (1e4 * time_ns as f64 / split.total_ns as f64).round() / 100.0;
            row(&[
                part.name().into(),
                time_ns.into(),
                percent.into(),
                split.total_ns.into(),
                split.processes.into(),
            ])
        })
    })
}
