//! Counters that do not fit the hardware at once, and so need the same work to be run several times.

use super::{Profiler, Set};
use crate::backend::{Collector, Purpose, Schedule};
use crate::model::counter::{Counter, Measurement, Part, Reading};
use crate::model::error::{Error, Result};
use std::sync::Arc;

/// The passes of some counters, inside one process. Measure the same work with each set, then [`Self::combine`].
#[derive(Clone)]
pub struct Passes {
    counter_count: usize,
    schedule: Arc<dyn Schedule>,
    sets: Vec<Arc<Set>>,
}

impl Passes {
    /// `counters` are distinct. No hardware is opened until a set is used.
    pub fn new(profiler: &Arc<Profiler>, counters: &[Counter]) -> Result<Self> {
        let schedule = profiler.backend().schedule(counters)?.unwrap_or_else(|| {
            let groups = profiler.backend().passes(counters);
            Arc::new(Split { profiler: Arc::clone(profiler), counters: counters.to_vec(), groups })
        });
        let sets = (0..schedule.passes()).map(|pass| profiler.set_of_pass(&schedule, pass)).collect();
        Ok(Self { counter_count: counters.len(), schedule, sets })
    }

    /// How many readings a result has.
    pub fn counter_count(&self) -> usize {
        self.counter_count
    }

    /// One for each pass. Only one of them can have a window open at a time.
    pub fn sets(&self) -> &[Arc<Set>] {
        &self.sets
    }

    /// A reading for each counter, from one window of each set in order.
    pub fn combine(&self, passes: &[Measurement]) -> Result<Measurement> {
        self.schedule.combine(passes)
    }
}

/// The schedule of a source whose every counter fits one pass.
struct Split {
    profiler: Arc<Profiler>,
    counters: Vec<Counter>,
    /// For each pass, the places of its counters.
    groups: Vec<Vec<usize>>,
}

impl Schedule for Split {
    fn passes(&self) -> usize {
        self.groups.len()
    }

    fn open(&self, pass: usize, purpose: Purpose) -> Result<Arc<dyn Collector>> {
        let counters = Vec::from_iter(self.groups[pass].iter().map(|&place| self.counters[place].clone()));
        self.profiler.backend().open_for(&counters, purpose)
    }

    fn combine(&self, passes: &[Measurement]) -> Result<Measurement> {
        let missing = || Error::lost("its pass was not run");
        let first = passes.first().ok_or_else(missing)?.clone();
        let (mut readings, mut parts) = (vec![Reading::lost(missing()); self.counters.len()], Vec::new());
        for (group, pass) in self.groups.iter().zip(passes) {
            group.iter().zip(&pass.readings).for_each(|(&place, reading)| readings[place] = reading.clone());
            parts.extend(pass.parts.iter().map(|part| Part { counter: group[part.counter], ..part.clone() }));
        }
        Ok(Measurement { readings, parts, ..first })
    }
}

/// How counters are divided among runs of a whole program.
pub struct Runs {
    /// The sets that each take one run.
    pub separate: Vec<Vec<Counter>>,
    /// The counters that need several passes even alone. They share further runs.
    pub joint: Vec<Counter>,
    /// Those runs.
    pub schedule: Option<Arc<dyn Schedule>>,
}

impl Runs {
    /// Asks `profiler`'s back end.
    pub fn of(profiler: &Profiler, counters: &[Counter]) -> Result<Self> {
        let backend = profiler.backend();
        let (joint, single): (Vec<_>, Vec<_>) =
            counters.iter().cloned().partition(|counter| backend.passes_alone(counter) > 1);
        let groups = if single.is_empty() { Vec::new() } else { backend.passes(&single) };
        let separate =
            groups.iter().map(|group| group.iter().map(|&place| single[place].clone()).collect()).collect();
        let schedule = if joint.is_empty() { None } else { backend.schedule(&joint)? };
        Ok(Self { separate, joint, schedule })
    }

    /// How many runs the joint counters take.
    pub fn joint_passes(&self) -> usize {
        self.schedule.as_ref().map_or(0, |schedule| schedule.passes())
    }

    /// How many there are in all.
    pub fn count(&self) -> usize {
        self.separate.len() + self.joint_passes()
    }
}
