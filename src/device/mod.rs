//! Which back end serves a device, and the sets of counters that are open on it.

pub mod metric_files;
mod registry;
mod resolution;
mod selection;

pub use registry::{
    all_devices, cpu, for_hsa_agent, for_opencl_device, host, hsa_devices, name_workers, nvidia_chip,
};
pub use resolution::{Column, Resolution};
pub use selection::Selection;

use crate::backend::{Backend, Collector, Queue, Window};
use crate::model::counter::Counter;
use crate::model::device_id::DeviceId;
use crate::model::error::Result;
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex, Weak};

/// One device's counters.
pub struct Profiler {
    id: DeviceId,
    name: String,
    backend: Box<dyn Backend>,
    sets: Mutex<Vec<Weak<Set>>>,
    /// Held while a set is opened, so that two do not take the hardware at once.
    opening: Mutex<()>,
}

impl Profiler {
    /// A device called `name` that `backend` serves.
    fn new(id: DeviceId, name: String, backend: Box<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { id, name, backend, sets: Mutex::default(), opening: Mutex::default() })
    }

    /// The device's identity.
    pub fn id(&self) -> &DeviceId {
        &self.id
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its catalogue.
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// The set of exactly these distinct counters. Everyone who asks for it shares one.
    pub fn set(self: &Arc<Self>, counters: &[&Counter]) -> Arc<Set> {
        let mut sets = lock(&self.sets);
        sets.retain(|set| set.strong_count() > 0);
        let matches =
            |set: &Arc<Set>| set.counters.iter().map(|held| &held.name).eq(counters.iter().map(|c| &c.name));
        sets.iter().filter_map(Weak::upgrade).find(matches).unwrap_or_else(|| {
            let counters = counters.iter().copied().cloned().collect();
            let set = Arc::new(Set { profiler: Arc::clone(self), counters, collector: Mutex::default() });
            sets.push(Arc::downgrade(&set));
            set
        })
    }

    /// Takes the hardware from the sets that hold it. Their open windows keep it until they end.
    fn release_hardware(&self) {
        let sets: Vec<Arc<Set>> = lock(&self.sets).iter().filter_map(Weak::upgrade).collect();
        for set in sets {
            let released = lock(&set.collector).take_if(|collector| collector.is_exclusive());
            drop(released);
        }
    }
}

/// Counters that are read together. The hardware is opened on first use and freed with the set.
pub struct Set {
    profiler: Arc<Profiler>,
    counters: Vec<Counter>,
    collector: Mutex<Option<Arc<dyn Collector>>>,
}

impl Set {
    /// Opens a window at the present end of `queue`.
    pub fn begin(&self, queue: &mut dyn Queue) -> Result<Arc<dyn Window>> {
        self.collector()?.begin(queue)
    }

    /// Keeps the command that `queue` is about to get out of this set's windows.
    pub fn keep_out(&self, queue: &mut dyn Queue, is_kernel: bool) {
        self.if_open().inspect(|collector| collector.keep_out(queue, is_kernel));
    }

    /// Has the windows marked that would count the command which `queue` is about to get.
    pub fn watch(&self, queue: &mut dyn Queue) {
        self.if_open().inspect(|collector| collector.watch(queue));
    }

    /// Delivers the results that have arrived. It never waits.
    pub fn drain(&self) {
        self.if_open().inspect(|collector| collector.drain());
    }

    /// Delivers the results of all work that has finished.
    pub fn flush(&self) {
        self.if_open().inspect(|collector| collector.flush());
    }

    fn if_open(&self) -> Option<Arc<dyn Collector>> {
        lock(&self.collector).clone()
    }

    /// Opens the hardware now, to learn whether it can be.
    pub fn open(&self) -> Result<()> {
        self.collector().map(drop)
    }

    fn collector(&self) -> Result<Arc<dyn Collector>> {
        let usable = || self.if_open().filter(|collector| !collector.is_spent());
        if let Some(collector) = usable() {
            return Ok(collector);
        }
        let _opening = lock(&self.profiler.opening);
        if let Some(collector) = usable() {
            return Ok(collector);
        }
        let spent = lock(&self.collector).take();
        drop(spent);
        self.profiler.release_hardware();
        let collector = self.profiler.backend.open(&self.counters)?;
        log::debug!("opened {} counters on {}", self.counters.len(), self.profiler.name);
        Ok(Arc::clone(lock(&self.collector).insert(collector)))
    }
}
