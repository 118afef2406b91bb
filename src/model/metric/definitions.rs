//! Parsing metric files. `docs/metrics.md` gives their form.

use super::likwid::{self, Row};
use super::rule::{Comparison, Rule, Sentence};
use super::sections::{self, Kind, Section};
use super::{Derived, Formula};
use crate::model::error::{Error, Result};
use crate::model::names;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

/// The longest chain of signs that use each other.
const MAX_SIGN_DEPTH: usize = 32;

/// Metrics, sets, signs and rules. Of those with one name, earlier ones are preferred.
#[derive(Debug, Default, PartialEq)]
pub struct Definitions {
    /// The metrics.
    pub metrics: Vec<Derived>,
    /// How many of those, at the start, are the user's own.
    pub own_metrics: usize,
    /// Each LIKWID group's name and rows. Unlike a set's, all of them are shown.
    pub groups: Vec<(String, Vec<Row>)>,
    /// Each set's name and members.
    pub sets: Vec<(String, Vec<String>)>,
    /// The values that only rules use. Their formulas can name metrics, facts and other signs.
    pub signs: Vec<Derived>,
    /// The rules, causes ahead of their symptoms.
    pub rules: Vec<Rule>,
    /// How many of those, at the start, are the user's own.
    pub own_rules: usize,
}

impl Definitions {
    /// Adds the definitions of a file that holds `bytes`. If it is a LIKWID group, that gets `name`.
    pub fn add_file(&mut self, name: &str, bytes: &[u8]) -> Result<()> {
        let text = decode(bytes)?;
        if likwid::is_group(&text) {
            self.add_group(name, likwid::parse(&text)?);
        } else {
            let sections = self.add(&text)?;
            self.check_signs(&sections)?;
        }
        (self.own_metrics, self.own_rules) = (self.metrics.len(), self.rules.len());
        Ok(())
    }

    /// Adds the definitions that come with clpmu.
    pub fn add_built_in(&mut self) -> Result<()> {
        self.metrics.push(Derived::time());
        self.add(include_str!("builtin.ini"))?;
        self.add(include_str!("amd.ini"))?;
        self.add(include_str!("cpu_findings.ini"))?;
        self.add(include_str!("gpu_signs.ini"))?;
        self.add(include_str!("gpu_findings.ini"))?;
        self.add(include_str!("amd_findings.ini"))?;
        self.check_signs(&[])
    }

