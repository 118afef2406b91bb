//! AMD's derived counters as formulas.
//!
//! AMD evaluates an expression on each copy of a block, and its reports add up what is left. A formula has
//! only each counter's sum, maximum or minimum over the copies, which is what lets launches and passes be
//! joined. An expression whose value does not follow from those is refused.

use super::chip::Block;
use super::expression::Expression;
use super::limits::Accumulation;
use super::named::{Named, NamedExpression};
use super::names::Names;
use super::selector::{Reduction, Selector};
use super::topology::{self, Copies, Topology};
use crate::model::error::{Error, Result};
use crate::model::metric::{Derived, Formula};
use std::cell::Cell;

/// The most nodes that one definition may have once those that it names are written out. Definitions that
/// name each other in a circle end here too.
const MAX_NODES: usize = 512;
const MAX_DEPTH: usize = 96;

/// The derived counter or constant called `name`, if there is one. `topology` is asked only if it is needed.
pub fn metric(names: &Names, name: &str, topology: &dyn Fn() -> Result<Topology>) -> Option<Result<Derived>> {
    let (name, unit, description) = match (topology::constant(name), names.derived(name)) {
        (Some(_), _) => (name, "count", ""),
        (None, found) => found.map(|found| (&*found.name, found.unit, &*found.description))?,
    };
    let translation = Translation { names, topology, nodes: Cell::new(0) };
    let term = translation.term(&Expression::Name(name), Context::default());
    Some(term.map(|term| Derived {
        name: name.to_owned(),
        formula: term.sum,
        unit: unit.to_owned(),
        description: description.to_owned(),
    }))
}

/// What a part of an expression comes to.
struct Term<'a> {
    /// The sum of its values.
    sum: Formula,
    /// The block that gives it a value for each copy, unless it is one value.
    block: Option<Block>,
    /// Whether it has a value for every copy of that block: none was selected, and none were added up.
    has_all_copies: bool,
    /// The counter that it is, if it is nothing more.
    counter: Option<(&'a Named, Selector)>,
}

impl Term<'_> {
    fn single(sum: Formula) -> Self {
        Self { sum, block: None, has_all_copies: true, counter: None }
    }
}

/// What the parts around a part ask of it.
#[derive(Clone, Copy, Default)]
struct Context {
    instance: Option<u32>,
    die: Option<u32>,
    depth: usize,
}

struct Translation<'a> {
    names: &'a Names,
    topology: &'a dyn Fn() -> Result<Topology>,
    nodes: Cell<usize>,
}

impl<'a> Translation<'a> {
    fn term(&self, expression: &Expression<'_>, context: Context) -> Result<Term<'a>> {
        self.nodes.update(|nodes| nodes + 1);
        let mut context = Context { depth: context.depth + 1, ..context };
        if self.nodes.get() > MAX_NODES || context.depth > MAX_DEPTH {
            return Err(Error::unavailable("its definition is too long, or depends on itself"));
        }
        match expression {
            Expression::Number(number) => Ok(Term::single(Formula::number(*number))),
            Expression::Name(name) => self.name(name, context),
            Expression::Accumulate(name, accumulation) => self.counter(name, *accumulation, context),
            Expression::Operation(left, operator, right) => {
                combine(self.term(left, context)?, *operator, self.term(right, context)?)
            }
            Expression::Reduce { of, operation: "sum", partial: true } => {
                Ok(Term { has_all_copies: false, counter: None, ..self.term(of, context)? })
            }
            Expression::Reduce { operation, partial: true, .. } => {
                Err(needs_each_copy(&format!("takes the {operation} along only some dimensions")))
            }
            // What a reduction leaves has no dimension for an outer `select` to choose from.
            Expression::Reduce { of, operation, .. } => {
                self.reduce(self.term(of, Context { instance: None, die: None, ..context })?, operation)
            }
            Expression::Select { of, indices } => {
                for &(dimension, index) in indices {
                    match dimension {
                        "DIMENSION_INSTANCE" => context.instance = Some(index),
                        "DIMENSION_XCC" => context.die = Some(index),
                        _ => return Err(needs_each_copy(&format!("selects by {dimension}"))),
                    }
                }
                self.term(of, context)
            }
        }
    }

    fn name(&self, name: &str, context: Context) -> Result<Term<'a>> {
        // The file works these out from facts that the runtime gives directly, and wrongly in some releases.
        if let Some(constant) = topology::constant(name) {
            return Ok(Term::single(Formula::number(constant(&(self.topology)()?)?.into())));
        }
        if let Some(derived) = self.names.derived(name).filter(|_| self.names.named(name).is_none()) {
            let translate = |derived: &NamedExpression| {
                self.term(&Expression::parse(derived.expression.as_ref().map_err(Error::clone)?)?, context)
            };
            // A built-in name works whatever the file makes of it.
            return translate(derived)
                .or_else(|reason| self.names.replaced_by(derived).map_or(Err(reason), translate));
        }
        match name.strip_suffix("_sum") {
            Some(stem) => self.reduce(self.counter(stem, None, Context::default())?, "sum"),
            None => self.counter(name, None, context),
        }
    }

