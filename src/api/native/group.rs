//! What stands behind a group handle: a set of counters, and its latest window.

use super::abi::clpmu_group;
use super::boundary::{Texts, bad_handle};
use super::listing::Listing;
use super::queue::QueueSource;
use crate::api::handles::Handles;
use crate::backend::{Delivery, Flush, Position, Purpose, Window};
use crate::device::{Passes, Profiler, Set};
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

/// The results of one round of passes, as they arrive.
struct Round {
    passes: Arc<Passes>,
    results: Mutex<Vec<Option<Result<Measurement>>>>,
}

impl Round {
    /// Takes one pass's result. With the last, it gives that of the round.
    fn add(&self, pass: usize, result: Result<Measurement>) -> Option<Result<Measurement>> {
        let mut results = lock(&self.results);
        *results.get_mut(pass)? = Some(result);
        let all = results.iter().all(Option::is_some).then(|| std::mem::take(&mut *results))?;
        drop(results);
        Some(all.into_iter().flatten().collect::<Result<Vec<_>>>().and_then(|all| self.passes.combine(&all)))
    }
}

#[derive(Clone, Default)]
enum Phase {
    #[default]
    Idle,
    Open(Arc<dyn Window>),
    Ended(Arc<Outcome>),
}

#[derive(Default)]
struct Progress {
    phase: Phase,
    /// The pass that is open, or else comes next.
    pass: usize,
    /// Where the results go, once the first of several passes has ended.
    round: Option<(Arc<Round>, Arc<Outcome>)>,
}

/// Counters that are read together.
pub struct Group {
    pub profiler: Arc<Profiler>,
    pub texts: Texts,
    /// As they were asked for, each with its place in the set. A repeated counter is counted once.
    members: Vec<(Counter, usize)>,
    /// One for each pass; or none, if nothing of a list can be counted.
    sets: Vec<Arc<Set>>,
    /// Set if there are several.
    passes: Option<Arc<Passes>>,
    /// Set if the members are a list's entries, and so are not all in the sets.
    listing: Option<Arc<Listing>>,
    progress: Mutex<Progress>,
}

/// The window of a group that has no set. A GPU has no clock for it either.
struct Uncounted;

impl Window for Uncounted {
    fn end(self: Arc<Self>, _: &mut dyn Position, delivery: Delivery) {
        delivery.deliver(Err(Error::unavailable(
            "a GPU times a window only while it counts; add a counter that works here",
        )));
    }
}

impl Group {
    /// Opens the hardware. It fails unless every counter can be counted, in one pass.
    pub fn new(profiler: &Arc<Profiler>, counters: &[Counter]) -> Result<Self> {
        Self::open(profiler, counters, false)
    }

    /// The same, with as many passes as the counters need.
    pub fn in_passes(profiler: &Arc<Profiler>, counters: &[Counter]) -> Result<Self> {
        Self::open(profiler, counters, true)
    }

    /// Opens the hardware for what can be counted of a list, in as many passes as that needs.
    pub fn from_list(profiler: &Arc<Profiler>, list: &str) -> Result<Self> {
        let mut listing = Listing::of(profiler, list)?;
        let is_cpu = profiler.capabilities().multiplexes;
        let working = listing.working();
        let opened = (!working.is_empty()).then(|| Self::open(profiler, &working, !is_cpu));
        let (sets, passes) = match opened.transpose().inspect_err(|error| listing.refuse_all(error)) {
            Ok(Some(group)) => (group.sets, group.passes),
            _ => (Vec::from_iter(is_cpu.then(|| profiler.set(&[]))), None),
        };
        let members = listing.entries(profiler).into_iter().zip(0..).collect();
        let (listing, (texts, progress)) = (Some(Arc::new(listing)), Default::default());
        Ok(Self { profiler: Arc::clone(profiler), texts, members, sets, passes, listing, progress })
    }

    fn open(profiler: &Arc<Profiler>, counters: &[Counter], may_take_passes: bool) -> Result<Self> {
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
        let passes = may_take_passes
            .then(|| Passes::new(profiler, &Vec::from_iter(distinct.iter().copied().cloned())));
        let passes = passes.transpose()?.filter(|passes| passes.sets().len() > 1).map(Arc::new);
        let sets =
            passes.as_ref().map_or_else(|| vec![profiler.set(&distinct)], |passes| passes.sets().to_vec());
        sets[0].open(Purpose::Windows)?;
        let (texts, progress) = Default::default();
        Ok(Self { profiler: Arc::clone(profiler), texts, members, sets, passes, listing: None, progress })
    }

