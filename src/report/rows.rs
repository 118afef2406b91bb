//! Rows of cells as CSV or JSON, written as they come.

use super::text::{self, Digits};
use super::{Format, json};
use crate::model::counter::Value;
use serde::ser::{Serialize, SerializeSeq, Serializer};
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

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Missing => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Number(Value::Count(count)) => serializer.serialize_u64(count),
            Self::Number(Value::Real(real)) => serializer.serialize_f64(real),
            Self::Flag(flag) => serializer.serialize_bool(flag),
        }
    }
}

/// Writes one row, which has a cell for each column.
type WriteRow<'a> = dyn FnMut(&[Cell<'_>]) -> io::Result<()> + 'a;

/// Writes a JSON document if `format` says so, and otherwise CSV. `fill` calls its argument with each row.
pub fn write_rows(
    format: Format,
    columns: &[&str],
    out: &mut dyn Write,
    fill: impl FnOnce(&mut WriteRow<'_>) -> io::Result<()>,
) -> io::Result<()> {
    if format == Format::Json {
        return json::write(out, |serializer| {
            let mut array = serializer.serialize_seq(None)?;
            fill(&mut |cells| Ok(array.serialize_element(&Object { columns, cells })?))?;
            Ok(array.end()?)
        });
    }
    // In many languages a spreadsheet splits fields at `;`. The writer quotes fields with its comment sign.
    let mut writer = csv::WriterBuilder::new().comment(Some(b';')).buffer_capacity(1 << 16).from_writer(out);
    writer.write_record(columns).map_err(io_error)?;
    let (mut record, mut digits) = (csv::ByteRecord::new(), Vec::new());
    fill(&mut |cells| {
        record.clear();
        cells.iter().try_for_each(|&cell| push_field(&mut record, cell, &mut digits))?;
        writer.write_byte_record(&record).map_err(io_error)
    })?;
    writer.flush()
}

/// A row as a JSON object.
struct Object<'a> {
    columns: &'a [&'a str],
    cells: &'a [Cell<'a>],
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns.iter().zip(self.cells))
    }
}

/// `digits` is space in which to format a float.
fn push_field(record: &mut csv::ByteRecord, cell: Cell<'_>, digits: &mut Vec<u8>) -> io::Result<()> {
    match cell {
        Cell::Text(text) => match text::printable(text) {
            // A spreadsheet runs a field that starts like a formula, even in quotes.
            text if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                record.push_field(format!("'{text}").as_bytes());
            }
            text => record.push_field(text.as_bytes()),
        },
        Cell::Flag(flag) => record.push_field(if flag { b"true" } else { b"false" }),
        Cell::Number(Value::Count(count)) => record.push_field(itoa::Buffer::new().format(count).as_bytes()),
        Cell::Number(Value::Real(real)) if real.is_finite() => {
            digits.clear();
            write!(digits, "{}", Digits(real))?;
            record.push_field(digits);
        }
        Cell::Missing | Cell::Number(_) => record.push_field(b""),
    }
    Ok(())
}

/// The crate's own conversion hides the error's kind, by which callers know a closed pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn document(format: Format, cells: [Cell<'_>; 2]) -> String {
        let mut out = Vec::new();
        write_rows(format, &["a", "b"], &mut out, |row| row(&cells)).unwrap();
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

    #[test]
    fn a_semicolon_cannot_start_a_field_in_any_spreadsheet() {
        assert_eq!(
            document(Format::Csv, ["x;=1".into(), u64::MAX.into()]),
            "a,b\n\"x;=1\",18446744073709551615\n"
        );
    }

    #[test]
    fn json_has_a_row_on_each_line_whole_floats_without_a_point_and_no_control_character() {
        let cells = ["\u{7f}\u{9b}\u{202e}é".into(), 256.0.into()];
        assert_eq!(document(Format::Json, cells), "[\n{\"a\":\"\\u007f\\u009b\\u202eé\",\"b\":256}\n]\n");
        let cells = [f64::INFINITY.into(), 1e300.into()];
        assert_eq!(document(Format::Json, cells), "[\n{\"a\":null,\"b\":1e300}\n]\n");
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
