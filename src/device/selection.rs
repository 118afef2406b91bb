//! A list of names, resolved on one device: what can be counted is, and the rest says why not.

use super::resolution::{Column, Resolution};
use super::{Passes, Profiler, Set};
use crate::backend::{self, Purpose};
use crate::model::counter::{Measurement, Reading};
use crate::model::error::{Error, ErrorKind, Result};
use std::sync::Arc;

/// The requested counters of one device, and the set that holds those which work.
pub struct Selection {
    resolution: Resolution,
    set: Arc<Set>,
    passes: Option<Passes>,
}

impl Selection {
    /// Resolves `names` and opens the hardware. With no names, it takes what works of the default set.
    ///
    /// With `pass`, it counts that pass of the counters which need several, and no others.
    pub fn open(profiler: &Arc<Profiler>, names: &[String], purpose: Purpose, pass: Option<usize>) -> Self {
        Self::of(profiler, Resolution::of(profiler, names), purpose, pass)
    }

    /// The same for launches that can be repeated. If the counters need several passes, the set only times.
    pub fn open_in_passes(profiler: &Arc<Profiler>, names: &[String]) -> Self {
        let mut resolution = Resolution::of(profiler, names);
        let counters = resolution.working();
        let may_need_passes = !profiler.capabilities().multiplexes && !counters.is_empty();
        let passes = may_need_passes.then(|| Passes::new(profiler, &counters).ok()).flatten();
        let Some(passes) = passes.filter(|passes| passes.sets().len() > 1) else {
            return Self::of(profiler, resolution, Purpose::Launches, None);
        };
        let opened =
            passes.sets()[0].open(Purpose::Launches).inspect_err(|error| refuse_all(&mut resolution, error));
        Self { resolution, set: profiler.set(&[]), passes: opened.is_ok().then_some(passes) }
    }

    fn of(
        profiler: &Arc<Profiler>,
        mut resolution: Resolution,
        purpose: Purpose,
        pass: Option<usize>,
    ) -> Self {
        for column in resolution.columns.iter_mut().filter(|column| column.refusal.is_none()) {
            column.refusal = match (profiler.backend().passes_alone(&column.counter), pass) {
                (1, None) | (2.., Some(_)) => profiler.backend().probe_for(&column.counter, purpose).err(),
                (passes, None) => Some(backend::needs_passes(passes)),
                (_, Some(_)) => Some(not_in_this_pass()),
            };
        }
        let counters = resolution.working();
        let set = match pass.filter(|_| !counters.is_empty()) {
            None => Ok(profiler.set(&Vec::from_iter(&counters))),
            Some(pass) => profiler.backend().schedule(&counters).and_then(|schedule| {
                let schedule =
                    schedule.filter(|schedule| pass < schedule.passes()).ok_or_else(not_in_this_pass)?;
                Ok(profiler.set_of_pass(&schedule, pass))
            }),
        };
        let set = set.and_then(|set| set.open(purpose).map(|()| set)).unwrap_or_else(|error| {
            refuse_all(&mut resolution, &error);
            profiler.set(&[])
        });
        Self { resolution, set, passes: None }
    }

    /// The passes that count the counters, if the set does not.
    pub fn passes(&self) -> Option<&Passes> {
        self.passes.as_ref()
    }

    /// The requested counters and metrics.
    pub fn resolution(&self) -> &Resolution {
        &self.resolution
    }

    /// Whether its set has any counter. If it has none, a window gives only its time.
    pub fn has_counters(&self) -> bool {
        self.passes.is_none() && self.resolution.columns.iter().any(|column| column.refusal.is_none())
    }

    /// The set of the counters that work.
    pub fn set(&self) -> &Set {
        &self.set
    }

    /// One reading for each counter and then each metric, from one window of the set.
    pub fn readings(&self, result: Result<Measurement>) -> Vec<Reading> {
        let span = result.as_ref().ok().and_then(|measurement| measurement.span);
        let result = match result {
            Ok(whole) if whole.readings.len() == self.resolution.columns.len() => {
                return self.resolution.with_derived(whole.readings, span);
            }
            // With no counter to carry the reason, the time does.
            Err(reason) if self.resolution.columns.is_empty() => {
                let is_lost = reason.kind() != ErrorKind::Unavailable;
                let reading = if is_lost { Reading::lost(reason) } else { Reading::unavailable(reason) };
                return vec![reading; self.resolution.derived.len()];
            }
            result => result,
        };
        let mut measured = result.map(|measurement| measurement.readings.into_iter());
        let reading = |column: &Column| match (&column.refusal, &mut measured) {
            (Some(refusal), _) => Reading::unavailable(refusal.clone()),
            (None, Ok(readings)) => {
                readings.next().unwrap_or_else(|| Reading::lost(Error::lost("it was not read")))
            }
            (None, Err(error)) => Reading::lost(error.clone()),
        };
        self.resolution.with_derived(self.resolution.columns.iter().map(reading).collect(), span)
    }
}

fn refuse_all(resolution: &mut Resolution, reason: &Error) {
    for column in &mut resolution.columns {
        column.refusal.get_or_insert_with(|| reason.clone());
    }
}

fn not_in_this_pass() -> Error {
    Error::unavailable("this run of a replay does not count it; outside --replay, unset CLPMU_PASS")
}
