//! Regular expressions, as Nsight Compute and rocprofv3 take them.

use crate::model::error::{Error, Result};
use crate::model::names;
use regex_lite::Regex;

/// A regular expression. Two are equal if they are written alike.
#[derive(Clone, Debug)]
pub struct Expression {
    source: String,
    regex: Regex,
}

impl Expression {
    /// Fails on an empty expression, and on what the engine lacks: look-around and backreferences.
    pub fn new(source: &str) -> Result<Self> {
        if source.is_empty() {
            return Err(Error::invalid("'regex:' has no expression after it; write one, as in regex:^gemm"));
        }
        // Those tools take `\<` and `\>` for the brackets of a template, and the crate for the ends of a word.
        let parts = source.split(r"\\").map(|part| part.replace(r"\<", "<").replace(r"\>", ">"));
        let regex = Regex::new(&Vec::from_iter(parts).join(r"\\")).map_err(|error| {
            let advice = match source.starts_with('*') {
                true => "write .* for any text",
                false if source.contains("(?!") => "name the wanted ones instead",
                false => r"put \ before a sign that stands for itself",
            };
            Error::invalid(format!(
                "'{source}' is no regular expression that clpmu takes ({error}); {advice}"
            ))
        })?;
        Ok(Self { source: source.to_owned(), regex })
    }

    /// What follows `regex:`, if `text` starts with that. `regex::name` is a name in a C++ namespace.
    pub fn after_prefix(text: &str) -> Option<&str> {
        names::trim(text).strip_prefix("regex:").filter(|rest| !rest.starts_with(':'))
    }

    /// The expression with which `list` starts, and what is after the comma that ends it. A comma after `\` or inside
    /// any kind of brackets ends nothing.
    pub fn split_first(list: &str) -> (&str, &str) {
        let (mut depth, mut is_escaped) = (0usize, false);
        for (at, character) in list.char_indices() {
            match character {
                '(' | '[' | '{' | '<' => depth += 1,
                ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
                ',' if depth == 0 && !is_escaped => return (&list[..at], &list[at + 1..]),
                _ => {}
            }
            is_escaped = character == '\\' && !is_escaped;
        }
        (list, "")
    }

    /// As it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it matches anywhere in `text`.
    pub fn is_found_in(&self, text: &str) -> bool {
        self.regex.is_match(text)
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Expression {}
