//! How every value is written into the templates. `askama.toml` names this escaper, so no template has to ask.

use askama::filters::{Escaper, Html};
use clpmu::report::text;
use std::fmt;

/// Escapes markup, and spells out the characters that would act on a terminal or reorder the text around them.
#[derive(Clone, Copy)]
pub struct Text;

impl Escaper for Text {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, value: &str) -> fmt::Result {
        Html.write_escaped_str(out, &text::printable(value))
    }
}
