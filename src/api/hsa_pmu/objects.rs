//! PMUs, blocks and counters. A counter's result is its sum over the windows since its last reset.

use super::abi::*;
use super::windows::{Member, Windows};
use crate::api::handles::Handles;
use crate::api::native::boundary::bad_handle;
use crate::api::native::device_handle::Device;
use crate::api::native::group::Group;
use crate::api::native::queue::QueueSource;
use crate::model::counter::{Counter, CounterId, Value};
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

static PMUS: Handles<Pmu> = Handles::new();
static BLOCKS: Handles<Block> = Handles::new();
static COUNTERS: Handles<PmuCounter> = Handles::new();

/// The object behind `handle`.
fn look_up<T: Send + Sync, H>(handles: &'static Handles<T>, handle: *const H, what: &str) -> Result<Arc<T>> {
    handles.get(handle).map(|(object, _)| object).ok_or_else(|| bad_handle(what))
}

/// Handles that C may read until the list is next filled.
#[derive(Default)]
pub struct List(Mutex<Vec<usize>>);

impl List {
    fn fill<H>(&self, handles: impl Iterator<Item = usize>) -> (*mut *mut H, u32) {
        let mut list = lock(&self.0);
        list.clear();
        list.extend(handles);
        (list.as_mut_ptr().cast(), list.len() as u32)
    }
}

/// A device's blocks, and the window of their enabled counters.
pub struct Pmu {
    device: Arc<Device>,
    /// By block number, with their handles.
    blocks: Mutex<BTreeMap<u64, (usize, Arc<Block>)>>,
    listed: List,
    windows: Arc<Windows>,
    /// The last window that its counters were in.
    latest: Arc<Mutex<Option<Arc<Group>>>>,
}

impl Pmu {
    /// A handle for a new PMU. It fails if `device` has no counters.
    pub fn create(device: Arc<Device>) -> Result<HsaPmu> {
        device.catalog()?;
        let (windows, (blocks, listed, latest)) = (Windows::of(&device.profiler), Default::default());
        Ok(PMUS.insert(Arc::new(Self { device, blocks, listed, windows, latest })))
    }

    /// The PMU behind `handle`.
    pub fn of(handle: HsaPmu) -> Result<Arc<Self>> {
        look_up(&PMUS, handle, "PMU")
    }

    /// Frees the PMU and everything in it.
    pub fn release(handle: HsaPmu) -> Result<()> {
        let pmu = Self::of(handle)?;
        pmu.windows.leave(pmu.key());
        let blocks = std::mem::take(&mut *lock(&pmu.blocks));
        for (block_handle, block) in blocks.into_values() {
            for (counter, _) in lock(&block.counters).drain(..) {
                COUNTERS.release(counter as HsaCounter);
            }
            BLOCKS.release(block_handle as HsaCounterBlock);
        }
        PMUS.release(handle).ok_or_else(|| bad_handle("PMU"))
    }

    /// The block with this number.
    pub fn block(&self, number: u64) -> Result<HsaCounterBlock> {
        // A block may take events that no list holds, such as raw codes.
        let has_events =
            || self.device.profiler.backend().find_id(CounterId { block: number, event: 0 }).is_ok();
        if !self.device.blocks().iter().any(|&(listed, _)| listed == number) && !has_events() {
            return Err(Error::unknown(format!(
                "the device has no block {number:#x}; `clpmu list` shows its blocks"
            )));
        }
        Ok(self.block_handle(number) as HsaCounterBlock)
    }

    /// Every block.
    pub fn all_blocks(&self) -> (*mut HsaCounterBlock, u32) {
        for (number, _) in self.device.blocks() {
            self.block_handle(number);
        }
        self.listed.fill(lock(&self.blocks).values().map(|&(handle, _)| handle))
    }

    fn block_handle(&self, number: u64) -> usize {
        let new = || {
            let block = Arc::new(Block {
                device: Arc::clone(&self.device),
                number,
                counters: Mutex::default(),
                listed: List::default(),
            });
            (BLOCKS.insert::<HsaCounterBlockObject>(Arc::clone(&block)) as usize, block)
        };
        lock(&self.blocks).entry(number).or_insert_with(new).0
    }

    /// Begins a window of the enabled counters, on the queue with this handle.
    pub fn begin(&self, queue: (usize, &dyn QueueSource), reset: bool) -> Result<()> {
        let enabled: Vec<_> = lock(&self.blocks).values().flat_map(|(_, block)| block.enabled()).collect();
        let event = |(_, counter): &(usize, Arc<PmuCounter>)| {
            lock(&counter.state)
                .event
                .clone()
                .ok_or_else(|| Error::state("an enabled counter has no event; set its event index"))
        };
        let member = enabled.iter().map(event).collect::<Result<Vec<_>>>().map(|counters| {
            let (latest, reset, events) =
                (Arc::clone(&self.latest), AtomicBool::new(reset), counters.clone());
            let notify = move |window: Result<(&Arc<Group>, usize)>| {
                let reset = reset.swap(false, Ordering::Relaxed);
                for (index, ((_, counter), event)) in enabled.iter().zip(&events).enumerate() {
                    let mut state = lock(&counter.state);
                    // It may have been given another event since the Begin.
                    if state.event.as_ref() == Some(event) {
                        state.join(window.clone().map(|(group, first)| (group, first + index)), reset);
                    }
                }
                window.iter().for_each(|(group, _)| *lock(&latest) = Some(Arc::clone(group)));
            };
            Member { pmu: self.key(), counters, notify: Box::new(notify) }
        });
        self.windows.begin(self.key(), member, queue)
    }

