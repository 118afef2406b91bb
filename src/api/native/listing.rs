//! A counter list as `clpmu stat -e` takes it, resolved for a group: counters, metrics and sets.

use crate::device::{self, Column, Profiler, Resolution, metric_files};
use crate::model::counter::{Counter, Measurement, Reading, Span};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::event::Heading;
use crate::model::metric::Definitions;
use crate::model::names;
use std::sync::Arc;

/// The counters that a list names or needs, followed by its metrics. Those that cannot be counted keep their place.
pub struct Listing(Resolution);

impl Listing {
    /// Fails on a mistake in a name or a metric, and not on one that cannot be counted.
    pub fn of(profiler: &Arc<Profiler>, list: &str) -> Result<Self> {
        let definitions = metric_files::definitions()?;
        let mut names = names::split_list(list)?;
        if matches!(&names[..], [only] if names::same(only, "default")) {
            names.clear();
        }
        device::check_metrics(std::slice::from_ref(profiler), &names)?;
        let resolution = Resolution::of(profiler, &names);
        let mut typed = resolution.columns.iter().filter(|column| names.contains(&column.counter.name));
        typed.try_for_each(|column| check_spelling(profiler, definitions, column))?;
        Ok(Self(resolution))
    }

    /// The counters that the hardware is to count.
    pub fn working(&self) -> Vec<Counter> {
        self.0.working()
    }

    /// Gives `reason` to each counter that has none yet.
    pub fn refuse_all(&mut self, reason: &Error) {
        for column in &mut self.0.columns {
            column.refusal.get_or_insert_with(|| reason.clone());
        }
    }

    /// Each counter, and then each metric as if it were one.
    pub fn entries(&self, profiler: &Profiler) -> Vec<Counter> {
        let metrics = self.0.describe(profiler).counters.into_iter().skip(self.0.columns.len());
        let metrics =
            metrics.zip(&self.0.derived).map(|(Heading { name, unit, scope, rollup, .. }, metric)| Counter {
                name,
                id: None,
                unit,
                description: metric.description.clone(),
                scope,
                rollup,
            });
        self.0.columns.iter().map(|column| column.counter.clone()).chain(metrics).collect()
    }

    /// Why the entry at `index` cannot be counted. A metric has the reason of one of its inputs.
    pub fn refusal(&self, index: usize) -> Option<&Error> {
        let columns = &self.0.columns;
        let Some(metric) = index.checked_sub(columns.len()) else { return columns[index].refusal.as_ref() };
        let inputs = self.0.derived.get(metric)?.formula.inputs();
        columns
            .iter()
            .filter(|column| inputs.contains(&column.counter.name))
            .find_map(|column| column.refusal.as_ref())
    }

    /// Turns the result of the working counters into one that has a reading for every entry.
    pub fn complete(&self, result: Result<Measurement>) -> Measurement {
        let columns = &self.0.columns;
        let missing = |reason: &Error| match reason.kind() {
            ErrorKind::Unavailable => Reading::unavailable(reason.clone()),
            _ => Reading::lost(reason.clone()),
        };
        let is_working = |place: &usize| columns[*place].refusal.is_none();
        let places = Vec::from_iter((0..columns.len()).filter(is_working));
        let unread =
            result.as_ref().err().map_or_else(|| Reading::lost(Error::lost("it was not read")), missing);
        let reading =
            |column: &Column| column.refusal.clone().map_or_else(|| unread.clone(), Reading::unavailable);
        let mut readings = Vec::from_iter(columns.iter().map(reading));
        let Ok(mut measurement) = result else {
            let mut readings = self.0.with_derived(readings, None);
            // `time` has no counter to take the reason from.
            for (metric, reading) in self.0.derived.iter().zip(&mut readings[columns.len()..]) {
                if metric.is_time() {
                    *reading = unread.clone();
                }
            }
            return Measurement { span: None, ..Measurement::new(Span::between(0, 0), readings) };
        };
        places.iter().zip(measurement.readings).for_each(|(&place, reading)| readings[place] = reading);
        measurement.parts.iter_mut().for_each(|part| part.counter = places[part.counter]);
        Measurement { readings: self.0.with_derived(readings, measurement.span), ..measurement }
    }
}

/// Fails if `column` is refused because its name is wrong. As for the command, a metric or a CPU's counter is no
/// mistake on a device that lacks it.
fn check_spelling(profiler: &Profiler, definitions: &Definitions, column: &Column) -> Result<()> {
    let (name, Some(refusal)) = (&column.counter.name, &column.refusal) else { return Ok(()) };
    let is_mistake = |error: &Error| matches!(error.kind(), ErrorKind::Unknown | ErrorKind::Invalid);
    let host = device::host();
    if definitions.names().any(|defined| names::same(defined, name))
        || !host.backend().find_all(name).is_err_and(|error| is_mistake(&error))
    {
        return Ok(());
    }
    let own = profiler.backend().catalog();
    // A device that cannot list its counters refuses every name alike.
    if refusal.kind() == ErrorKind::Unknown || own.is_err() {
        let counters = [own.unwrap_or_default(), host.backend().catalog().unwrap_or_default()].concat();
        let known = || counters.iter().map(|counter| counter.name.as_str()).chain(definitions.names());
        if names::is_typo(name, known()) {
            return Err(names::unknown_counter(name, known()));
        }
    }
    if is_mistake(refusal) { Err(refusal.clone()) } else { Ok(()) }
}
