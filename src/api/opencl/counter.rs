//! What stands behind a counter handle: a description, and its place in its latest window.

use super::failure::Failure;
use crate::backend::{self, Delivery, Window};
use crate::device::{Profiler, Set};
use crate::frontend::opencl::amd_commands;
use crate::frontend::opencl::in_flight;
use crate::frontend::opencl::placement::Site;
use crate::model::counter::{Counter, CounterId, Measurement, Reading};
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Event, WaitList};
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex, OnceLock};

type Outcome = OnceLock<Result<Measurement>>;

#[derive(Clone)]
enum Phase {
    Open(Arc<dyn Window>),
    Ended(Arc<Outcome>),
}

#[derive(Clone)]
struct Membership {
    /// Keeps the hardware open for the next Begin, until the set's last counter is released.
    set: Arc<Set>,
    slot: usize,
    phase: Phase,
}

/// One counter of one device.
pub struct PerfCounter {
    pub profiler: Arc<Profiler>,
    pub counter: Counter,
    /// The block and event as the caller gave them.
    pub id: Option<CounterId>,
    pub register: u64,
    membership: Mutex<Option<Membership>>,
}

impl PerfCounter {
    /// Fails if `counter` cannot be counted.
    pub fn new(
        profiler: Arc<Profiler>,
        counter: Counter,
        id: Option<CounterId>,
        register: u64,
    ) -> Result<Self> {
        profiler.backend().probe(&counter).map_err(|error| error.about(&counter.name))?;
        if let passes @ 2.. = profiler.backend().passes_alone(&counter) {
            return Err(backend::needs_passes(passes).about(&counter.name));
        }
        Ok(Self { id: id.or(counter.id), profiler, counter, register, membership: Mutex::new(None) })
    }

    /// The result of the latest window. It never waits.
    pub fn reading(&self) -> Result<Reading> {
        if let Some(reading) = self.delivered()? {
            return Ok(reading);
        }
        // An End that has failed is found only by asking.
        in_flight::sweep();
        self.delivered()?.ok_or_else(|| {
            Error::lost("the counter's End has not run yet; wait for its event, or call clFinish")
        })
    }

    fn delivered(&self) -> Result<Option<Reading>> {
        match &*lock(&self.membership) {
            None => Err(Error::state("the counter has no value yet; enqueue Begin and End first")),
            Some(Membership { phase: Phase::Open(_), .. }) => {
                Err(Error::lost("the counter's window is still open; enqueue End and wait for it"))
            }
            Some(Membership { phase: Phase::Ended(outcome), slot, .. }) => {
                Ok(outcome.get().map(|outcome| match outcome {
                    Ok(measurement) => measurement.readings[*slot].clone(),
                    Err(reason) => Reading::lost(reason.clone()),
                }))
            }
        }
    }

    fn join(&self, membership: Membership) {
        // The old membership may hold the last reference to a set, which is freed after the lock.
        let _old = lock(&self.membership).replace(membership);
    }
}

/// A checked Begin or End.
pub struct Request<'a> {
    pub site: Site,
    /// At least one, all of the queue's device.
    pub counters: Vec<Arc<PerfCounter>>,
    pub wait: WaitList<'a>,
}

impl Request<'_> {
    /// Opens one window for all the counters. Any that was open already starts again.
    pub fn begin(&self) -> Result<Event, Failure> {
        let mut distinct: Vec<&Counter> = self.counters.iter().map(|counter| &counter.counter).collect();
        distinct.sort_unstable_by_key(|counter| &counter.name);
        distinct.dedup_by_key(|counter| &counter.name);
        let set = self.counters[0].profiler.set(&distinct);
        let (event, window) = amd_commands::submit(self.site, self.wait, |position| {
            set.begin(position).map_err(Failure::from)
        })?;
        for counter in &self.counters {
            let slot = distinct.partition_point(|earlier| earlier.name < counter.counter.name);
            counter.join(Membership { set: Arc::clone(&set), slot, phase: Phase::Open(Arc::clone(&window)) });
        }
        Ok(event)
    }

    /// Closes the counters' windows, with one read for each. Counters that are not named stay open.
    pub fn end(&self) -> Result<Event, Failure> {
        let mut windows: Vec<(Arc<dyn Window>, Arc<Outcome>)> = Vec::new();
        let mut ended = Vec::with_capacity(self.counters.len());
        for counter in &self.counters {
            let Some(Membership { set, slot, phase: Phase::Open(window) }) =
                lock(&counter.membership).clone()
            else {
                let name = &counter.counter.name;
                return Err(
                    Error::state(format!("{name} has no open window; enqueue Begin before End")).into()
                );
            };
            let index =
                windows.iter().position(|(known, _)| Arc::ptr_eq(known, &window)).unwrap_or_else(|| {
                    windows.push((window, Arc::default()));
                    windows.len() - 1
                });
            ended.push(Membership { set, slot, phase: Phase::Ended(Arc::clone(&windows[index].1)) });
        }
        let (event, ()) = amd_commands::submit(self.site, self.wait, |position| {
            for (window, outcome) in windows {
                window.end(position, Delivery::new(move |result| drop(outcome.set(result))));
            }
            Ok::<_, Failure>(())
        })?;
        self.counters.iter().zip(ended).for_each(|(counter, membership)| counter.join(membership));
        Ok(event)
    }
}
