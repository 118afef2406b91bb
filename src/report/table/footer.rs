//! What is said below the tables of all devices.

use crate::report::layout::Footnotes;
use crate::report::text;
use std::collections::HashSet;
use std::io::{self, Write};

#[derive(Default)]
pub struct Footer {
    /// What cells refer to.
    pub notes: Footnotes,
    remarks: Vec<String>,
    /// The titles of the columns for which there was no room.
    pub left_out: Vec<String>,
    pub has_more_rows: bool,
    pub has_variants: bool,
}

impl Footer {
    /// Adds a sentence, unless it is there already.
    pub fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }

    /// Writes the notes, the remarks, and which options show more.
    pub fn write(mut self, out: &mut dyn Write) -> io::Result<()> {
        let mut seen = HashSet::new();
        self.left_out.retain(|title| seen.insert(title.clone()));
        let options = [
            self.has_more_rows.then(|| "--top N".to_owned()),
            self.has_variants.then(|| "--by variant".to_owned()),
            (!self.left_out.is_empty()).then(|| format!("--detail (for {})", self.left_out.join(", "))),
        ];
        let options = Vec::from_iter(options.into_iter().flatten());
        self.remarks.extend((!options.is_empty()).then(|| format!("More: {}", options.join(", "))));
        self.notes.write(out)?;
        if self.notes.is_empty() && !self.remarks.is_empty() {
            writeln!(out)?;
        }
        self.remarks.iter().try_for_each(|remark| writeln!(out, "{}", text::wrapped("", remark)))
    }
}
