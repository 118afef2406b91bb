//! Parsing the language of AMD's derived counters.

use super::limits::Accumulation;
use crate::model::error::{Error, Result};

/// The most operators, brackets and operands in one expression. It bounds the depth of the tree too.
const MAX_PARTS: usize = 256;

/// An expression. A counter in it stands for one value from each copy of its block.
#[derive(Clone, Debug, PartialEq)]
pub enum Expression<'a> {
    Number(f64),
    Name(&'a str),
    Operation(Box<Self>, char, Box<Self>),
    /// `reduce(of, operation)`, or `reduce(of, operation, [DIMENSION, ...])` if it is `partial`.
    Reduce {
        of: Box<Self>,
        operation: &'a str,
        partial: bool,
    },
    /// `select(of, [DIMENSION=[index], ...])`
    Select {
        of: Box<Self>,
        indices: Vec<(&'a str, u32)>,
    },
    /// `accumulate(counter, HIGH_RES)`, or `LOW_RES`, or `NONE`.
    Accumulate(&'a str, Option<Accumulation>),
}

impl<'a> Expression<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut parser = Parser { text, rest: text, parts: 0 };
        let expression = parser.sum()?;
        if parser.rest.trim().is_empty() { Ok(expression) } else { Err(parser.expected("an operator")) }
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    parts: usize,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Result<Expression<'a>> {
        self.chain(['+', '-'], |parser| parser.chain(['*', '/'], Self::operand))
    }

    fn chain(
        &mut self,
        operators: [char; 2],
        part: fn(&mut Self) -> Result<Expression<'a>>,
    ) -> Result<Expression<'a>> {
        let mut left = part(self)?;
        while let Some(operator) = operators.into_iter().find(|&operator| self.skip(operator)) {
            left = Expression::Operation(Box::new(left), operator, Box::new(part(self)?));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            return Err(Error::unavailable(format!("its expression has more than {MAX_PARTS} parts")));
        }
        let inner = if self.skip('(') {
            self.sum()?
        } else {
            let word = self.word()?;
            if word.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
                let number = word.parse().ok().filter(|number: &f64| number.is_finite());
                return number.map(Expression::Number).ok_or_else(|| self.expected("a number"));
            }
            if !self.skip('(') {
                return Ok(Expression::Name(word));
            }
            self.arguments(word)?
        };
        self.need(')').map(|()| inner)
    }

    fn arguments(&mut self, function: &str) -> Result<Expression<'a>> {
        if !["reduce", "select", "accumulate"].contains(&function) {
            return Err(Error::unavailable(format!("it calls {function}(), which clpmu does not know")));
        }
        let of = Box::new(self.sum()?);
        self.need(',')?;
        match (function, *of) {
            ("reduce", of) => {
                let (operation, partial) = (self.word()?, self.skip(','));
                if partial {
                    self.list(Self::word)?;
                }
                Ok(Expression::Reduce { of: Box::new(of), operation, partial })
            }
            ("select", of) => Ok(Expression::Select { of: Box::new(of), indices: self.list(Self::index)? }),
            (_, Expression::Name(counter)) => match self.word()? {
                "HIGH_RES" => Ok(Expression::Accumulate(counter, Some(Accumulation::EveryCycle))),
                "LOW_RES" => Ok(Expression::Accumulate(counter, Some(Accumulation::Coarse))),
                "NONE" => Ok(Expression::Accumulate(counter, None)),
                _ => Err(self.expected("HIGH_RES or LOW_RES")),
            },
            _ => Err(self.expected("one counter to accumulate")),
        }
    }

    /// `DIMENSION=[3]`
    fn index(&mut self) -> Result<(&'a str, u32)> {
        let dimension = self.word()?;
        self.need('=')?;
        self.need('[')?;
        let index = self.word()?.parse().map_err(|_| self.expected("an index"))?;
        self.need(']').map(|()| (dimension, index))
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.need('[')?;
        let mut items = vec![item(self)?];
        while self.skip(',') {
            items.push(item(self)?);
        }
        self.need(']').map(|()| items)
    }

    /// A name or a number.
    fn word(&mut self) -> Result<&'a str> {
        let rest = self.rest.trim_start();
        let end = rest.find(|next: char| !next.is_ascii_alphanumeric() && !"_.".contains(next));
        let word;
        (word, self.rest) = rest.split_at(end.unwrap_or(rest.len()));
        if word.is_empty() { Err(self.expected("a name or a number")) } else { Ok(word) }
    }

    /// Steps over `sign` if it comes next.
    fn skip(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn need(&mut self, sign: char) -> Result<()> {
        if self.skip(sign) { Ok(()) } else { Err(self.expected(&format!("'{sign}'"))) }
    }

    fn expected(&self, what: &str) -> Error {
        let place = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        Error::unavailable(format!("its expression needs {what} near character {place} of `{}`", self.text))
    }
}
