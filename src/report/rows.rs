//! Rows of cells as CSV or JSON, written as they come.

use super::{Format, text};
use crate::model::counter::Value;
use std::io::{self, Write};

/// One field of a row.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// No value: an empty field, or `null`.
    Missing,
    /// Text, which no reader will take for anything else.
    Text(&'a str),
    /// A number, with every digit.
    Number(Value),
    /// `true` or `false`.
    Flag(bool),
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell<'_> {
    fn from(count: u64) -> Self {
        Self::Number(Value::Count(count))
    }
}

impl From<f64> for Cell<'_> {
    fn from(real: f64) -> Self {
        Self::Number(Value::Real(real))
    }
}

impl From<Value> for Cell<'_> {
    fn from(value: Value) -> Self {
        Self::Number(value)
    }
}

impl<'a, T: Into<Cell<'a>>> From<Option<T>> for Cell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// A CSV or JSON document with `N` columns.
pub struct Rows<'a, const N: usize> {
    out: &'a mut dyn Write,
    json: bool,
    columns: [&'static str; N],
    line: Vec<u8>,
    empty: bool,
}

impl<'a, const N: usize> Rows<'a, N> {
    /// Starts JSON if `format` says so, else CSV.
    pub fn new(format: Format, columns: [&'static str; N], out: &'a mut dyn Write) -> io::Result<Self> {
        let json = format == Format::Json;
        if json { write!(out, "[") } else { writeln!(out, "{}", columns.join(",")) }?;
        Ok(Self { out, json, columns, line: Vec::new(), empty: true })
    }

    /// Writes one row.
    pub fn row(&mut self, cells: [Cell<'_>; N]) -> io::Result<()> {
        let line = &mut self.line;
        line.clear();
        if self.json {
            line.extend(if self.empty { &b"\n{"[..] } else { b",\n{" });
        }
        for (index, (column, cell)) in self.columns.iter().zip(cells).enumerate() {
            if index > 0 {
                line.push(b',');
            }
            if self.json {
                line.extend([&b"\""[..], column.as_bytes(), b"\":"].into_iter().flatten());
            }
            match cell {
                Cell::Text(text) if self.json => json_text(text, line)?,
                Cell::Text(text) => csv_text(text, line),
                Cell::Flag(flag) => write!(line, "{flag}")?,
                Cell::Number(Value::Count(count)) => write!(line, "{count}")?,
                Cell::Number(Value::Real(real)) if real.is_finite() => write!(line, "{}", Digits(real))?,
                Cell::Missing | Cell::Number(_) => line.extend(if self.json { &b"null"[..] } else { b"" }),
            }
        }
        line.push(if self.json { b'}' } else { b'\n' });
        self.empty = false;
        self.out.write_all(line)
    }

    /// Ends the document.
    pub fn finish(self) -> io::Result<()> {
        if self.json { writeln!(self.out, "\n]") } else { Ok(()) }
    }
}

/// Every digit of a finite number, with an exponent in place of dozens of zeros.
pub(super) struct Digits(pub f64);

impl std::fmt::Display for Digits {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let is_plain = self.0 == 0.0 || (1e-20..1e20).contains(&self.0.abs());
        if is_plain { write!(formatter, "{}", self.0) } else { write!(formatter, "{:e}", self.0) }
    }
}

fn csv_text(text: &str, line: &mut Vec<u8>) {
    let text = text::printable(text);
    // A spreadsheet runs a field that starts like a formula, even in quotes.
    let guarded = text.trim_start().starts_with(['=', '+', '-', '@']);
    if guarded || text.contains([',', '"', ';']) {
        line.extend(if guarded { &b"\"'"[..] } else { b"\"" });
        line.extend(text.replace('"', "\"\"").as_bytes());
        line.push(b'"');
    } else {
        line.extend(text.as_bytes());
    }
}

/// Writes `text` as a JSON string.
pub(super) fn json_text(text: &str, out: &mut Vec<u8>) -> io::Result<()> {
    out.push(b'"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend([b'\\', character as u8]),
            ' '..='~' => out.push(character as u8),
            _ if text::is_active(character) => write!(out, "\\u{:04x}", character as u32)?,
            _ => out.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    out.push(b'"');
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn document(format: Format, cells: [Cell<'_>; 2]) -> String {
        let mut out = Vec::new();
        let mut rows = Rows::new(format, ["a", "b"], &mut out).unwrap();
        rows.row(cells).unwrap();
        rows.finish().unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn csv_text_is_never_a_formula() {
        assert_eq!(document(Format::Csv, ["=1+\"1\"".into(), Cell::Missing]), "a,b\n\"'=1+\"\"1\"\"\",\n");
    }

    #[test]
    fn only_extreme_numbers_get_an_exponent() {
        assert_eq!(document(Format::Csv, [1e300.into(), 0.00025.into()]), "a,b\n1e300,0.00025\n");
    }

    proptest! {
        #[test]
        fn json_gives_back_any_text_and_count(text in "(?s).{0,20}", count: u64) {
            let parsed: serde_json::Value =
                serde_json::from_str(&document(Format::Json, [text.as_str().into(), count.into()])).unwrap();
            prop_assert_eq!(parsed, serde_json::json!([{ "a": text, "b": count }]));
        }
    }
}
