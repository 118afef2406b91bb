//! The lines of a metric file, as sections with keys.

use crate::model::error::{Error, Result};
use crate::model::names;

/// What a section defines.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A metric or a set: `[name]`.
    Plain,
    /// `[sign: name]`.
    Sign,
    /// `[finding: name]`.
    Finding,
}

impl Kind {
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["formula", "counters", "unit", "description"],
            Self::Sign => &["formula", "unit", "description"],
            Self::Finding => &["when", "gain", "cause", "evidence", "advice", "hides"],
        }
    }
}

/// These keys' values are prose, and may hold any sign.
const PROSE: [&str; 4] = ["description", "cause", "evidence", "advice"];

/// One `[name]` and the lines below it.
pub struct Section {
    pub kind: Kind,
    pub name: String,
    line: usize,
    /// Each key, folded, with its value and line.
    entries: Vec<(String, String, usize)>,
}

impl Section {
    /// The value of `key`, as `parse` reads it. An error names its line.
    pub fn get<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        let entry = self.entries.iter().find(|(known, ..)| known == key);
        entry
            .map(|(_, value, line)| parse(value).map_err(|error| error.about(format_args!("line {line}"))))
            .transpose()
    }

    /// The same for a key that must be there.
    pub fn need<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        self.get(key, parse)?.ok_or_else(|| self.mistake(format_args!("`{key} =`")))
    }

    /// The error that asks for `what`.
    pub fn mistake(&self, what: impl std::fmt::Display) -> Error {
        Error::invalid(format!("line {}: give [{}] {what}", self.line, self.name))
    }

    fn start(title: &str, line: usize) -> Option<Self> {
        let (kind, name) = match title.split_once(':').map(|(kind, name)| (names::fold(kind), name)) {
            Some((kind, name)) if kind == "sign" => (Kind::Sign, name),
            Some((kind, name)) if kind == "finding" => (Kind::Finding, name),
            _ => (Kind::Plain, title),
        };
        let name = names::trim(name).to_owned();
        (!name.is_empty() && !name.contains([',', '/'])).then_some(Self {
            kind,
            name,
            line,
            entries: Vec::new(),
        })
    }
}

/// The sections of a file.
pub fn split(text: &str) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let text = text.replace("\r\n", "\n");
    let mut last_indent = 0;
    for (line, whole) in (1..).zip(text.split(['\n', '\r'])) {
        let mistake = |advice: String| Error::invalid(format!("line {line}: {advice}"));
        let (uncut, indent) = (names::trim(whole), whole.len() - whole.trim_start().len());
        if uncut.is_empty() || uncut.starts_with(['#', ';']) {
            continue;
        }
        let cut = uncut.split('#').next().unwrap_or_default().trim_end();
        let content_for = |key: &str| if PROSE.contains(&key) { uncut } else { cut };
        if let Some(title) = cut.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let bad_name = || mistake("give the section a name without commas or slashes".to_owned());
            sections.push(Section::start(title, line).ok_or_else(bad_name)?);
            continue;
        }
        let Some(section) = sections.last_mut() else {
            return Err(mistake("start with a [name] line".to_owned()));
        };
        let keys = section.kind.keys();
        let key =
            cut.split_once('=').map(|(key, _)| names::fold(key)).filter(|key| keys.contains(&key.as_str()));
        let is_repeated = section.entries.iter().any(|(known, ..)| Some(known) == key.as_ref());
        match (key, section.entries.last_mut()) {
            (Some(key), _) if is_repeated => {
                let name = &section.name;
                return Err(mistake(format!(
                    "[{name}] has {key} twice; for another way, repeat the section"
                )));
            }
            (Some(key), _) => {
                let value = content_for(&key).split_once('=').unwrap_or_default().1.trim();
                let unquoted =
                    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
                section.entries.push((key, unquoted.unwrap_or(value).to_owned(), line));
                last_indent = indent;
            }
            (None, Some((key, value, _))) if key == "counters" && value.ends_with(',') => value.push_str(cut),
            (None, Some((key, value, _))) if section.kind != Kind::Plain && indent > last_indent => {
                value.extend([" ", content_for(key)]);
            }
            _ => {
                let (last, others) = keys.split_last().unwrap_or((&"", &[]));
                let is_of_rule = cut.split_once('=').is_some_and(|(key, _)| names::same(key.trim(), "when"));
                let hint = if is_of_rule { "; a rule starts with [finding: NAME]" } else { "" };
                return Err(mistake(format!("write `{} =` or `{last} =`{hint}", others.join(" =`, `"))));
            }
        }
    }
    Ok(sections)
}
