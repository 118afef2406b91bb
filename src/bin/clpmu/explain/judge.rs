//! Applying the rules to one variant.

use super::subject::Subject;
use clpmu::model::counter::{Reading, Status, Value};
use clpmu::model::event::{Facts, Finding};
use clpmu::model::metric::{Definitions, Formula, Rule, Sentence, is_fact};
use clpmu::model::names;
use clpmu::report::text;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

/// The values that reports show for `subject`, and its findings in order. There is at least one.
pub fn judge(subject: &Subject, definitions: &Definitions) -> (Facts, Vec<Finding>) {
    let case = Case { subject, definitions, signs: RefCell::default() };
    let (mut findings, mut settled) = (Vec::new(), Vec::<&String>::new());
    for rule in &definitions.rules {
        let is_last_resort = rule.name == Finding::UNDECIDED && !findings.is_empty();
        if !is_last_resort && !settled.iter().any(|name| names::same(name, &rule.name)) && case.holds(rule) {
            findings.push(case.finding(rule, findings.len()));
            settled.extend(rule.hides.iter().chain([&rule.name]));
        }
    }
    if findings.is_empty() {
        findings.push(case.no_answer());
    }
    (case.shown_values(), findings)
}

/// A name that `rule` needs and that has a value for none of `subjects`, as a misspelt one would.
pub fn never_known<'a>(
    rule: &'a Rule,
    subjects: &[Subject],
    definitions: &Definitions,
) -> Option<&'a String> {
    let has_value =
        |subject, name| Case { subject, definitions, signs: RefCell::default() }.value_of(name).is_some();
    rule.needs().find(|name| !subjects.iter().any(|subject| has_value(subject, name)))
}

struct Case<'a> {
    subject: &'a Subject,
    definitions: &'a Definitions,
    /// Those that have been worked out, so that one which many others use costs no more.
    signs: RefCell<HashMap<String, Option<(Reading, &'a str)>>>,
}

impl<'a> Case<'a> {
    /// A fact, a sign, a metric or a counter, with its unit. One that was lost is given as such, since a sign's
    /// later formulas are for devices that lack a counter, and need not hold on one that has it.
    fn look_up(&self, name: &str) -> Option<(Reading, &'a str)> {
        let key = names::fold(name);
        if is_fact(name) {
            let unit = ["ns", "bytes"].into_iter().find(|unit| key.ends_with(&format!("-{unit}")));
            return Some((
                Reading::exact(Value::Real(*self.subject.facts.get(&key)?)),
                unit.unwrap_or_default(),
            ));
        }
        if self.definitions.sign(name).next().is_none() {
            return self.subject.counter(name).filter(|(reading, _)| reading.status() != Status::Unavailable);
        }
        if let Some(known) = self.signs.borrow().get(&key) {
            return known.clone();
        }
        let mut ways = self.definitions.sign(name).map(|way| (self.reading(&way.formula), way.unit.as_str()));
        let found = ways.find(|(reading, _)| reading.status() != Status::Unavailable);
        self.signs.borrow_mut().insert(key, found.clone());
        found
    }

    fn reading(&self, formula: &Formula) -> Reading {
        formula.evaluate(|name| Some(self.look_up(name)?.0), self.subject.time_ns())
    }

    fn value_of(&self, name: &str) -> Option<f64> {
        self.look_up(name)?.0.value().ok().map(Value::as_f64)
    }

    fn value(&self, formula: &Formula) -> Option<f64> {
        self.reading(formula).value().ok().map(Value::as_f64)
    }

    fn holds(&self, rule: &Rule) -> bool {
        rule.when.iter().all(|comparison| comparison.holds(|side| self.value(side)) == Some(true))
    }

    fn filled(&self, sentence: &Sentence) -> String {
        sentence.filled(|name| {
            if let Some(phrase) = self.subject.phrases.get(&names::fold(name)) {
                return phrase.clone();
            }
            let shown = |(reading, unit): (Reading, &str)| match reading.value().ok()? {
                value if unit == "%" => Some(format!("{:.0}%", value.as_f64())),
                value => Some(text::quantity(value, unit)),
            };
            let found = match names::same(name, "time") {
                true => self.subject.time_ns().map(|time_ns| (Reading::exact(Value::Real(time_ns)), "ns")),
                false => self.look_up(name),
            };
            found.and_then(shown).unwrap_or("(not counted)".to_owned())
        })
    }

    fn finding(&self, rule: &Rule, earlier: usize) -> Finding {
        let statuses =
            rule.needs().filter_map(|name| self.look_up(name)).map(|(reading, _)| reading.status());
        Finding {
            kernel: Arc::clone(&self.subject.kernel),
            rank: earlier as u64 + 1,
            name: rule.name.clone(),
            cause: self.filled(&rule.cause),
            evidence: self.filled(&rule.evidence),
            advice: self.filled(&rule.advice),
            gain: rule.gain.as_ref().and_then(|gain| self.value(gain)).map(|gain| gain.clamp(0.0, 100.0)),
            status: statuses.max().unwrap_or(Status::Exact),
        }
    }

    fn no_answer(&self) -> Finding {
        let (name, cause, status) = match (&self.subject.failure, self.subject.lost_counter()) {
            (Some(failure), _) if !self.subject.is_counted() => {
                (Finding::UNMEASURED, format!("It was not counted: {failure}."), Status::Unavailable)
            }
            (_, Some((counter, reason))) => {
                let cause = format!("What was counted shows no cause, but {counter} was lost: {reason}.");
                (Finding::UNDECIDED, cause, Status::Lost)
            }
            _ => (Finding::UNDECIDED, "What was counted shows no cause.".to_owned(), Status::Exact),
        };
        Finding {
            kernel: Arc::clone(&self.subject.kernel),
            rank: 1,
            name: name.to_owned(),
            cause,
            evidence: String::new(),
            advice: String::new(),
            gain: None,
            status,
        }
    }

    /// The signs that have a description.
    fn shown_values(&self) -> Facts {
        let signs = self.definitions.signs.iter().filter(|sign| !sign.description.is_empty());
        let value = |name: &str| Some((name.to_owned(), self.value_of(name)?));
        let mut values = Vec::from_iter(signs.filter_map(|sign| value(&sign.name)));
        values.dedup();
        Facts { kernel: Arc::clone(&self.subject.kernel), values }
    }
}
