//! The summary of a run, as a table, CSV or JSON. The library writes it when it has no launcher, and the
//! command uses the same code, so the two agree. The reports that only the command makes are in its `views`.

mod activities;
mod build_names;
pub mod builds;
mod coverage;
mod destination;
mod device_names;
mod distribution;
pub mod headings;
pub mod json;
mod layout;
pub mod limit;
mod notices;
mod ranking;
mod rows;
mod run;
mod running;
mod summary;
mod summary_rows;
mod table;
pub mod text;
mod time_sum;
mod totals;
mod wall_time;

pub use activities::{Activities, BuildKind, Tally, TransferKind};
pub use build_names::BuildNames;
pub use builds::{Builds, Labels};
pub use destination::Destination;
pub use device_names::DeviceNames;
pub use distribution::Distribution;
pub use layout::{Align, Footnotes, Grid};
pub use notices::Notices;
pub use ranking::{Selection, SortKey};
pub use rows::{Cell, write_rows};
pub use run::{Overview, Run};
pub use running::Running;
pub use summary::{Grouping, KernelTotals, Summary, VariantTotals};
pub use summary_rows::{COLUMNS as SUMMARY_COLUMNS, rows as summary_rows};
pub use table::{write_kernels, write_overview};
pub use time_sum::TimeSum;
pub use totals::{Total, Totals};
pub use wall_time::{Part, Split, WallTime};

use crate::model::error::{Error, Result};
use std::io::{self, Write};
use std::path::Path;

/// The shape of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For people.
    Table,
    /// RFC 4180, with a header line.
    Csv,
    /// An array with one object for each CSV row.
    Json,
    /// Chrome's trace JSON.
    Trace,
    /// One self-contained page.
    Html,
}

impl Format {
    /// Every format, by name.
    pub const NAMES: [(&str, Self); 5] = [
        ("table", Self::Table),
        ("csv", Self::Csv),
        ("json", Self::Json),
        ("trace", Self::Trace),
        ("html", Self::Html),
    ];

    /// The format called `name`.
    pub fn parse(name: &str) -> Result<Self> {
        let found = Self::NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name.trim()));
        found.map(|(_, format)| format).ok_or_else(|| {
            let known = Self::NAMES.map(|(name, _)| name).join(", ");
            Error::invalid(format!("'{name}' is not a format; use one of {known}"))
        })
    }

    /// Whether it draws single launches, and so cannot be made from totals or other rows.
    pub fn is_picture(self) -> bool {
        matches!(self, Self::Trace | Self::Html)
    }

    /// The format that a file's ending suggests, or a table.
    pub fn for_file(path: Option<&Path>) -> Self {
        path.and_then(|path| Self::parse(path.extension()?.to_str()?).ok()).unwrap_or(Self::Table)
    }
}

/// Writes the table of `run`, or a row for each kernel and counter.
pub fn write(run: &Run, selection: &Selection, format: Format, out: &mut dyn Write) -> io::Result<()> {
    match format {
        Format::Table => table::write(run, selection, out),
        _ => write_rows(format, &SUMMARY_COLUMNS, out, |row| {
            summary_rows(&run.summary, &run.builds, selection, row)
        }),
    }
}
