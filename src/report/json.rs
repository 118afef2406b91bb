//! How `serde_json` lays out our documents.

use super::text::{self, Digits};
use serde_json::ser::Formatter;
use std::io::{self, BufWriter, Write};

/// Writes JSON in [`Style`].
pub type Serializer<'a, 'b> = serde_json::Serializer<&'a mut BufWriter<&'b mut dyn Write>, Style>;

/// Writes the one document that `serialize` makes, and ends the line.
pub fn write(
    out: &mut dyn Write,
    serialize: impl FnOnce(&mut Serializer<'_, '_>) -> io::Result<()>,
) -> io::Result<()> {
    // The serializer makes many tiny writes, which are slow through a trait object.
    let mut out = BufWriter::with_capacity(1 << 16, out);
    serialize(&mut Serializer::with_formatter(&mut out, Style))?;
    out.write_all(b"\n")?;
    out.flush()
}

/// Compact JSON with one array element on each line, floats as in CSV, and text that is safe on a terminal.
pub struct Style;

impl Formatter for Style {
    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        out.write_all(if first { b"\n" } else { b",\n" })
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b"\n]")
    }

    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, real: f64) -> io::Result<()> {
        write!(out, "{}", Digits(real))
    }

    /// JSON requires escapes only below U+0020, but a terminal also acts on some later characters.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if text::is_plain_ascii(fragment) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|character| match text::is_active(character) {
            true => write!(out, "\\u{:04x}", u32::from(character)),
            false => write!(out, "{character}"),
        })
    }
}
