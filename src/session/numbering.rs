//! Numbering the launches of each kernel, and deciding which of them are counted.

use super::command::{Build, Shape};
use crate::model::event::{Device, Kernel, Variant};
use crate::sys::patient_lock::{Entry, PatientLock};
use crate::sys::sync::lock;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A kernel's caches are emptied at this size, so that memory stays flat whatever the program does.
const CACHE_ENTRIES: usize = 1024;

/// Numbers from 1 on, with no gaps.
#[derive(Default)]
pub struct Numbers {
    last: u64,
    /// Those of launches that the runtime refused, which the next launches take.
    unused: BTreeSet<u64>,
}

impl Numbers {
    pub fn take(&mut self) -> u64 {
        self.unused.pop_first().unwrap_or_else(|| {
            self.last += 1;
            self.last
        })
    }

    pub fn give_back(&mut self, number: u64) {
        self.unused.insert(number);
    }
}

/// The kernels that one device has been given, by name.
#[derive(Default)]
pub struct Kernels(Mutex<BTreeMap<String, Arc<KernelLog>>>);

impl Kernels {
    /// The log of the kernel called `name`, which is started if this is its first launch.
    pub fn log(&self, name: &str, is_wanted: impl FnOnce() -> bool) -> Arc<KernelLog> {
        let mut logs = lock(&self.0);
        if let Some(known) = logs.get(name) {
            return Arc::clone(known);
        }
        let log = Arc::new(KernelLog::new(name, is_wanted()));
        Arc::clone(logs.entry(name.to_owned()).or_insert(log))
    }

    /// Each kernel of which the filters have left launches out, with how many.
    pub fn filtered(&self) -> Vec<(String, u64)> {
        let logs = lock(&self.0);
        let counts = logs.values().map(|log| (log.name.clone(), log.filtered.load(Ordering::Relaxed)));
        counts.filter(|&(_, launches)| launches > 0).collect()
    }
}

/// The launches of one kernel name on one device.
pub struct KernelLog {
    name: String,
    /// Whether the name passes the kernel filter.
    pub is_wanted: bool,
    filtered: AtomicU64,
    history: Mutex<History>,
    reserving: PatientLock<()>,
}

#[derive(Default)]
struct History {
    numbers: Numbers,
    /// rocprofv3's numbers, which are for each build. Empty unless a filter needs them.
    iterations: BTreeMap<Option<Build>, Arc<Mutex<Numbers>>>,
    variants: BTreeMap<(Variant, Option<Arc<str>>), Arc<Kernel>>,
    /// Each build and work-group size that has run. Runtimes compile a kernel again for each.
    compiled: BTreeSet<(u64, [u64; 3])>,
}

impl KernelLog {
    /// A log with no launches.
    pub fn new(name: &str, is_wanted: bool) -> Self {
        Self {
            name: name.to_owned(),
            is_wanted,
            filtered: AtomicU64::new(0),
            history: Mutex::default(),
            reserving: PatientLock::default(),
        }
    }

    /// The next launch's number, from 1.
    pub fn take_number(&self) -> u64 {
        lock(&self.history).numbers.take()
    }

    /// The numbers of its launches from one build.
    pub fn iterations(&self, build: Option<Build>) -> Arc<Mutex<Numbers>> {
        Arc::clone(lock(&self.history).iterations.entry(build).or_default())
    }

    /// The number of a launch that has yet to be made, and that the runtime may refuse. Other threads wait
    /// for the outcome, so that their numbers stay in the order of their launches.
    pub fn reserve_number(&self) -> Reservation<'_> {
        let (_entry, _) = self.reserving.enter(Some(Duration::from_secs(1)));
        Reservation { log: self, number: self.take_number(), is_used: false, _entry }
    }

    /// Notes a launch that a filter leaves out, and says whether it is the first such.
    pub fn note_filtered(&self) -> bool {
        self.filtered.fetch_add(1, Ordering::Relaxed) == 0
    }

    /// What recordings call this kernel at `shape` in `range`.
    pub fn variant(
        &self,
        device: &Arc<Device>,
        Shape { build, global, local }: Shape,
        range: Option<Arc<str>>,
    ) -> Arc<Kernel> {
        let variants = &mut lock(&self.history).variants;
        if variants.len() > CACHE_ENTRIES {
            variants.clear();
        }
        let variant = Variant { build: build.map_or(0, |build| build.hash), global, local };
        let new = |(_, range): &(_, Option<Arc<str>>)| {
            let (name, range) = (self.name.clone(), range.as_deref().unwrap_or_default().to_owned());
            Arc::new(Kernel { device: Arc::clone(device), name, variant, range })
        };
        Arc::clone(variants.entry((variant, range)).or_insert_with_key(new))
    }

    /// Notes a launch of `shape`, and says whether the runtime is likely to compile the kernel for it.
    pub fn note_compiled(&self, Shape { build, global, local }: Shape) -> bool {
        let compiled = &mut lock(&self.history).compiled;
        if compiled.len() > CACHE_ENTRIES {
            compiled.clear();
        }
        // With no work-group size given, the runtime chooses one from the global size.
        let group = if local == [0; 3] { global } else { local };
        build.and_then(|build| build.serial).is_some_and(|serial| compiled.insert((serial, group)))
    }
}

/// A number that goes to the next launch, unless this one is marked as having used it.
pub struct Reservation<'a> {
    log: &'a KernelLog,
    pub number: u64,
    pub is_used: bool,
    _entry: Entry<'a, ()>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if !self.is_used {
            lock(&self.log.history).numbers.give_back(self.number);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_launch_leaves_no_gap_in_the_numbers() {
        let log = KernelLog::new("k", true);
        let (refused, concurrent) = (log.reserve_number(), log.take_number());
        drop(refused);
        assert_eq!([concurrent, log.take_number(), log.take_number()], [2, 1, 3]);
    }
}
