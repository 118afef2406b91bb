//! CPU counters, from Linux's perf_event.

mod activity;
mod breakpoint;
mod cores;
mod coverage;
mod event;
#[cfg(test)]
mod fixtures;
mod generic;
mod group;
mod layout;
mod likwid;
mod lookup;
mod modifiers;
mod numbered;
mod pmu;
mod refusal;
mod sampler;
mod set;
mod shortage;
mod sysfs;
mod tally;
mod terms;
mod tracepoint;
mod vendor;
pub mod waiters;
mod window;

pub use coverage::{Coverage, WorkerPool};
pub use refusal::explain_for_sampling;
pub use sampler::{Member, Sampler};
pub use tally::Count;

use super::{Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::Result;
use crate::model::metric::Derived;
use activity::Activity;
use event::Event;
use set::EventSet;
use std::sync::{Arc, LazyLock};
use window::PerfCollector;

/// The counters of some threads of this process.
pub struct Perf {
    coverage: Coverage,
    activity: Arc<Activity>,
}

impl Perf {
    /// It opens nothing until a counter is probed or opened.
    pub fn new(coverage: Coverage) -> Self {
        Self { coverage, activity: Arc::default() }
    }

    /// The same for a runtime's CPU device. Such devices share threads or cores, so a window on one is
    /// marked if work runs on any other meanwhile.
    pub fn of_runtime(coverage: Coverage) -> Self {
        static SHARED: LazyLock<Arc<Activity>> = LazyLock::new(Arc::default);
        Self { coverage, activity: Arc::clone(&SHARED) }
    }

    fn describe(&self, event: Event) -> Counter {
        event.into_counter(self.coverage.scope())
    }
}

impl Backend for Perf {
    fn catalog(&self) -> Result<Vec<Counter>> {
        Ok(lookup::all()?.into_iter().map(|event| self.describe(event)).collect())
    }

    fn find(&self, name: &str) -> Result<Counter> {
        lookup::by_name(name).map(|event| self.describe(event))
    }

    fn find_all(&self, name: &str) -> Result<Vec<Counter>> {
        Ok(lookup::each_by_name(name)?.into_iter().map(|event| self.describe(event)).collect())
    }

    fn metric(&self, name: &str) -> Option<Result<Derived>> {
        likwid::constant(name)
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        numbered::by_id(id).map(|event| self.describe(event))
    }

    fn block_name(&self, block: u64) -> String {
        numbered::block_name(block)
    }

    fn probe(&self, counter: &Counter) -> Result<()> {
        self.probe_all(std::slice::from_ref(counter)).remove(0)
    }

    fn probe_all(&self, counters: &[Counter]) -> Vec<Result<()>> {
        events_of(counters).map_or_else(
            |error| vec![Err(error); counters.len()],
            |events| set::probe(&events, &self.coverage),
        )
    }

    fn default_names(&self) -> Vec<String> {
        [
            "task-clock",
            "cycles",
            "instructions",
            "cache-misses",
            "branch-misses",
            "page-faults",
            "context-switches",
        ]
        .map(String::from)
        .into()
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        let Ok(events) = events_of(counters) else { return vec![(0..counters.len()).collect()] };
        // The members of a group stay in one pass.
        let units = group::units(&events);
        let places = |chosen: &[usize]| Vec::from_iter(chosen.iter().flat_map(|&unit| units[unit].clone()));
        let fits = |chosen: &[usize]| {
            set::need_no_multiplexing(&Vec::from_iter(
                places(chosen).into_iter().map(|place| events[place].clone()),
            ))
        };
        super::first_fit(units.len(), fits).iter().map(|pass| places(pass)).collect()
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        let set = EventSet::open(&events_of(counters)?, &self.coverage)?;
        Ok(Arc::new(PerfCollector::new(set, Arc::clone(&self.activity))))
    }
}

fn events_of(counters: &[Counter]) -> Result<Vec<Event>> {
    counters.iter().map(|counter| lookup::by_name(&counter.name)).collect()
}
