//! Arithmetic over counters.

use crate::model::counter::{Reading, Status, Value};
use crate::model::error::{Error, Result};
use crate::model::names;

/// The longest formula, in bytes.
const MAX_BYTES: usize = 1024;
/// The deepest nesting of brackets and signs.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Number(f64),
    Input(usize),
    /// The launch's time, in seconds.
    Time,
    Operator(char),
    /// The least of so many values.
    Least(usize),
    Greatest(usize),
}

/// A parsed formula.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    /// In postfix order.
    steps: Vec<Step>,
    inputs: Vec<String>,
}

impl Eq for Formula {}

impl Formula {
    /// Parses numbers, counters, `time`, brackets, `+ - * /`, `min` and `max`. A name with other signs goes in braces.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_part(text)?.with_counter()
    }

    /// The same for a part of a rule, which need not name a counter.
    pub fn parse_part(text: &str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "the formula has {} bytes and the limit is {MAX_BYTES}; shorten it",
                text.len()
            )));
        }
        Self::read(text)
    }

    /// The same for a formula that we wrote, in which a device's own names may have made it longer.
    pub fn parse_any_length(text: &str) -> Result<Self> {
        Self::read(text)?.with_counter()
    }

    pub(super) fn read(text: &str) -> Result<Self> {
        let mut parser = Parser { text, rest: text, formula: Self { steps: Vec::new(), inputs: Vec::new() } };
        parser.sum(0)?;
        match parser.peek() {
            None => Ok(parser.formula),
            Some(_) => Err(parser.expected("one of + - * / (write decimals with a point)")),
        }
    }

    fn with_counter(self) -> Result<Self> {
        if self.inputs.is_empty() {
            return Err(Error::invalid("the formula names no counter; use at least one"));
        }
        Ok(self)
    }

    /// A formula that is only `number`, as a part for larger ones.
    pub fn number(number: f64) -> Self {
        Self { steps: vec![Step::Number(number)], inputs: Vec::new() }
    }

    /// A formula that is only the counter called `name`.
    pub fn counter(name: String) -> Self {
        Self { steps: vec![Step::Input(0)], inputs: vec![name] }
    }

    /// A formula that is only `time`.
    pub fn seconds() -> Self {
        Self { steps: vec![Step::Time], inputs: Vec::new() }
    }

    /// This formula and `right`, joined by one of `+ - * /`.
    pub fn combine(mut self, operator: char, right: Self) -> Self {
        self.append(&right);
        self.steps.push(Step::Operator(operator));
        self
    }

    /// The same formula with each input replaced by the part in its place. It fails unless a recording could
    /// hold the result.
    pub fn with_parts(&self, parts: &[Self]) -> Result<Self> {
        let mut whole = Self { steps: Vec::new(), inputs: Vec::new() };
        for step in &self.steps {
            match step {
                Step::Input(index) => whole.append(&parts[*index]),
                other => whole.steps.push(other.clone()),
            }
        }
        Self::parse_any_length(&whole.to_string()).map(|_| whole)
    }

    /// The same, and it fails unless the result is within the limits of a formula that a person writes.
    pub fn with_parts_in_limits(&self, parts: &[Self]) -> Result<Self> {
        let size = |step: &Step| if let Step::Input(index) = step { parts[*index].steps.len() } else { 1 };
        // Each step takes at least a byte, so this refuses a huge one before it is built.
        if self.steps.iter().map(size).sum::<usize>() > MAX_BYTES {
            return Err(Error::invalid(format!(
                "the formula has more bytes than the limit of {MAX_BYTES}; shorten it"
            )));
        }
        let whole = self.with_parts(parts)?;
        Self::parse(&whole.to_string()).map(|_| whole)
    }

    fn append(&mut self, other: &Self) {
        for step in &other.steps {
            let step = match step {
                Step::Input(index) => self.input(&other.inputs[*index]),
                other => other.clone(),
            };
            self.steps.push(step);
        }
    }

    fn input(&mut self, name: &str) -> Step {
        let key = names::counter_key(name);
        let is_same = |known: &String| names::counter_key(known) == key;
        Step::Input(self.inputs.iter().position(is_same).unwrap_or_else(|| {
            self.inputs.push(name.to_owned());
            self.inputs.len() - 1
        }))
    }

    /// The distinct counters that it needs.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// A launch's time in nanoseconds.
    pub(super) fn time_ns() -> Self {
        Self { steps: vec![Step::Time, Step::Number(1e9), Step::Operator('*')], inputs: Vec::new() }
    }

    /// The same formula over the same counters, called as their device calls them.
    pub fn with_inputs(&self, inputs: Vec<String>) -> Self {
        Self { steps: self.steps.clone(), inputs }
    }

    /// Its value, from each input's reading and the time. It is as trustworthy as its worst input.
    pub fn evaluate(&self, input: impl Fn(&str) -> Option<Reading>, time_ns: Option<f64>) -> Reading {
        let undefined = |reason: &str| Reading::unavailable(Error::unavailable(reason));
        let (mut stack, mut status, mut fraction) = (Vec::new(), Status::Exact, 1f32);
        for step in &self.steps {
            let value = match *step {
                Step::Number(number) => number,
                Step::Time => match time_ns {
                    Some(time_ns) => time_ns / 1e9,
                    None => return Reading::lost(Error::lost("the launch was not timed")),
                },
                Step::Input(index) => {
                    let Some(reading) = input(&self.inputs[index]) else {
                        return undefined("an input was not counted");
                    };
                    (status, fraction) = (status.max(reading.status()), fraction.min(reading.fraction()));
                    match reading.value() {
                        Ok(value) => value.as_f64(),
                        Err(_) => return reading,
                    }
                }
                Step::Least(count) => take_last(&mut stack, count).fold(f64::INFINITY, f64::min),
                Step::Greatest(count) => take_last(&mut stack, count).fold(f64::NEG_INFINITY, f64::max),
                Step::Operator(operator) => {
                    match (operator, stack.pop().zip(stack.pop()).unwrap_or((f64::NAN, f64::NAN))) {
                        ('+', (right, left)) => left + right,
                        ('-', (right, left)) => left - right,
                        ('*', (right, left)) => left * right,
                        (_, (0.0, _)) => return undefined("undefined, as it divides by 0"),
                        (_, (right, left)) => left / right,
                    }
                }
            };
            if !value.is_finite() {
                return undefined("undefined, as it is too large for a number");
            }
            stack.push(value);
        }
        let value = Value::Real(stack.pop().unwrap_or_default());
        if fraction < 1.0 { Reading::scaled(value, fraction) } else { Reading::exact(value) }.degraded(status)
    }
}

