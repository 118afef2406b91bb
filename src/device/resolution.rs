//! What a list of counters, metrics and sets comes to on one device.

mod signs;

use super::{Profiler, metric_files};
use crate::model::counter::{Counter, Reading, Rollup, Scope, Span, Value};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::event::{self, Heading};
use crate::model::metric::{Derived, Formula};
use crate::model::names;

/// The name, in a counter list, of the counters that the rules of `clpmu explain` need.
pub const EXPLAIN_SET: &str = "explain";

/// One requested counter on one device.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The counter. One that the device does not know has only its name.
    pub counter: Counter,
    /// Why it cannot be counted, if it cannot.
    pub refusal: Option<Error>,
}

impl Column {
    /// A stand-in name for all of a device's counters, when none can even be listed.
    pub const EVERY_COUNTER: &str = "*";

    /// A counter that the device could not resolve.
    pub fn unresolved(name: &str, reason: Error) -> Self {
        let counter = Counter {
            name: name.to_owned(),
            id: None,
            unit: String::new(),
            description: String::new(),
            scope: Scope::Device,
            rollup: Rollup::Sum,
        };
        Self { counter, refusal: Some(reason) }
    }
}

/// The counters to collect, and the metrics to work out from them.
#[derive(Clone, Default)]
pub struct Resolution {
    /// Each counter once, whether it was asked for or is a metric's input.
    pub columns: Vec<Column>,
    /// Their formulas name the columns.
    pub derived: Vec<Derived>,
}

impl Resolution {
    /// Looks up and probes each name. With none, it takes what works of the default set.
    pub fn of(profiler: &Profiler, names: &[String]) -> Self {
        let mut all = Self::default();
        if names.is_empty() {
            return Self::default_set(profiler);
        }
        for name in names {
            match metric_files::definitions().ok().and_then(|definitions| definitions.set(name)) {
                Some(members) => all.add_set(profiler, name, members),
                None if names::same(name, EXPLAIN_SET) => all.add(Self::for_rules(profiler)),
                None => all.add(Self::single(profiler, name)),
            }
        }
        all
    }

    /// The counters that can be counted.
    pub fn working(&self) -> Vec<Counter> {
        self.columns
            .iter()
            .filter(|column| column.refusal.is_none())
            .map(|column| column.counter.clone())
            .collect()
    }

    /// `readings`, one for each column, followed by the metrics' for a window of `span`.
    pub fn with_derived(&self, mut readings: Vec<Reading>, span: Option<Span>) -> Vec<Reading> {
        for metric in &self.derived {
            let input = |name: &str| {
                readings.get(self.columns.iter().position(|column| column.counter.name == name)?).cloned()
            };
            readings.push(match span {
                Some(span) if metric.is_time() => Reading::exact(Value::Count(span.duration_ns)),
                _ => metric.formula.evaluate(input, span.map(|span| span.duration_ns as f64)),
            });
        }
        readings
    }

    /// What a recording says of `profiler`'s device, whose launches carry these counters and then these metrics.
    pub fn describe(&self, profiler: &Profiler) -> event::Device {
        let heading = |name: &str, unit: &str, scope, rollup, formula| Heading {
            name: name.to_owned(),
            unit: unit.to_owned(),
            scope,
            rollup,
            formula,
        };
        let counter = |Column { counter, .. }: &Column| {
            heading(&counter.name, &counter.unit, counter.scope, counter.rollup, None)
        };
        let metric = |metric @ Derived { name, unit, formula, .. }: &Derived| {
            if metric.is_time() {
                return heading(name, unit, Scope::Device, Rollup::Sum, None);
            }
            let inputs = self.columns.iter().filter(|column| formula.inputs().contains(&column.counter.name));
            let scope = inputs.map(|column| column.counter.scope).max().unwrap_or(Scope::Device);
            heading(name, unit, scope, Rollup::Mean, Some(formula.clone()))
        };
        let counters = self.columns.iter().map(counter).chain(self.derived.iter().map(metric)).collect();
        event::Device { id: profiler.id().clone(), name: profiler.name().to_owned(), counters }
    }

    /// Why some counter cannot be counted, if one cannot.
    pub fn refusal(&self) -> Option<&Error> {
        self.columns.iter().find_map(|column| column.refusal.as_ref())
    }

    fn default_set(profiler: &Profiler) -> Self {
        let names = profiler.backend().default_names();
        if names.is_empty() {
            let reason = profiler
                .backend()
                .catalog()
                .err()
                .unwrap_or_else(|| Error::unavailable("name some counters"));
            return Self::unresolved(Column::EVERY_COUNTER, reason);
        }
        let mut all = Self::of(profiler, &names);
        // If nothing works, the reasons are the useful part.
        if !all.working().is_empty() {
            all.columns.retain(|column| column.refusal.is_none());
        }
        all
    }

    /// With no rule that the device can judge, its default set gives the reasons.
    fn for_rules(profiler: &Profiler) -> Self {
        Some(Self::single(profiler, EXPLAIN_SET))
            .filter(|users_own| !users_own.derived.is_empty())
            .or_else(|| Some(signs::resolve(profiler)).filter(|signs| !signs.columns.is_empty()))
            .unwrap_or_else(|| Self::default_set(profiler))
    }