    /// Ends the window.
    pub fn end(&self, queue: (usize, &dyn QueueSource)) -> Result<()> {
        self.windows.end(self.key(), queue)
    }

    /// Whether the window's results have arrived, after waiting up to `patience`.
    pub fn wait(&self, patience: Duration) -> Result<bool> {
        let latest = lock(&self.latest).clone();
        latest
            .ok_or_else(|| Error::state("the PMU has had no window; call HsaPmuBegin and HsaPmuEnd first"))?
            .wait(patience)
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// One block of one PMU.
pub struct Block {
    device: Arc<Device>,
    number: u64,
    counters: Mutex<Vec<(usize, Arc<PmuCounter>)>>,
    listed: List,
}

impl Block {
    /// The block behind `handle`.
    pub fn of(handle: HsaCounterBlock) -> Result<Arc<Self>> {
        look_up(&BLOCKS, handle, "block")
    }

    /// A new counter.
    pub fn create_counter(&self) -> HsaCounter {
        let counter = Arc::new(PmuCounter {
            device: Arc::clone(&self.device),
            block: self.number,
            state: Mutex::default(),
        });
        let handle = COUNTERS.insert(Arc::clone(&counter));
        lock(&self.counters).push((handle as usize, counter));
        handle
    }

    /// Frees one of its counters.
    pub fn destroy_counter(&self, handle: HsaCounter) -> Result<()> {
        let removed = lock(&self.counters).extract_if(.., |(own, _)| *own == handle as usize).next();
        removed.and_then(|_| COUNTERS.release(handle)).ok_or_else(|| bad_handle("counter of this block"))
    }

    /// Its enabled counters, for C.
    pub fn list_enabled(&self) -> (*mut HsaCounter, u32) {
        self.listed.fill(self.enabled().into_iter().map(|(handle, _)| handle))
    }

    fn enabled(&self) -> Vec<(usize, Arc<PmuCounter>)> {
        lock(&self.counters).iter().filter(|(_, counter)| lock(&counter.state).enabled).cloned().collect()
    }
}

#[derive(Default)]
struct CounterState {
    enabled: bool,
    event: Option<Counter>,
    /// The sum of the windows whose results have been taken, if there were any.
    total: Option<Result<u64>>,
    /// The others since the last reset, each with this counter's index in it.
    windows: Vec<(Arc<Group>, usize)>,
}

impl CounterState {
    fn forget(&mut self) {
        (self.total, self.windows) = Default::default();
    }

    /// Notes a window that has begun with this counter at an index, or the loss of what it has counted.
    fn join(&mut self, window: Result<(&Arc<Group>, usize)>, reset: bool) {
        if reset || window.is_err() {
            self.forget();
        }
        // Adding up what has arrived keeps the list of windows short.
        let _ = self.result();
        match window {
            Ok((group, index)) => self.windows.push((Arc::clone(group), index)),
            Err(reason) => self.total = Some(Err(reason)),
        }
    }

    fn result(&mut self) -> Result<Option<u64>> {
        while let Some((group, index)) = self.windows.first() {
            let Some((_, reading)) = group.reading(*index)? else { return Ok(None) };
            let count = match reading.value() {
                Ok(Value::Count(count)) => Ok(count),
                Ok(Value::Real(_)) => {
                    Err(Error::state("this value is no whole number; read it with the native API"))
                }
                Err(reason) => Err(Error::lost(reason.message())),
            };
            self.total =
                Some(self.total.take().unwrap_or(Ok(0)).and_then(|total| Ok(total.saturating_add(count?))));
            self.windows.remove(0);
        }
        self.total
            .clone()
            .ok_or_else(|| Error::state("the counter has been in no window; enable it before HsaPmuBegin"))?
            .map(Some)
    }
}

/// One counter of one block.
pub struct PmuCounter {
    device: Arc<Device>,
    block: u64,
    state: Mutex<CounterState>,
}

impl PmuCounter {
    /// The counter behind `handle`.
    pub fn of(handle: HsaCounter) -> Result<Arc<Self>> {
        look_up(&COUNTERS, handle, "counter")
    }

    /// Whether it takes part in the next window.
    pub fn set_enabled(&self, enabled: bool) {
        lock(&self.state).enabled = enabled;
    }

    /// Chooses its event, and forgets what it has counted of another.
    pub fn set_event(&self, event: u64) -> Result<()> {
        let backend = self.device.profiler.backend();
        let counter = backend.find_id(CounterId { block: self.block, event })?;
        backend.probe(&counter).map_err(|error| error.about(&counter.name))?;
        let mut state = lock(&self.state);
        if state.event.as_ref() != Some(&counter) {
            state.forget();
        }
        state.event = Some(counter);
        Ok(())
    }

    /// Its count since the last reset, once every window's result has arrived.
    pub fn result(&self) -> Result<Option<u64>> {
        lock(&self.state).result()
    }
}
