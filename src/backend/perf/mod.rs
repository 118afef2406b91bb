//! CPU counters, from Linux's perf_event.

mod activity;
mod cores;
mod coverage;
mod event;
#[cfg(test)]
mod fixtures;
mod generic;
mod layout;
mod lookup;
mod modifiers;
mod pmu;
mod refusal;
mod sampler;
mod set;
mod shortage;
mod sysfs;
mod tally;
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

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        lookup::by_id(id).map(|event| self.describe(event))
    }

    fn block_name(&self, block: u64) -> String {
        lookup::block_name(block)
    }

    fn probe(&self, counter: &Counter) -> Result<()> {
        set::probe(&lookup::by_name(&counter.name)?, &self.coverage)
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
        super::first_fit(counters.len(), |members| {
            let events = members.iter().filter_map(|&index| lookup::by_name(&counters[index].name).ok());
            set::need_no_multiplexing(&Vec::from_iter(events))
        })
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        let events =
            counters.iter().map(|counter| lookup::by_name(&counter.name)).collect::<Result<Vec<_>>>()?;
        let set = EventSet::open(&events, &self.coverage)?;
        Ok(Arc::new(PerfCollector::new(set, Arc::clone(&self.activity))))
    }
}