    /// A metric or a counter.
    fn single(profiler: &Profiler, name: &str) -> Self {
        let ways: Vec<&Derived> =
            metric_files::definitions().into_iter().flat_map(|definitions| definitions.ways(name)).collect();
        let Some(first) = ways.first() else {
            return Self::of_platform(profiler, name).unwrap_or_else(|reason| Self::unresolved(name, reason));
        };
        if first.is_time() {
            return Self { columns: Vec::new(), derived: vec![(*first).clone()] };
        }
        // The first that works in one pass; else in several; else the first whose counters the device at least knows.
        let best =
            ways.iter().map(|way| Self::metric(profiler, way)).min_by_key(|way: &Result<Self>| match way {
                Ok(way) if way.refusal().is_none() => u8::from(way.has_joint_counter(profiler)),
                Ok(_) => 2,
                Err(reason) if reason.kind() == ErrorKind::Unavailable => 3,
                Err(_) => 4,
            });
        best.unwrap_or(Ok(Self::default())).unwrap_or_else(|reason| {
            Self::unresolved(&first.name, reason.about("this device lacks the metric's counters"))
        })
    }

    /// A counter of the device, or a metric that its platform defines.
    fn of_platform(profiler: &Profiler, name: &str) -> Result<Self> {
        match column(profiler, name) {
            Ok(column) => Ok(Self { columns: vec![column], derived: Vec::new() }),
            Err(unknown) => Self::metric(profiler, &profiler.backend().metric(name).ok_or(unknown)??),
        }
    }

    /// `metric` and its counters. An input that is one of the platform's metrics or constants is written out.
    fn metric(profiler: &Profiler, metric: &Derived) -> Result<Self> {
        let (mut all, mut parts) = (Self::default(), Vec::new());
        for input in metric.formula.inputs() {
            let (formula, columns) = expand(profiler, input)?;
            parts.push(
                formula.with_inputs(columns.iter().map(|column| column.counter.name.clone()).collect()),
            );
            all.add(Self { columns, derived: Vec::new() });
        }
        all.derived.push(Derived { formula: metric.formula.with_parts(&parts)?, ..metric.clone() });
        Ok(all)
    }

    fn add_set(&mut self, profiler: &Profiler, name: &str, members: &[String]) {
        let (mut set, mut refusal, mut is_for_replay) = (Self::default(), None, None);
        for member in members.iter().map(|member| Self::single(profiler, member)) {
            if let Some(reason) = member.refusal() {
                refusal.get_or_insert(reason.clone());
                continue;
            }
            let is_joint = member.has_joint_counter(profiler);
            let mut larger = set.clone();
            larger.add(member);
            // A set whose first member rules out one pass is meant for a replay, and is taken whole.
            if *is_for_replay.get_or_insert(is_joint)
                || (!is_joint && profiler.backend().passes(&larger.working()).len() <= 1)
            {
                set = larger;
            }
        }
        if set.columns.is_empty() && set.derived.is_empty() {
            let reason = refusal.unwrap_or_else(|| Error::unavailable("it has none that fits one pass"));
            set = Self::unresolved(name, reason.about("no member of the set works here"));
        }
        self.add(set);
    }

    /// Whether one of its counters needs several passes by itself.
    fn has_joint_counter(&self, profiler: &Profiler) -> bool {
        self.columns.iter().any(|column| profiler.backend().passes_alone(&column.counter) > 1)
    }

    fn add(&mut self, other: Self) {
        for column in other.columns {
            if self.columns.iter().all(|earlier| earlier.counter.name != column.counter.name) {
                self.columns.push(column);
            }
        }
        for metric in other.derived {
            if self.derived.iter().all(|earlier| earlier.name != metric.name) {
                self.derived.push(metric);
            }
        }
    }

    fn unresolved(name: &str, reason: Error) -> Self {
        Self { columns: vec![Column::unresolved(name, reason)], derived: Vec::new() }
    }
}

/// The formula that a metric's `input` stands for, and a column for each of that formula's own inputs.
fn expand(profiler: &Profiler, input: &str) -> Result<(Formula, Vec<Column>)> {
    let only = |column: Column| (Formula::counter(input.to_owned()), vec![column]);
    let unknown = match column(profiler, input) {
        Ok(column) => return Ok(only(column)),
        Err(unknown) => unknown,
    };
    match profiler.backend().metric(input).ok_or(unknown)? {
        Ok(Derived { formula, .. }) => {
            let columns =
                formula.inputs().iter().map(|name| column(profiler, name)).collect::<Result<_>>()?;
            Ok((formula, columns))
        }
        Err(reason) => Ok(only(Column::unresolved(input, reason))),
    }
}

fn column(profiler: &Profiler, name: &str) -> Result<Column> {
    let counter = profiler.backend().find(name)?;
    Ok(Column { refusal: profiler.backend().probe(&counter).err(), counter })
}
