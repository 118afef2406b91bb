//! What a list of counters, metrics and sets comes to on one device.

mod columns;
mod metrics;
mod signs;

use super::{Profiler, metric_files};
use crate::model::counter::{Counter, Reading, Rollup, Scope, Span, Value};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::event::{self, Heading};
use crate::model::metric::likwid::Row;
use crate::model::metric::{Definitions, Derived};
use crate::model::names::{self, perf_syntax};
use columns::Columns;
use metrics::Failure;
use std::sync::{Arc, LazyLock};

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
    /// Looks up and probes each name. With none, it takes the user's LIKWID groups, or else what works of the
    /// default set.
    pub fn of(profiler: &Profiler, names: &[String]) -> Self {
        let (mut all, definitions) = (Self::default(), definitions());
        if names.is_empty() && definitions.groups.is_empty() {
            return Self::default_set(profiler);
        }
        let columns = &Columns::new(profiler, names);
        for (_, rows) in definitions.groups.iter().filter(|_| names.is_empty()) {
            all.add(Self::of_rows(columns, rows));
        }
        for name in names {
            match definitions.set(name) {
                Some(members) => all.add_set(columns, name, members),
                None if names::same(name, EXPLAIN_SET) => all.add(Self::for_rules(columns)),
                None => all.add(Self::single(columns, name)),
            }
        }
        all.with_distinct_labels()
    }

    /// The counters that can be counted.
    pub fn working(&self) -> Vec<Counter> {
        self.columns
            .iter()
            .filter(|column| column.refusal.is_none())
            .map(|column| column.counter.clone())
            .collect()
    }

    /// The metric called `name` with its counters, if it is among these.
    pub fn metric(&self, name: &str) -> Option<Self> {
        let metric = self.derived.iter().find(|metric| metric.name == name)?;
        let inputs =
            self.columns.iter().filter(|column| metric.formula.inputs().contains(&column.counter.name));
        Some(Self { columns: inputs.cloned().collect(), derived: vec![metric.clone()] })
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
            heading(&counter.label(), &counter.unit, counter.scope, counter.rollup, None)
        };
        let metric = |metric @ Derived { name, unit, formula, .. }: &Derived| {
            if metric.is_time() {
                return heading(name, unit, Scope::Device, Rollup::Sum, None);
            }
            let inputs = self.columns.iter().filter(|column| formula.inputs().contains(&column.counter.name));
            let scope = inputs.map(|column| column.counter.scope).max().unwrap_or(Scope::Device);
            let label = |input: &String| {
                let column = self.columns.iter().find(|column| column.counter.name == *input);
                column.map_or(input.clone(), |column| column.counter.label())
            };
            let formula = formula.with_inputs(formula.inputs().iter().map(label).collect());
            heading(name, unit, scope, Rollup::Mean, Some(formula))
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
    fn for_rules(columns: &Columns<'_>) -> Self {
        Some(Self::single(columns, EXPLAIN_SET))
            .filter(|users_own| !users_own.derived.is_empty())
            .or_else(|| Some(signs::resolve(columns)).filter(|signs| !signs.columns.is_empty()))
            .unwrap_or_else(|| Self::default_set(columns.profiler))
    }

    /// Any name but a set's.
    fn single(columns: &Columns<'_>, name: &str) -> Self {
        match (definitions().group(name), definitions().ways(name).next()) {
            (Some(rows), _) => Self::of_rows(columns, rows),
            (None, None) => {
                Self::of_platform(columns, name).unwrap_or_else(|reason| Self::unresolved(name, reason))
            }
            (None, Some(first)) if first.is_time() => Self::time(),
            (None, Some(first)) => match metrics::resolve(columns, definitions(), name) {
                Ok(resolution) => resolution,
                Err(Failure::Lacks(reason)) => Self::lacking(&first.name, &reason),
                Err(Failure::Mistake(reason)) => Self::unresolved(&first.name, reason),
            },
        }
    }

    /// Counters of the device, or a metric that its platform defines.
    fn of_platform(columns: &Columns<'_>, name: &str) -> Result<Self> {
        if names::same(name, perf_syntax::WALL_TIME) {
            return Ok(Self::time());
        }
        match columns.all(name) {
            Ok(mut columns) => {
                let wall_time =
                    columns.extract_if(.., |column| column.counter.name == perf_syntax::WALL_TIME);
                let derived = Vec::from_iter(wall_time.last().map(|_| Derived::time()));
                Ok(Self { columns, derived })
            }
            Err(unknown) => {
                metrics::over_counters(columns, &columns.profiler.backend().metric(name).ok_or(unknown)??)
            }
        }
    }

    /// Every row of a LIKWID group, whether or not it can be counted.
    fn of_rows(columns: &Columns<'_>, rows: &[Row]) -> Self {
        let mut all = Self::default();
        for row in rows {
            all.add(match row {
                Row::Metric(metric) if metric.is_time() => Self::time(),
                Row::Metric(metric) => metrics::over_counters(columns, metric)
                    .unwrap_or_else(|reason| Self::lacking(&metric.name, &reason)),
                Row::Unavailable(name, reason) => Self::unresolved(name, reason.clone()),
            });
        }
        all
    }

    fn add_set(&mut self, columns: &Columns<'_>, name: &str, members: &[String]) {
        let profiler = columns.profiler;
        let (mut set, mut refusal, mut is_for_replay) = (Self::default(), None, None);
        for name in members {
            let mut member = Self::single(columns, name);
            let is_list = member.derived.iter().all(Derived::is_time);
            match member.refusal().cloned() {
                // A mistake is no lack of the device's, so it is not passed over in silence.
                Some(reason) if reason.kind() == ErrorKind::Invalid && profiler.threads().is_some() => {
                    set.add(member);
                    continue;
                }
                _ if definitions().group(name).is_some() => {
                    set.add(member);
                    continue;
                }
                Some(reason) => {
                    refusal.get_or_insert(reason);
                    // A weak group or a wildcard still gives the counters that work.
                    member.columns.retain(|column| column.refusal.is_none());
                    if !is_list || member.columns.is_empty() {
                        continue;
                    }
                }
                None => {}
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

    fn time() -> Self {
        Self { columns: Vec::new(), derived: vec![Derived::time()] }
    }

    fn lacking(metric: &str, reason: &Error) -> Self {
        Self::unresolved(metric, reason.about("this device lacks the metric's counters"))
    }

    fn unresolved(name: &str, reason: Error) -> Self {
        Self { columns: vec![Column::unresolved(name, reason)], derived: Vec::new() }
    }
}

/// Fails if one of `names` is a metric that no device can work out, because of a cycle or a limit.
pub fn check_metrics(devices: &[Arc<Profiler>], names: &[String]) -> Result<()> {
    let definitions = definitions();
    for name in names.iter().filter(|name| definitions.own_ways(name).next().is_some()) {
        let failure =
            |device: &Arc<Profiler>| match metrics::resolve(&Columns::new(device, names), definitions, name)
                .err()?
            {
                Failure::Lacks(reason) if reason.kind() == ErrorKind::Unavailable => None,
                failure => Some(failure),
            };
        for failure in devices.iter().map(failure).collect::<Option<Vec<_>>>().unwrap_or_default() {
            if let Failure::Mistake(reason) = failure {
                return Err(Error::invalid(reason.message()));
            }
        }
    }
    Ok(())
}

/// Files that cannot be read define nothing. Whoever reads the settings reports them.
fn definitions() -> &'static Definitions {
    static NONE: LazyLock<Definitions> = LazyLock::new(Definitions::default);
    metric_files::definitions().unwrap_or(&NONE)
}
