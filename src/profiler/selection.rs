//! A list of names, resolved on one device: what can be counted is, and the rest says why not.

use super::{Profiler, Set};
use crate::counter::{Counter, Measurement, Reading, Rollup, Scope};
use crate::error::{Error, Result};
use std::sync::Arc;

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

/// The requested counters of one device, and the set that holds those which work.
pub struct Selection {
    columns: Vec<Column>,
    set: Arc<Set>,
}

impl Selection {
    /// Resolves `names` and opens the hardware. With no names, it takes what works of the default set.
    pub fn open(profiler: &Arc<Profiler>, names: &[String]) -> Self {
        let mut columns = Self::resolve(profiler, names);
        let working: Vec<&Counter> =
            columns.iter().filter(|column| column.refusal.is_none()).map(|column| &column.counter).collect();
        let mut set = profiler.set(&working);
        if let Err(error) = set.open() {
            for column in &mut columns {
                column.refusal.get_or_insert_with(|| error.clone());
            }
            set = profiler.set(&[]);
        }
        Self { columns, set }
    }

    /// Looks up and probes each name, without opening the set.
    pub fn resolve(profiler: &Profiler, names: &[String]) -> Vec<Column> {
        if names.is_empty() {
            return default_columns(profiler);
        }
        let mut columns: Vec<Column> = Vec::new();
        for name in names {
            let column = match profiler.backend().find(name) {
                Ok(counter) => Column { refusal: profiler.backend().probe(&counter).err(), counter },
                Err(reason) => Column::unresolved(name, reason),
            };
            // An alias of a counter that is already there.
            if columns.iter().all(|earlier| earlier.counter.name != column.counter.name) {
                columns.push(column);
            }
        }
        columns
    }

    /// The requested counters, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The set of those that work.
    pub fn set(&self) -> &Set {
        &self.set
    }

    /// One reading for each column, from one window of the set.
    pub fn readings(&self, result: Result<Measurement>) -> Vec<Reading> {
        let mut measured = result.map(|measurement| measurement.readings.into_iter());
        let reading = |column: &Column| match (&column.refusal, &mut measured) {
            (Some(refusal), _) => Reading::unavailable(refusal.clone()),
            (None, Ok(readings)) => {
                readings.next().unwrap_or_else(|| Reading::lost(Error::lost("it was not read")))
            }
            (None, Err(error)) => Reading::lost(error.clone()),
        };
        self.columns.iter().map(reading).collect()
    }
}

fn default_columns(profiler: &Profiler) -> Vec<Column> {
    let names = profiler.backend().default_names();
    if names.is_empty() {
        let reason =
            profiler.backend().catalog().err().unwrap_or_else(|| Error::unavailable("name some counters"));
        return vec![Column::unresolved(Column::EVERY_COUNTER, reason)];
    }
    let mut columns = Selection::resolve(profiler, &names);
    // If nothing works, the reasons are the useful part.
    if columns.iter().any(|column| column.refusal.is_none()) {
        columns.retain(|column| column.refusal.is_none());
    }
    columns
}