/// A form that [`Formula::parse`] reads back.
impl std::fmt::Display for Formula {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Each part comes with how tightly it binds, so that no more brackets are written than it had.
        let mut stack: Vec<(String, u8)> = Vec::new();
        for step in &self.steps {
            let part = match *step {
                Step::Number(number) if number.abs() < 1e6 && number.fract() == 0.0 => {
                    (number.to_string(), 2)
                }
                Step::Number(number) => (format!("{number:e}"), 2),
                Step::Time => ("time".to_owned(), 2),
                Step::Input(index) if is_bare_name(&self.inputs[index]) => (self.inputs[index].clone(), 2),
                Step::Input(index) => (format!("{{{}}}", self.inputs[index]), 2),
                Step::Least(count) | Step::Greatest(count) => {
                    let function = if matches!(step, Step::Least(_)) { "min" } else { "max" };
                    let arguments = Vec::from_iter(take_last(&mut stack, count).map(|(text, _)| text));
                    (format!("{function}({})", arguments.join(", ")), 2)
                }
                Step::Operator(operator) => {
                    let binding = u8::from(matches!(operator, '*' | '/'));
                    let mut operand = |least| {
                        stack.pop().map(|(text, own)| if own < least { format!("({text})") } else { text })
                    };
                    let (right, left) =
                        (operand(binding + 1).unwrap_or_default(), operand(binding).unwrap_or_default());
                    (format!("{left} {operator} {right}"), binding)
                }
            };
            stack.push(part);
        }
        formatter.write_str(&stack.pop().unwrap_or_default().0)
    }
}

fn take_last<T>(stack: &mut Vec<T>, count: usize) -> impl Iterator<Item = T> {
    stack.drain(stack.len().saturating_sub(count)..)
}

fn is_bare_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(is_name_character)
        && !names::same(name, "time")
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.:-".contains(character)
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    formula: Formula,
}

impl<'a> Parser<'a> {
    fn sum(&mut self, depth: usize) -> Result<()> {
        self.chain(['+', '-'], |parser| parser.chain(['*', '/'], |parser| parser.operand(depth)))
    }

    fn chain(&mut self, operators: [char; 2], part: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        part(self)?;
        while let Some(operator) = self.peek().filter(|next| operators.contains(next)) {
            self.take(1);
            part(self)?;
            self.formula.steps.push(Step::Operator(operator));
        }
        Ok(())
    }

