//! Parsing metric files. `docs/metrics.md` gives their form.

use super::Formula;
use crate::model::error::{Error, Result};
use crate::model::names;
use std::borrow::Cow;

/// One way to work out a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// Its name, which other ways may share.
    pub name: String,
    /// How.
    pub formula: Formula,
    /// Its unit.
    pub unit: String,
    /// What it means.
    pub description: String,
}

/// Metrics and sets. Of those with one name, earlier ones are preferred.
#[derive(Debug, Default, PartialEq)]
pub struct Definitions {
    /// The metrics.
    pub metrics: Vec<Derived>,
    /// Each set's name and members.
    pub sets: Vec<(String, Vec<String>)>,
}

#[derive(Default)]
struct Section {
    name: String,
    line: usize,
    /// Each key, folded, with its value and line.
    entries: Vec<(String, String, usize)>,
}

impl Definitions {
    /// Adds the definitions of a file that holds `bytes`.
    pub fn add_file(&mut self, bytes: &[u8]) -> Result<()> {
        self.add(&decode(bytes)?)
    }

    /// Adds the definitions that come with clpmu.
    pub fn add_built_in(&mut self) -> Result<()> {
        self.add(include_str!("builtin.ini"))?;
        self.add(include_str!("amd.ini"))
    }

    /// The definitions of one file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut definitions = Self::default();
        definitions.add_file(bytes).map(|()| definitions)
    }

    /// The ways to work out the metric called `name`.
    pub fn ways<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Derived> {
        self.metrics.iter().filter(move |metric| names::same(&metric.name, name))
    }

    /// The members of the set called `name`.
    pub fn set(&self, name: &str) -> Option<&[String]> {
        self.sets.iter().find(|(known, _)| names::same(known, name)).map(|(_, members)| &members[..])
    }

    /// Every metric's and set's name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.metrics
            .iter()
            .map(|metric| &metric.name)
            .chain(self.sets.iter().map(|(name, _)| name))
            .map(String::as_str)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        for section in sections(text)? {
            let at = |line: usize| move |error: Error| error.about(format_args!("line {line}"));
            let entry = |key| section.entries.iter().find(|(known, ..)| known == key);
            let text_of = |key| entry(key).map(|(_, value, _)| value.clone());
            match (entry("formula"), entry("counters")) {
                (Some((_, formula, line)), None) => self.metrics.push(Derived {
                    formula: Formula::parse(formula).map_err(at(*line))?,
                    unit: text_of("unit").unwrap_or("ratio".to_owned()),
                    description: text_of("description").unwrap_or_default(),
                    name: section.name,
                }),
                (None, Some((_, members, line))) => {
                    let members = names::split_list(members).map_err(at(*line))?;
                    if members.is_empty() {
                        return Err(at(*line)(Error::invalid("the set is empty; name its counters")));
                    }
                    self.sets.push((section.name, members));
                }
                _ => {
                    let message = format!("give [{}] either `formula =` or `counters =`", section.name);
                    return Err(at(section.line)(Error::invalid(message)));
                }
            }
        }
        Ok(())
    }
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => {
            Err(Error::invalid(format!("it is not valid {} text; save it as UTF-8", encoding.name())))
        }
    }
}

fn sections(text: &str) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let text = text.replace("\r\n", "\n");
    for (line, whole) in (1..).zip(text.split(['\n', '\r'])) {
        let mistake = |advice: String| Error::invalid(format!("line {line}: {advice}"));
        let content = names::trim(whole);
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        // A description is prose, and may hold any sign.
        let is_prose = names::fold(content).starts_with("description");
        let content =
            if is_prose { content } else { content.split('#').next().unwrap_or_default().trim_end() };
        if let Some(name) = content.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).map(names::trim)
        {
            if name.is_empty() || name.contains([',', '/']) {
                return Err(mistake("give the section a name without commas or slashes".to_owned()));
            }
            sections.push(Section { name: name.to_owned(), line, entries: Vec::new() });
            continue;
        }
        let Some(section) = sections.last_mut() else {
            return Err(mistake("start with a [name] line".to_owned()));
        };
        let pair = content.split_once('=').map(|(key, value)| (names::fold(key), value.trim()));
        let repeated =
            pair.as_ref().is_some_and(|(key, _)| section.entries.iter().any(|(known, ..)| known == key));
        match (
            pair.filter(|(key, _)| ["formula", "counters", "unit", "description"].contains(&key.as_str())),
            section.entries.last_mut(),
        ) {
            (Some((key, _)), _) if repeated => {
                return Err(mistake(format!(
                    "[{}] has {key} twice; for another way, repeat the section",
                    section.name
                )));
            }
            (Some((key, value)), _) => {
                let unquoted =
                    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
                section.entries.push((key, unquoted.unwrap_or(value).to_owned(), line));
            }
            (None, Some((key, value, _))) if key == "counters" && value.ends_with(',') => {
                value.push_str(content)
            }
            _ => {
                return Err(mistake(
                    "write `formula =`, `counters =`, `unit =` or `description =`".to_owned(),
                ));
            }
        }
    }
    Ok(sections)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn parse(text: &str) -> Result<Definitions> {
        Definitions::parse(text.as_bytes())
    }

    #[test]
    fn files_tolerate_how_people_type() {
        let typed = parse(
            "\u{feff}; mine\r\n [ Rate ] # note\r\nFORMULA='a / time'\r\n\r\n[s]\r\ncounters = a,\r\n  b,\r\n",
        );
        assert_eq!(typed, parse("[Rate]\nformula = a/time\n[s]\ncounters = a,b"));
        assert!(typed.unwrap().ways("RATE").next().is_some());
    }

    #[test]
    fn files_can_be_joined_and_half_a_character_is_not_dropped() {
        assert_eq!(parse("\u{feff}[a]\nformula = x\n\u{feff}[b]\nformula = y").unwrap().metrics.len(), 2);
        let wide: Vec<u8> =
            "\u{feff}[a]\nformula = x / 10".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert!(Definitions::parse(&wide).is_ok() && Definitions::parse(&wide[..wide.len() - 1]).is_err());
    }

    #[test]
    fn another_encoding_is_refused_with_the_fix() {
        let error = Definitions::parse(b"[a]\nformula = x\nunit = \xb5s").unwrap_err();
        assert_eq!(error.message(), "it is not valid UTF-8 text; save it as UTF-8");
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, line) in [
            ("formula = a", 1),
            ("[a]\n\nformla = b", 3),
            ("[a]\nunit = %", 1),
            ("[a]\nformula = b\nformula = c", 3),
            ("[a]\nformula = b +", 2),
            ("[a]\ncounters = ,", 2),
        ] {
            assert!(parse(text).unwrap_err().message().starts_with(&format!("line {line}:")), "{text}");
        }
    }

    proptest! {
        #[test]
        fn any_text_is_read_or_refused_with_a_line(text in r"(\[|\]|formula|counters|[ab=,#/ \r\n(é]){0,30}") {
            prop_assert!(parse(&text).err().is_none_or(|error| error.message().starts_with("line ")));
        }
    }
}
