//! Which back end serves a device, and the sets of counters that are open on it.

pub mod metric_files;
mod passes;
mod registry;
mod resolution;
mod selection;

pub use passes::{Passes, Runs};
pub use registry::{
    all_devices, amd_chip, cpu, for_hsa_agent, for_opencl_device, host, hsa_devices, name_workers,
    nvidia_chip, nvidia_devices, opencl_devices_on_hsa,
};
pub use resolution::{Column, EXPLAIN_SET, Resolution, check_metrics};
pub use selection::Selection;

use crate::backend::perf::Coverage;
use crate::backend::{Backend, Collector, Flush, OtherWork, Position, Purpose, Schedule, State, Window};
use crate::model::counter::Counter;
use crate::model::device_id::DeviceId;
use crate::model::error::Result;
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex, Weak};

/// How a device is measured, for the few decisions that depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Its launches are timed by the driver's stamps, so its queues need profiling.
    pub needs_timestamps: bool,
    /// It takes more counters than it has registers for, by counting them in turn.
    pub multiplexes: bool,
    /// Its counters can be read in the order of any device's queue.
    pub any_queue: bool,
}

/// One device's counters.
pub struct Profiler {
    id: DeviceId,
    name: String,
    backend: Box<dyn Backend>,
    threads: Option<Coverage>,
    sets: Mutex<Vec<Weak<Set>>>,
    /// Held while a set is opened, so that two do not take the hardware at once.
    opening: Mutex<()>,
}

impl Profiler {
    /// A device called `name` that `backend` serves.
    fn new(id: DeviceId, name: String, backend: Box<dyn Backend>, threads: Option<Coverage>) -> Arc<Self> {
        Arc::new(Self { id, name, backend, threads, sets: Mutex::default(), opening: Mutex::default() })
    }

    /// The device's identity.
    pub fn id(&self) -> &DeviceId {
        &self.id
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host threads that run its kernels, if it is a CPU.
    pub fn threads(&self) -> Option<&Coverage> {
        self.threads.as_ref()
    }

    /// How it is measured.
    pub fn capabilities(&self) -> Capabilities {
        Capabilities {
            needs_timestamps: self.threads.is_none(),
            multiplexes: self.threads.is_some(),
            any_queue: matches!(self.threads, Some(Coverage::Named(..) | Coverage::Process)),
        }
    }

    /// Its catalogue.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The set of exactly these distinct counters. Everyone who asks for it shares one.
    pub fn set(self: &Arc<Self>, counters: &[&Counter]) -> Arc<Set> {
        let mut sets = lock(&self.sets);
        let names = || counters.iter().map(|counter| &counter.name);
        let matches = |set: &Arc<Set>| match &set.source {
            Source::Counters(held) => held.iter().map(|counter| &counter.name).eq(names()),
            Source::Pass(..) => false,
        };
        sets.iter().filter_map(Weak::upgrade).find(matches).unwrap_or_else(|| {
            self.add_set(&mut sets, Source::Counters(counters.iter().copied().cloned().collect()))
        })
    }

    /// The set that counts one pass of a schedule of this device.
    fn set_of_pass(self: &Arc<Self>, schedule: &Arc<dyn Schedule>, pass: usize) -> Arc<Set> {
        self.add_set(&mut lock(&self.sets), Source::Pass(Arc::clone(schedule), pass))
    }

    fn add_set(self: &Arc<Self>, sets: &mut Vec<Weak<Set>>, source: Source) -> Arc<Set> {
        sets.retain(|set| set.strong_count() > 0);
        let set = Arc::new(Set { profiler: Arc::clone(self), source, collector: Mutex::default() });
        sets.push(Arc::downgrade(&set));
        set
    }

    /// Takes the hardware from the sets that hold it. Their open windows keep it until they end.
    fn release_hardware(&self) {
        let sets: Vec<Arc<Set>> = lock(&self.sets).iter().filter_map(Weak::upgrade).collect();
        for set in sets {
            let released = lock(&set.collector).take_if(|collector| collector.state() == State::Exclusive);
            drop(released);
        }
    }
}

enum Source {
    Counters(Vec<Counter>),
    Pass(Arc<dyn Schedule>, usize),
}

/// Counters that are read together. The hardware is opened on first use and freed with the set.
pub struct Set {
    profiler: Arc<Profiler>,
    source: Source,
    collector: Mutex<Option<Arc<dyn Collector>>>,
}

impl Set {
    /// Opens a window at `position`.
    pub fn begin(&self, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        self.collector(Purpose::Windows)?.begin(position)
    }

    /// Keeps `work` out of this set's windows, or has them marked.
    pub fn exclude(&self, work: OtherWork<'_>) {
        if let Some(collector) = self.if_open() {
            collector.exclude(work);
        }
    }

    /// Delivers the results that are ready.
    pub fn flush(&self, wait: Flush) {
        self.if_open().inspect(|collector| collector.flush(wait));
    }

    fn if_open(&self) -> Option<Arc<dyn Collector>> {
        lock(&self.collector).clone()
    }

    /// Opens the hardware now, to learn whether it can be. A set that is open already serves any purpose.
    pub fn open(&self, purpose: Purpose) -> Result<()> {
        self.collector(purpose).map(drop)
    }

    /// The same. If another set has the hardware, the change goes on in the background.
    pub fn get_ready(&self, purpose: Purpose) -> Result<()> {
        self.collector(purpose).map(|collector| collector.get_ready())
    }

    fn collector(&self, purpose: Purpose) -> Result<Arc<dyn Collector>> {
        let usable = || self.if_open().filter(|collector| collector.state() != State::Broken);
        if let Some(collector) = usable() {
            return Ok(collector);
        }
        let _opening = lock(&self.profiler.opening);
        if let Some(collector) = usable() {
            return Ok(collector);
        }
        let broken = lock(&self.collector).take();
        drop(broken);
        self.profiler.release_hardware();
        let collector = match &self.source {
            Source::Counters(counters) => self.profiler.backend.open_for(counters, purpose)?,
            Source::Pass(schedule, pass) => schedule.open(*pass, purpose)?,
        };
        log::debug!("opened a set of counters on {}", self.profiler.name);
        Ok(Arc::clone(lock(&self.collector).insert(collector)))
    }
}