    fn operand(&mut self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(Error::invalid(format!(
                "the formula is nested more than {MAX_DEPTH} deep; flatten it"
            )));
        }
        let step = match self.peek() {
            Some('(') => {
                self.take(1);
                self.sum(depth + 1)?;
                if self.peek() != Some(')') {
                    return Err(self.expected("')'"));
                }
                self.take(1);
                return Ok(());
            }
            Some('-') => {
                self.take(1);
                self.formula.steps.push(Step::Number(0.0));
                self.operand(depth + 1)?;
                Step::Operator('-')
            }
            Some('{') => {
                // The name of a group's member has braces of its own.
                let mut open = 0;
                let closes_all = |sign| {
                    open += i32::from(sign == '{') - i32::from(sign == '}');
                    open == 0
                };
                let end = self.rest.find(closes_all).filter(|&end| !self.rest[1..end].trim().is_empty());
                let end = end.ok_or_else(|| self.expected("a name that ends with '}'"))?;
                let braced = self.take(end + 1);
                self.formula.input(braced[1..end].trim())
            }
            Some('0'..='9' | '.') => {
                let number = |length: usize| {
                    self.rest.get(..length)?.parse().ok().filter(|number: &f64| number.is_finite())
                };
                let longest =
                    (1..=self.rest.len().min(40)).rev().find_map(|length| Some((length, number(length)?)));
                let (length, number) = longest.ok_or_else(|| self.expected("a number"))?;
                self.take(length);
                Step::Number(number)
            }
            Some(first) if first.is_ascii_alphabetic() || first == '_' => {
                let name =
                    self.take(self.rest.find(|next| !is_name_character(next)).unwrap_or(self.rest.len()));
                match (names::fold(name).as_str(), self.peek()) {
                    ("min", Some('(')) => Step::Least(self.arguments(depth)?),
                    ("max", Some('(')) => Step::Greatest(self.arguments(depth)?),
                    ("time", _) => Step::Time,
                    _ => self.formula.input(name),
                }
            }
            _ => return Err(self.expected("a counter, a number or '('")),
        };
        self.formula.steps.push(step);
        Ok(())
    }

    /// Reads a list in brackets, and gives its length.
    fn arguments(&mut self, depth: usize) -> Result<usize> {
        let mut count = 0;
        while count == 0 || self.peek() == Some(',') {
            self.take(1);
            self.sum(depth + 1)?;
            count += 1;
        }
        if self.peek() != Some(')') {
            return Err(self.expected("',' or ')'"));
        }
        self.take(1);
        Ok(count)
    }

    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }

    fn expected(&self, what: &str) -> Error {
        let place = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        Error::invalid(format!("at character {place} of the formula, write {what}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn value(text: &str) -> Reading {
        let input = |name: &str| Some(Reading::exact(Value::Count(if name == "a-b" { 12 } else { 0 })));
        Formula::parse(text).unwrap().evaluate(input, Some(2e9))
    }

    #[test]
    fn it_follows_the_usual_precedence_and_keeps_hyphens_in_names() {
        assert_eq!(value("a-b - 2 * (1 + 2) / TIME - -1e0").value(), Ok(Value::Real(10.0)));
    }

    #[test]
    fn min_and_max_take_any_number_of_values() {
        assert_eq!(value("MAX(1, min (a-b, 7, 9), 3) * 2 + min").value(), Ok(Value::Real(14.0)));
        assert!(Formula::parse("min(a, )").is_err() && Formula::parse("max(a").is_err());
    }

    #[test]
    fn dividing_by_zero_is_undefined_even_inside_a_larger_formula() {
        for text in ["a-b / {cpu/event=1/}", "zero / zero", "1 / (a-b / zero)"] {
            assert!(value(text).value().unwrap_err().message().contains("undefined"), "{text}");
        }
    }

    #[test]
    fn an_overflow_is_not_blamed_on_a_division() {
        assert!(value("a-b * 1e308").value().unwrap_err().message().contains("too large"));
    }

    #[test]
    fn mistakes_and_excess_are_refused_with_their_place() {
        let refusal = |text: &str| Formula::parse(text).unwrap_err().to_string();
        assert!(refusal("a * 1,5").contains("character 6"));
        assert!(refusal("a + { }").contains("character 5"));
        assert!(refusal("(a").contains("')'"));
        assert!(refusal(&format!("{}a", "(".repeat(500))).contains("32 deep"));
        assert!(refusal(&"a+".repeat(600)).contains("limit is 1024"));
    }

    proptest! {
        #[test]
        fn whatever_parses_is_written_so_that_it_parses_the_same(text in r"([ab1.e(){}é +*/,-]|time|min\(){0,12}") {
            if let Ok(formula) = Formula::parse(&text) {
                prop_assert_eq!(Formula::parse(&formula.to_string()).unwrap(), formula);
            }
        }
    }
}
