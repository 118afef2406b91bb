//! Aligned columns and footnotes for the terminal.

use super::text::{self, PAGE_WIDTH};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

/// Which edge of a column its cells keep to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    /// For text.
    Left,
    /// For numbers.
    Right,
}

const GAP: usize = 2;

/// Rows that line up. No cell is ever cut: a first cell that is too wide gets a line of its own.
pub struct Grid {
    aligns: Vec<Align>,
    widths: Vec<usize>,
    rows: Vec<Vec<String>>,
    page_width: usize,
}

impl Grid {
    /// A grid whose first row is the titles.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let (titles, aligns): (Vec<&str>, Vec<Align>) = columns.into_iter().unzip();
        let mut grid =
            Self { widths: vec![0; aligns.len()], aligns, rows: Vec::new(), page_width: PAGE_WIDTH };
        grid.row(titles);
        grid
    }

    /// Lets the last column, which is prose, run past the page.
    pub fn with_open_end(self) -> Self {
        Self { page_width: usize::MAX, ..self }
    }

    /// Adds a row. It may leave out cells at its end.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let cells: Vec<String> =
            cells.into_iter().map(|cell| text::printable(cell.as_ref()).into_owned()).collect();
        if cells.len() > 1 {
            for (width, cell) in self.widths.iter_mut().zip(&cells) {
                *width = cell.width().max(*width);
            }
        }
        self.rows.push(cells);
    }

    /// How many rows wait to be written.
    pub fn waiting(&self) -> usize {
        self.rows.len()
    }

    /// Writes the waiting rows. Later rows keep these widths, or widen them.
    pub fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        const NARROWEST_FIRST: usize = 20;
        let mut widths = self.widths.clone();
        let rest: usize = widths[1..].iter().map(|width| width + GAP).sum();
        widths[0] = widths[0].min(self.page_width.saturating_sub(rest).max(NARROWEST_FIRST));
        for cells in self.rows.drain(..) {
            let mut line = String::new();
            for ((cell, &width), &align) in cells.iter().zip(&widths).zip(&self.aligns) {
                let padding = " ".repeat(width.checked_sub(cell.width()).unwrap_or(width));
                let parts = match align {
                    _ if cell.width() > width => [cell, "\n", &padding],
                    Align::Left => [cell, "", &padding],
                    Align::Right => [&padding, "", cell],
                };
                line.extend(parts);
                line.extend([" "; GAP]);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Reasons that are too long for a cell. Equal ones share a number.
#[derive(Default)]
pub struct Footnotes(Vec<String>);

impl Footnotes {
    /// `word`, followed by the mark of `note` if there is one.
    pub fn mark(&mut self, word: &str, note: Option<&str>) -> String {
        let Some(note) = note else { return word.to_owned() };
        let index = self.0.iter().position(|known| known == note).unwrap_or_else(|| {
            self.0.push(note.to_owned());
            self.0.len() - 1
        });
        format!("{word} [{}]", index + 1)
    }

    /// Whether there is no note.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Writes the notes, after a blank line if there are any.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, note) in self.0.iter().enumerate() {
            let blank = if index == 0 { "\n" } else { "" };
            writeln!(out, "{blank}{}", text::wrapped(&format!("[{}] ", index + 1), note))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_gets_its_own_line_and_the_rest_stay_aligned() {
        let mut grid = Grid::new([("kernel", Align::Left), ("n", Align::Right)]);
        grid.row(["k".repeat(99), "123".to_owned()]);
        grid.row(["短", "4"]);
        let mut out = Vec::new();
        grid.flush(&mut out).unwrap();
        let widths: Vec<usize> = String::from_utf8(out).unwrap().lines().map(|line| line.width()).collect();
        assert_eq!(widths, [100, 99, 100, 100]);
    }
}
