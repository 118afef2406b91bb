//! Text and numbers for people to read.

use super::distribution::Distribution;
use crate::model::counter::Value;
use std::borrow::Cow;
use std::fmt;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The width that tables and notes keep to.
pub const PAGE_WIDTH: usize = 100;

/// Whether a terminal would act on `character`, or reorder the text around it, instead of showing it.
pub(super) fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether `text` has only visible ASCII and spaces. Most text has, and this is quick to find out.
pub(super) fn is_plain_ascii(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// `text` with every character that a terminal would act on written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if is_plain_ascii(text) || !text.contains(is_active) {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        if is_active(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown.into()
}

/// `text` broken at spaces into lines that fit the page. Lines after the first are indented as far as
/// `lead` reaches.
pub fn wrapped(lead: &str, text: &str) -> String {
    let options = textwrap::Options::new(PAGE_WIDTH.saturating_sub(lead.width()))
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let line_break = format!("\n{}", " ".repeat(lead.width()));
    lead.to_owned() + &textwrap::wrap(&printable(text), options).join(&line_break)
}

/// `value` in the most readable multiple of `unit`. Counts under a million keep every digit.
pub fn quantity(value: Value, unit: &str) -> String {
    const MOST_IN_FULL: f64 = 1e12;
    let number = value.as_f64();
    let (step, suffixes): (f64, &[&str]) = match unit {
        "ns" => (1000.0, &[" ns", " µs", " ms", " s"]),
        "bytes" => (1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB"]),
        "KiB" => (1024.0, &[" KiB", " MiB", " GiB", " TiB", " PiB"]),
        "bytes/s" => (1000.0, &[" B/s", " kB/s", " MB/s", " GB/s", " TB/s"]),
        "%" if number.abs() >= MOST_IN_FULL => return format!("{number:.2e} %"),
        "%" => return format!("{number:.1} %"),
        _ if number.abs() < 1e6 => (f64::INFINITY, &[""]),
        _ => (1000.0, &["", " k", " M", " G", " T", " P", " E"]),
    };
    let (mut scaled, mut index) = (number, 0);
    while scaled.abs() >= step && index + 1 < suffixes.len() {
        scaled /= step;
        index += 1;
    }
    let digits = match scaled.abs() {
        size if size >= MOST_IN_FULL => {
            index = 0;
            format!("{number:.2e}")
        }
        size if size >= 100.0 || (index == 0 && size.fract() == 0.0) => {
            format!("{}{}", if scaled < 0.0 { "-" } else { "" }, grouped(size.round() as u64))
        }
        size if size >= 10.0 => format!("{scaled:.1}"),
        size if size >= 1.0 => format!("{scaled:.2}"),
        size if size >= 0.001 => format!("{scaled:.3}"),
        _ => format!("{scaled:.1e}"),
    };
    digits + suffixes[index] + if unit.ends_with("/s") && unit != "bytes/s" { "/s" } else { "" }
}

/// A time in nanoseconds, in the most readable unit.
pub fn duration(time_ns: f64) -> String {
    quantity(Value::Real(time_ns.round()), "ns")
}

/// `text`, printable and at most `width` wide. It loses its middle, since names differ at either end.
pub fn fitted(text: &str, width: usize) -> String {
    let text = printable(text);
    if text.width() <= width {
        return text.into_owned();
    }
    let within = |mut room: usize| {
        move |sign: &char| room.checked_sub(sign.width().unwrap_or(0)).map(|left| room = left).is_some()
    };
    let end = Vec::from_iter(text.chars().rev().take_while(within(width / 3)));
    let start = text.chars().take_while(within((width - width / 3).saturating_sub(1)));
    let mut fitted = String::from_iter(start.chain(['…']).chain(end.into_iter().rev()));
    // Some sequences are wider than their characters.
    while fitted.width() > width {
        fitted.pop();
    }
    fitted
}

/// `number` with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

/// `1 launch`, or `2 launches`.
pub fn launches(count: u64) -> String {
    format!("{count} {}", if count == 1 { "launch" } else { "launches" })
}

/// `1 kernel`, or `1,200 kernels`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['h', 's']) => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// A part of a whole, as `12.5%`.
pub fn share(part: f64, whole: f64) -> String {
    match 100.0 * part / whole {
        percent if !percent.is_finite() => "-".to_owned(),
        percent if percent > 0.0 && percent < 0.05 => "<0.1%".to_owned(),
        percent if percent >= 99.95 => format!("{percent:.0}%"),
        percent => format!("{percent:.1}%"),
    }
}

/// How far values lie from their median, as `±4%`. Fewer than four have no quartiles to speak of. Values
/// that lie further apart than ±50% are of several kinds, and no percentage of one median describes them.
pub fn spread(values: &Distribution) -> String {
    match values.spread_percent().filter(|_| values.count() >= 4) {
        None => "-".to_owned(),
        Some(percent) if percent > 50.0 => "wide".to_owned(),
        Some(percent) => format!("±{percent:.0}%"),
    }
}

/// A work size as `64x4`, or nothing if it was not given.
pub fn work_size(size: [u64; 3]) -> String {
    let used = size.iter().rposition(|&extent| extent != 0).map_or(0, |last| last + 1);
    let mut text = String::new();
    for (index, &extent) in size[..used].iter().enumerate() {
        text.extend([if index > 0 { "x" } else { "" }, itoa::Buffer::new().format(extent)]);
    }
    text
}

/// Shows every digit of a finite number, with an exponent in place of dozens of zeros.
pub(super) struct Digits(pub f64);

impl fmt::Display for Digits {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Most are whole, and formatting a float is slow.
        if (1.0..1e15).contains(&self.0) && self.0 as u64 as f64 == self.0 {
            return formatter.write_str(itoa::Buffer::new().format(self.0 as u64));
        }
        let is_plain = self.0 == 0.0 || (1e-20..1e20).contains(&self.0.abs());
        if is_plain { write!(formatter, "{}", self.0) } else { write!(formatter, "{:e}", self.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_use_human_units() {
        assert_eq!(quantity(Value::Count(262_144), "count"), "262,144");
        assert_eq!(quantity(Value::Count(44_040_192), "count"), "44.0 M");
        assert_eq!(quantity(Value::Count(1 << 30), "bytes"), "1.00 GiB");
        assert_eq!(quantity(Value::Count(71_300), "ns"), "71.3 µs");
        assert_eq!(quantity(Value::Real(0.5), "ratio"), "0.500");
        assert_eq!(quantity(Value::Real(1e40), "bytes"), "1.00e40 B");
    }

    #[test]
    fn terminal_escapes_are_shown_and_not_obeyed() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }

    #[test]
    fn notes_wrap_within_the_page() {
        let note = wrapped("[1] ", &"word ".repeat(60));
        assert!(note.lines().count() > 2 && note.lines().all(|line| line.len() <= PAGE_WIDTH));
    }
}