    /// How many windows make one result.
    pub fn passes(&self) -> usize {
        self.sets.len().max(1)
    }

    /// How many members it has.
    pub fn count(&self) -> usize {
        self.members.len()
    }

    /// The member at `index`, and why it cannot be counted.
    pub fn describe(&self, index: usize) -> Result<(&Counter, Option<&Error>)> {
        Ok((&self.member(index)?.0, self.listing.as_ref().and_then(|listing| listing.refusal(index))))
    }

    /// The group behind `handle`.
    pub fn of(handle: *const clpmu_group) -> Result<Arc<Self>> {
        GROUPS.get(handle).map(|(group, _)| group).ok_or_else(|| bad_handle("group"))
    }

    /// Opens a window at the end of `queue`.
    pub fn begin(&self, queue: &dyn QueueSource) -> Result<()> {
        let mut progress = lock(&self.progress);
        if matches!(progress.phase, Phase::Open(_)) {
            return Err(Error::state("the group's window is open already; end it first"));
        }
        let Some(set) = self.sets.get(progress.pass) else {
            progress.phase = Phase::Open(Arc::new(Uncounted));
            return Ok(());
        };
        let mut window = None;
        queue.submit(&self.profiler, &mut |place| set.begin(place).map(|begun| window = Some(begun)))?;
        progress.phase = window.map_or(Phase::Idle, Phase::Open);
        Ok(())
    }

    /// Closes the window at the end of `queue`.
    pub fn end(&self, queue: &dyn QueueSource) -> Result<()> {
        let mut progress = lock(&self.progress);
        let Phase::Open(window) = progress.phase.clone() else {
            return Err(Error::state("the group has no open window; begin one first"));
        };
        let (round, outcome) = match progress.round.clone() {
            Some((round, outcome)) => (Some(round), outcome),
            None => {
                let round =
                    |passes| Arc::new(Round { passes, results: Mutex::new(vec![None; self.sets.len()]) });
                let outcome = Outcome { failure_check: queue.failure_check(), ..Outcome::default() };
                (self.passes.clone().map(round), Arc::new(outcome))
            }
        };
        let pass = progress.pass;
        queue.submit(&self.profiler, &mut |place| {
            let (round, outcome, listing) = (round.clone(), Arc::clone(&outcome), self.listing.clone());
            let receiver = move |result: Result<Measurement>| {
                let whole = match round {
                    Some(round) => round.add(pass, result),
                    None => Some(result),
                };
                if let Some(result) = whole {
                    let result = match listing {
                        Some(listing) => Ok(listing.complete(result)),
                        None => result,
                    };
                    *lock(&outcome.result) = Some(result.map(Arc::new));
                    outcome.arrived.notify_all();
                }
            };
            Arc::clone(&window).end(place, Delivery::new(receiver));
            Ok(())
        })?;
        *progress = match round.filter(|_| pass + 1 < self.sets.len()) {
            Some(round) => Progress { phase: Phase::Idle, pass: pass + 1, round: Some((round, outcome)) },
            None => Progress { phase: Phase::Ended(outcome), ..Progress::default() },
        };
        Ok(())
    }

    /// Whether the window's result has arrived, after waiting up to `patience` for it.
    pub fn wait(&self, patience: Duration) -> Result<bool> {
        // A failed command is found only by asking, so the wait is cut into pieces.
        const PIECE: Duration = Duration::from_millis(1);
        let (outcome, started) = (self.outcome()?, Instant::now());
        loop {
            if lock(&outcome.result).is_none() {
                self.sets.iter().for_each(|set| set.flush(Flush::Arrived));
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
        let (counter, slot) = self.member(index)?;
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

    fn member(&self, index: usize) -> Result<&(Counter, usize)> {
        self.members.get(index).ok_or_else(|| {
            Error::invalid(format!(
                "the group has {} counters, so there is none at index {index}",
                self.members.len()
            ))
        })
    }

    fn result(&self) -> Result<Option<Result<Arc<Measurement>>>> {
        let outcome = self.outcome()?;
        if lock(&outcome.result).is_none() {
            self.wait(Duration::ZERO)?;
        }
        Ok(lock(&outcome.result).clone())
    }

    fn outcome(&self) -> Result<Arc<Outcome>> {
        match &*lock(&self.progress) {
            Progress { phase: Phase::Ended(outcome), .. } => Ok(Arc::clone(outcome)),
            Progress { pass: pass @ 1.., .. } => Err(Error::state(format!(
                "only {pass} of the group's {} passes have ended; run the work in the others first",
                self.sets.len()
            ))),
            _ => Err(Error::state("the group has no window that has ended; call begin and end first")),
        }
    }
}
