//! Turning launches into output. The command and the preloaded library share it, so they agree.

mod destination;
pub mod diff;
mod distribution;
pub mod html;
pub mod imbalance;
mod layout;
mod limit;
mod notices;
pub mod per_launch;
mod rows;
mod summary;
mod summary_rows;
mod summary_table;
pub mod text;
pub mod trace;

pub use destination::Destination;
pub use layout::{Align, Footnotes, Grid};
pub use notices::Notices;
pub use rows::{Cell, Rows};
pub use summary::{Grouping, Summary};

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

/// Writes one row, or block of rows, for each kernel.
pub fn write_summary(
    summary: &Summary,
    format: Format,
    grouping: Grouping,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        Format::Table => summary_table::write(summary, out),
        _ => summary_rows::write(summary, format, grouping, out),
    }
}