    /// The definitions of one file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut definitions = Self::default();
        definitions.add_file("group", bytes).map(|()| definitions)
    }

    /// The ways to work out the metric called `name`.
    pub fn ways<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Derived> {
        self.metrics.iter().filter(move |metric| names::same(&metric.name, name))
    }

    /// Those of them that the user's files give. They come first.
    pub fn own_ways<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Derived> {
        self.metrics[..self.own_metrics].iter().filter(move |metric| names::same(&metric.name, name))
    }

    /// The rows of the LIKWID group called `name`, or else the one row of that name that cannot be counted.
    pub fn group(&self, name: &str) -> Option<&[Row]> {
        let group = self.groups.iter().find(|(known, _)| names::same(known, name)).map(|(_, rows)| &rows[..]);
        let row =
            || self.unavailable_rows().find(|row| names::same(row.name(), name)).map(std::slice::from_ref);
        group.or_else(|| row().filter(|_| self.ways(name).next().is_none()))
    }

    fn unavailable_rows(&self) -> impl Iterator<Item = &Row> {
        self.groups.iter().flat_map(|(_, rows)| rows).filter(|row| matches!(row, Row::Unavailable(..)))
    }

    /// The ways to work out the sign called `name`.
    pub fn sign<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Derived> {
        self.signs.iter().filter(move |sign| names::same(&sign.name, name))
    }

    /// The members of the set called `name`.
    pub fn set(&self, name: &str) -> Option<&[String]> {
        self.sets.iter().find(|(known, _)| names::same(known, name)).map(|(_, members)| &members[..])
    }

    /// Every metric's, set's and group's name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.metrics
            .iter()
            .map(|metric| &metric.name)
            .chain(self.sets.iter().map(|(name, _)| name))
            .chain(self.groups.iter().map(|(name, _)| name))
            .map(String::as_str)
            .chain(self.unavailable_rows().map(Row::name))
    }

    /// Groups give one title to different formulas, as for `L2 bandwidth`, so a later one gets its group's name too.
    fn add_group(&mut self, name: &str, rows: Vec<Row>) {
        let earlier = self.groups.iter().flat_map(|(_, rows)| rows);
        let mut known = HashMap::<_, _>::from_iter(earlier.map(|row| (names::fold(row.name()), row.clone())));
        let (mut kept, mut own) = (Vec::new(), HashSet::new());
        let mut clashes = 0;
        for mut row in rows {
            let title = row.name().to_owned();
            while !known.entry(names::fold(row.name())).or_insert_with(|| row.clone()).means_the_same(&row) {
                clashes += 1;
                row.rename(if row.name() == title {
                    format!("{title} ({name})")
                } else {
                    format!("{title} ({name} {clashes})")
                });
            }
            if own.insert(names::fold(row.name())) {
                kept.push(row);
            }
        }
        let metrics =
            kept.iter().filter_map(|row| if let Row::Metric(metric) = row { Some(metric) } else { None });
        self.metrics.extend(metrics.filter(|metric| !metric.is_time()).cloned());
        self.groups.push((name.to_owned(), kept));
    }

    fn add(&mut self, text: &str) -> Result<Vec<Section>> {
        let sections = sections::split(text)?;
        for section in &sections {
            match section.kind {
                Kind::Plain => self.add_metric_or_set(section)?,
                Kind::Sign => {
                    self.signs.push(derived(section, section.need("formula", Formula::parse_part)?)?)
                }
                Kind::Finding => self.rules.push(rule(section)?),
            }
        }
        Ok(sections)
    }

    /// Refuses signs that never end. The error has a line if one of the `latest` sections leads to them.
    fn check_signs(&self, latest: &[Section]) -> Result<()> {
        let mut depths = HashMap::new();
        let mut check = |name: &str| self.depth_of(name, &mut Vec::new(), &mut depths).map(drop);
        for section in latest.iter().filter(|section| section.kind == Kind::Sign) {
            section.need("formula", |_| check(&section.name))?;
        }
        self.signs.iter().try_for_each(|sign| check(&sign.name))
    }

    fn add_metric_or_set(&mut self, section: &Section) -> Result<()> {
        let members = |text: &str| match names::split_list(text)? {
            members if members.is_empty() => Err(Error::invalid("the set is empty; name its counters")),
            members => Ok(members),
        };
        match (section.get("formula", Formula::parse)?, section.get("counters", members)?) {
            (Some(formula), None) => self.metrics.push(derived(section, formula)?),
            (None, Some(members)) => self.sets.push((section.name.clone(), members)),
            _ => return Err(section.mistake("either `formula =` or `counters =`")),
        }
        Ok(())
    }

    /// How many signs deep `name` is. `users` are the signs that led to it.
    fn depth_of(
        &self,
        name: &str,
        users: &mut Vec<String>,
        known: &mut HashMap<String, usize>,
    ) -> Result<usize> {
        let key = names::fold(name);
        if let Some(start) = users.iter().position(|user| *user == key) {
            return Err(Error::invalid(format!(
                "the sign {name} uses itself: {} -> {key}; rename one",
                users[start..].join(" -> ")
            )));
        }
        let mut depth = known.get(&key).copied().unwrap_or(0);
        if !known.contains_key(&key) && users.len() <= MAX_SIGN_DEPTH {
            users.push(key.clone());
            for input in self.sign(name).flat_map(|way| way.formula.inputs()) {
                depth = depth.max(1 + self.depth_of(input, users, known)?);
            }
            users.pop();
        }
        if users.len() + depth > MAX_SIGN_DEPTH {
            return Err(Error::invalid(format!(
                "signs use each other more than {MAX_SIGN_DEPTH} deep, down to {name}; flatten them"
            )));
        }
        Ok(*known.entry(key).or_insert(depth))
    }
}

fn derived(section: &Section, formula: Formula) -> Result<Derived> {
    let text = |key| section.get(key, |text| Ok(text.to_owned()));
    Ok(Derived {
        name: section.name.clone(),
        formula,
        unit: text("unit")?.unwrap_or("ratio".to_owned()),
        description: text("description")?.unwrap_or_default(),
    })
}

fn rule(section: &Section) -> Result<Rule> {
    Ok(Rule {
        name: section.name.clone(),
        when: section.need("when", Comparison::parse_all)?,
        gain: section.get("gain", Formula::parse_part)?,
        cause: section.need("cause", Sentence::parse)?,
        evidence: section.get("evidence", Sentence::parse)?.unwrap_or_default(),
        advice: section.get("advice", Sentence::parse)?.unwrap_or_default(),
        hides: section.get("hides", names::split_list)?.unwrap_or_default(),
    })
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
    fn a_rules_indented_lines_go_on_with_the_last_key() {
        let typed = parse(
            "[ Finding : a ]\n  WHEN = b > 1 # note\n\t   and c >= 2\n  cause = Use\n    #pragma\n    x = #1.",
        );
        assert_eq!(
            typed.unwrap(),
            parse("[finding:a]\nwhen = b > 1 and c >= 2\ncause = Use x = #1.").unwrap()
        );
    }

    #[test]
    fn signs_that_never_end_are_refused() {
        let refusal = |text: &str| parse(text).unwrap_err().to_string();
        assert!(refusal("[sign: a]\nformula = b\n[sign: b]\nformula = 2 * A").contains("uses itself"));
        assert!(refusal("[a]\nformula = b\n[sign: s]\nformula = s").starts_with("line 4:"));
        let link = |link: usize| format!("[sign: s{link}]\nformula = s{}\n", link + 1);
        assert!(refusal(&String::from_iter((0..5000).map(link))).contains("32 deep"));
        assert!(refusal(&String::from_iter((0..40).rev().map(link))).contains("32 deep"));
        assert!(parse(&String::from_iter((0..32).map(link))).is_ok());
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
            ("[finding: a]\ncause = b", 1),
            ("[finding: a]\nwhen = b\ncause = c", 2),
            ("[finding: a]\nwhen = b > 1\ncause = {c", 3),
            ("[finding: a]\nwhen = b > 1\ncause = c\nadvise = d", 4),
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
