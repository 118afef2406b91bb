//! The rules by which `clpmu explain` names what holds a kernel back. `docs/explain.md` gives their form.

use super::Formula;
use crate::model::error::{Error, Result};
use crate::model::names;

/// How the names start of numbers that are no counters: what the runtime says of a kernel or its device, and
/// what its samples show.
const FACT_PREFIXES: [&str; 3] = ["kernel.", "device.", "samples."];

/// Whether `name` is such a number.
pub fn is_fact(name: &str) -> bool {
    FACT_PREFIXES
        .iter()
        .any(|prefix| name.get(..prefix.len()).is_some_and(|start| names::same(start, prefix)))
}

/// One way to recognise a finding.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// The finding, which other rules may share.
    pub name: String,
    /// All of these must hold.
    pub when: Vec<Comparison>,
    /// The most of the kernel's time that could be won, in percent.
    pub gain: Option<Formula>,
    /// What is wrong, in a sentence.
    pub cause: Sentence,
    /// The numbers that show it.
    pub evidence: Sentence,
    /// What to try.
    pub advice: Sentence,
    /// The findings that are only its symptoms.
    pub hides: Vec<String>,
}

impl Rule {
    /// The names without which it cannot be judged.
    pub fn needs(&self) -> impl Iterator<Item = &String> {
        self.when.iter().flat_map(|comparison| comparison.sides.iter().flat_map(Formula::inputs))
    }

    /// The names that only its gain and its sentences use.
    pub fn mentions(&self) -> impl Iterator<Item = &String> {
        let in_sentences = [&self.cause, &self.evidence, &self.advice].into_iter().flat_map(Sentence::names);
        self.gain.iter().flat_map(Formula::inputs).chain(in_sentences)
    }
}

/// Two formulas, of which the first must be the smaller.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    sides: [Formula; 2],
    may_be_equal: bool,
}

impl Comparison {
    /// Parses comparisons with `and` between them.
    pub fn parse_all(text: &str) -> Result<Vec<Self>> {
        let words = Vec::from_iter(text.split_whitespace());
        let parts = words.split(|word| word.eq_ignore_ascii_case("and")).map(|part| part.join(" "));
        parts.map(|part| Self::parse(&part).map_err(|error| error.about(format_args!("'{part}'")))).collect()
    }

    fn parse(text: &str) -> Result<Self> {
        let (left, right) = text.split_once(['<', '>']).ok_or_else(|| {
            Error::invalid("compare two formulas with <, <=, > or >=, and join comparisons with `and`")
        })?;
        let mut sides =
            [Formula::parse_part(left)?, Formula::parse_part(right.strip_prefix('=').unwrap_or(right))?];
        if text[left.len()..].starts_with('>') {
            sides.reverse();
        }
        Ok(Self { sides, may_be_equal: right.starts_with('=') })
    }

    /// `None` if a side has no value.
    pub fn holds(&self, value: impl Fn(&Formula) -> Option<f64>) -> Option<bool> {
        let (smaller, larger) = (value(&self.sides[0])?, value(&self.sides[1])?);
        Some(smaller < larger || (self.may_be_equal && smaller == larger))
    }
}

/// Text in which `{name}` stands for that value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sentence {
    /// Text and names by turns, with text first.
    pieces: Vec<String>,
}

impl Sentence {
    /// Fails on a brace that has no partner.
    pub fn parse(text: &str) -> Result<Self> {
        let pieces = Vec::from_iter(text.split(['{', '}']).map(str::to_owned));
        let braces = text.matches(['{', '}']);
        let sentence = Self { pieces };
        if sentence.pieces.len().is_multiple_of(2)
            || braces.zip(["{", "}"].into_iter().cycle()).any(|(found, wanted)| found != wanted)
            || sentence.names().any(|name| name.trim().is_empty())
        {
            return Err(Error::invalid("write each value as a name in braces, such as {memory-of-peak}"));
        }
        Ok(sentence)
    }

    /// The names in it.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.pieces.iter().skip(1).step_by(2)
    }

    /// The text, with what `shown` gives for each name.
    pub fn filled(&self, shown: impl Fn(&str) -> String) -> String {
        let piece = |(index, text): (usize, &String)| if index % 2 == 0 { text.clone() } else { shown(text) };
        self.pieces.iter().enumerate().map(piece).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::{Reading, Value};

    fn holds(text: &str) -> Option<bool> {
        let input = |name: &str| (name == "a").then(|| Reading::exact(Value::Count(2)));
        let value = |formula: &Formula| formula.evaluate(input, None).value().ok().map(Value::as_f64);
        let each = Comparison::parse_all(text).unwrap().into_iter().map(|comparison| comparison.holds(value));
        each.collect::<Option<Vec<_>>>().map(|each| each.into_iter().all(|holds| holds))
    }

    #[test]
    fn comparisons_hold_fail_or_cannot_be_judged() {
        for text in ["a > 1", "a>=2", "a <= 2 AND 2 * a < max(a, 5)"] {
            assert_eq!(holds(text), Some(true), "{text}");
        }
        for text in ["a > 2", "a < 2", "a > 1 and a >= 3"] {
            assert_eq!(holds(text), Some(false), "{text}");
        }
        assert_eq!(holds("band > 1"), None);
        for text in ["a", "a = 2", "1 < a < 3", "a > 1 and", "a > 1 or a < 0", "a > 60%"] {
            assert!(Comparison::parse_all(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_sentence_gets_its_values() {
        assert_eq!(Sentence::parse("{a} of {b}.").unwrap().filled(str::to_uppercase), "A of B.");
        for text in ["{a", "a}", "}a{", "{}", "{{a}}"] {
            assert!(Sentence::parse(text).is_err(), "{text}");
        }
    }
}
