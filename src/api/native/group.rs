//! What stands behind a group handle: a set of counters, and its latest window.

use super::abi::clpmu_group;
use super::boundary::{Texts, bad_handle};
use super::queue::QueueSource;
use crate::api::handles::Handles;
use crate::backend::{Delivery, Flush, Window};
use crate::device::{Profiler, Set};
use crate::model::counter::{Counter, Measurement, Part, Reading, Value};
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Every group that C holds.
pub static GROUPS: Handles<Group> = Handles::new();

#[derive(Default)]
struct Outcome {
    result: Mutex<Option<Result<Arc<Measurement>>>>,
    arrived: Condvar,
    failure_check: Option<fn()>,
}

#[derive(Clone)]
enum Phase {
    Idle,
    Open(Arc<dyn Window>),
    Ended(Arc<Outcome>),
}

/// Counters that are read together.
pub struct Group {
    pub profiler: Arc<Profiler>,
    pub texts: Texts,
    /// As they were asked for, each with its place in the set. A repeated counter is counted once.
    members: Vec<(Counter, usize)>,
    set: Arc<Set>,
    phase: Mutex<Phase>,
}

impl Group {
    /// Opens the hardware. It fails unless every counter can be counted.
    pub fn new(profiler: &Arc<Profiler>, counters: &[Counter]) -> Result<Self> {
        if counters.is_empty() {
            return Err(Error::invalid("a group has no counters; name at least one"));
        }
        let mut distinct: Vec<&Counter> = Vec::new();
        let mut members = Vec::new();
        for counter in counters {
            let known = distinct.iter().position(|known| known.name == counter.name);
            if known.is_none() {
                profiler.backend().probe(counter).map_err(|error| error.about(&counter.name))?;
                distinct.push(counter);
            }
            members.push((counter.clone(), known.unwrap_or(distinct.len() - 1)));
        }
        let set = profiler.set(&distinct);
        set.open()?;
        Ok(Self {
            profiler: Arc::clone(profiler),
            texts: Texts::default(),
            members,
            set,
            phase: Mutex::new(Phase::Idle),
        })
    }

    /// The group behind `handle`.
    pub fn of(handle: *const clpmu_group) -> Result<Arc<Self>> {
        GROUPS.get(handle).map(|(group, _)| group).ok_or_else(|| bad_handle("group"))
    }

    /// Opens a window at the end of `queue`.
    pub fn begin(&self, queue: &dyn QueueSource) -> Result<()> {
        let mut phase = lock(&self.phase);
        if matches!(*phase, Phase::Open(_)) {
            return Err(Error::state("the group's window is open already; end it first"));
        }
        let mut window = None;
        queue.submit(&self.profiler, &mut |place| self.set.begin(place).map(|begun| window = Some(begun)))?;
        *phase = window.map_or(Phase::Idle, Phase::Open);
        Ok(())
    }

    /// Closes the window at the end of `queue`.
    pub fn end(&self, queue: &dyn QueueSource) -> Result<()> {
        let mut phase = lock(&self.phase);
        let Phase::Open(window) = phase.clone() else {
            return Err(Error::state("the group has no open window; begin one first"));
        };
        let outcome = Arc::new(Outcome { failure_check: queue.failure_check(), ..Outcome::default() });
        queue.submit(&self.profiler, &mut |place| {
            let outcome = Arc::clone(&outcome);
            let receiver = move |result: Result<Measurement>| {
                *lock(&outcome.result) = Some(result.map(Arc::new));
                outcome.arrived.notify_all();
            };
            Arc::clone(&window).end(place, Delivery::new(receiver));
            Ok(())
        })?;
        *phase = Phase::Ended(outcome);
        Ok(())
    }

    /// Whether the window's result has arrived, after waiting up to `patience` for it.
    pub fn wait(&self, patience: Duration) -> Result<bool> {
        // A failed command is found only by asking, so the wait is cut into pieces.
        const PIECE: Duration = Duration::from_millis(1);
        let (outcome, started) = (self.outcome()?, Instant::now());
        loop {
            if lock(&outcome.result).is_none() {
                self.set.flush(Flush::Arrived);
                outcome.failure_check.inspect(|check| check());
            }
            let result = lock(&outcome.result);
            let left = patience.saturating_sub(started.elapsed());
            if result.is_some() || left.is_zero() {
                return Ok(result.is_some());
            }
            drop(
                outcome.arrived.wait_timeout(result, left.min(PIECE)).unwrap_or_else(PoisonError::into_inner),
            );
        }
    }

    /// The counter at `index` and its reading, once the result has arrived.
    pub fn reading(&self, index: usize) -> Result<Option<(&Counter, Reading)>> {
        let (counter, slot) = self.members.get(index).ok_or_else(|| {
            Error::invalid(format!(
                "the group has {} counters, so there is none at index {index}",
                self.members.len()
            ))
        })?;
        let reading = |result: Result<Arc<Measurement>>| {
            result.map_or_else(Reading::lost, |whole| whole.readings[*slot].clone())
        };
        Ok(self.result()?.map(|result| (counter, reading(result))))
    }

    /// What each copy of the hardware counted, once the result has arrived. `counter` is the index in
    /// the group. A source that has no copies gives one part for each count.
    pub fn parts(&self) -> Result<Option<Vec<Part>>> {
        let Some(measurement) = self.result()?.transpose().map_err(|reason| Error::lost(reason.message()))?
        else {
            return Ok(None);
        };
        let mut parts = Vec::new();
        for (index, (counter, slot)) in self.members.iter().enumerate() {
            let value = measurement.readings[*slot]
                .value()
                .map_err(|reason| Error::lost(reason.message()).about(&counter.name))?;
            let own = measurement.parts.iter().filter(|part| part.counter == *slot);
            parts.extend(own.map(|part| Part { counter: index, ..part.clone() }));
            if let (true, Value::Count(value)) = (measurement.parts.is_empty(), value) {
                parts.push(Part {
                    counter: index,
                    block_name: counter
                        .id
                        .map_or(String::new(), |id| self.profiler.backend().block_name(id.block))
                        .into(),
                    block_index: 0,
                    counter_id: counter.id.map_or(u64::MAX, |id| id.event),
                    sample_id: 0,
                    value,
                });
            }
        }
        Ok(Some(parts))
    }

    fn result(&self) -> Result<Option<Result<Arc<Measurement>>>> {
        let outcome = self.outcome()?;
        if lock(&outcome.result).is_none() {
            self.wait(Duration::ZERO)?;
        }
        Ok(lock(&outcome.result).clone())
    }

    fn outcome(&self) -> Result<Arc<Outcome>> {
        match &*lock(&self.phase) {
            Phase::Ended(outcome) => Ok(Arc::clone(outcome)),
            _ => Err(Error::state("the group has no window that has ended; call begin and end first")),
        }
    }
}