    fn counter(&self, name: &str, accumulation: Option<Accumulation>, context: Context) -> Result<Term<'a>> {
        let named = self.names.named(name).ok_or_else(|| {
            let reason = self.names.derived(name).and_then(|derived| derived.expression.as_ref().err());
            reason.map_or_else(
                || {
                    Error::unavailable(format!(
                        "it needs {name}, which is no counter or constant of this chip"
                    ))
                },
                |reason| reason.about(name),
            )
        })?;
        let (chip, block) = (self.names.chip, named.block);
        let die = context.die.filter(|&die| die > 0 || chip.has_several_dies());
        let selector = Selector { instance: context.instance, die, accumulation, ..Selector::of(named) };
        let is_one_per_die = match chip.copies(block) {
            Copies::PerDie(count) => count == 1 || context.instance.is_some(),
            _ => false,
        };
        let is_single = is_one_per_die && (die.is_some() || !chip.has_several_dies());
        Ok(Term {
            sum: Formula::counter(selector.spelled(&named.name)),
            block: (!is_single).then_some(block),
            has_all_copies: context.instance.is_none() && die.is_none(),
            counter: Some((named, selector)),
        })
    }

    fn reduce(&self, term: Term<'a>, operation: &str) -> Result<Term<'a>> {
        let reduction = match operation {
            "sum" | "avr" => Reduction::Sum,
            "max" => Reduction::Max,
            "min" => Reduction::Min,
            _ => {
                return Err(Error::unavailable(format!(
                    "it reduces by '{operation}', which clpmu does not know"
                )));
            }
        };
        Ok(Term::single(match (term.counter, term.block) {
            (_, Some(block)) if operation == "avr" && term.has_all_copies => {
                term.sum.combine('/', Formula::number((self.topology)()?.copies(block)?.into()))
            }
            (Some((named, selector)), _) if reduction != Reduction::Sum => {
                Formula::counter(Selector { reduction, ..selector }.spelled(&named.name))
            }
            (_, Some(_)) if operation != "sum" => {
                return Err(needs_each_copy(&format!("takes the {operation} of more than a plain counter")));
            }
            _ => term.sum,
        }))
    }
}

/// The sum over copies passes through adding counters of one block, and through scaling by one value.
fn combine<'a>(left: Term<'a>, operator: char, right: Term<'a>) -> Result<Term<'a>> {
    let block = match (left.block, operator, right.block) {
        (None, _, None) => None,
        (Some(block), '*' | '/', None) | (None, '*', Some(block)) => Some(block),
        (Some(block), '+' | '-', Some(other)) if block == other => Some(block),
        _ => return Err(needs_each_copy(&format!("applies '{operator}' to each copy of a block"))),
    };
    let has_all_copies = [&left, &right].iter().all(|term| term.has_all_copies || term.block.is_none());
    Ok(Term { sum: left.sum.combine(operator, right.sum), block, has_all_copies, counter: None })
}

fn needs_each_copy(deed: &str) -> Error {
    Error::unavailable(format!(
        "it {deed}, and clpmu keeps only a counter's sum, maximum or minimum over the copies; \
         write a metric of your own over those"
    ))
}

#[cfg(test)]
mod tests;
