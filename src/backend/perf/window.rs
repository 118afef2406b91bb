//! Windows over an event set: one read in queue order at each end.

use super::activity::{Activity, Counts, Extent, Place};
use super::set::EventSet;
use crate::backend::{Collector, Delivery, OtherWork, Position, Progress, State, Window};
use crate::model::counter::{Measurement, Span, Status};
use crate::model::error::{Error, Result};
use crate::sys::library;
use crate::sys::process::{Origin, monotonic_ns};
use spin::mutex::SpinMutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// The place of the program's own code, which is on no queue.
const HOST: Place = Place { lane: u64::MAX, queue: u64::MAX };

/// Opens windows on one event set.
pub struct PerfCollector {
    set: EventSet,
    activity: Arc<Activity>,
    is_broken: AtomicBool,
    /// Set if a thread that was left out for a while could not be counted again.
    lacks_a_thread: AtomicBool,
    last_end: SpinMutex<Option<LastEnd>>,
    origin: Origin,
}

/// The sample that ended a window which was open alone. The next window can start from it.
struct LastEnd {
    snapshot: Box<[u64]>,
    starts: u64,
    loads: u64,
}

impl PerfCollector {
    /// `activity` is shared by every set that can count the same work.
    pub fn new(set: EventSet, activity: Arc<Activity>) -> Self {
        Self {
            set,
            activity,
            is_broken: false.into(),
            lacks_a_thread: false.into(),
            last_end: SpinMutex::new(None),
            origin: Origin::here(),
        }
    }

    /// Fills `snapshot` for a window that opens straight after another has ended on this thread.
    ///
    /// This thread is read again, since it has delivered that result meanwhile. The others have only
    /// idled.
    fn read_after_end(&self, snapshot: &mut [u64], end: &LastEnd) -> Result<()> {
        snapshot.copy_from_slice(&end.snapshot);
        self.set.read_own_thread(snapshot)
    }

    fn break_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|_| self.is_broken.store(true, Ordering::Relaxed))
    }

    /// Stops counting the calling thread until the result is dropped. Where that cannot be done, the
    /// windows that are open meanwhile are marked.
    fn exclude_calling_thread(self: Arc<Self>) -> Box<dyn Send> {
        if self.set.count_own_thread(false) == Ok(true) {
            return Box::new(PausedThread(self));
        }
        let running = Arc::new(());
        self.activity.start_unmeasured(HOST, Arc::new(Arc::downgrade(&running)));
        // Some of the thread's groups may have stopped before one failed.
        Box::new((running, PausedThread(self)))
    }
}

fn place_of(position: &dyn Position) -> Place {
    Place { lane: position.lane(), queue: position.queue() }
}

struct PausedThread(Arc<PerfCollector>);

impl Drop for PausedThread {
    fn drop(&mut self) {
        if self.0.break_on_error(self.0.set.count_own_thread(true)).is_err() {
            self.0.lacks_a_thread.store(true, Ordering::Relaxed);
        }
    }
}

impl Progress for Weak<()> {
    fn is_over(&self) -> bool {
        self.strong_count() == 0
    }
}

impl Collector for PerfCollector {
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        let (mut snapshot, place) = (self.set.snapshot(), place_of(position));
        let extent = if position.next_command().is_some() { Extent::Launch } else { Extent::Queue };
        let window = Arc::new(PerfWindow { collector: self, extent, start: OnceLock::new() });
        let opening = Arc::clone(&window);
        position.call(Box::new(move |follows_end| {
            let collector = &opening.collector;
            let before = collector.activity.open_window(place, extent);
            let last_end = follows_end.then(|| collector.last_end.lock().take()).flatten();
            let last_end = last_end.filter(|end| end.starts == before.starts);
            let loads = last_end
                .as_ref()
                .map(|end| end.loads)
                .or_else(|| (extent == Extent::Launch).then(library::loads));
            let read = match last_end {
                Some(end) => collector.read_after_end(&mut snapshot, &end),
                None => collector.set.read(&mut snapshot),
            };
            let snapshot = collector.break_on_error(read).map(|()| snapshot);
            let _ = opening.start.set(Start {
                snapshot,
                overlaps: before.overlaps,
                loads,
                time_ns: monotonic_ns(),
            });
        }));
        Ok(window)
    }

    fn exclude(self: Arc<Self>, work: OtherWork<'_>) {
        match work {
            OtherWork::Kernel(position) | OtherWork::Command(position) => {
                if let Some(progress) = position.next_command().and_then(|next| next.progress()) {
                    let (activity, place) = (Arc::clone(&self.activity), place_of(position));
                    position.call(Box::new(move |_| activity.start_unmeasured(place, progress)));
                }
            }
            OtherWork::CallingThread(guards) => guards.push(self.exclude_calling_thread()),
        }
    }

    fn state(&self) -> State {
        match self.is_broken.load(Ordering::Relaxed) {
            true => State::Broken,
            false if self.set.needs_registers() => State::Exclusive,
            false => State::Shared,
        }
    }
}

struct Start {
    snapshot: Result<Box<[u64]>>,
    overlaps: u64,
    /// How many libraries the process had loaded, if the window is one launch's.
    loads: Option<u64>,
    time_ns: u64,
}

struct PerfWindow {
    collector: Arc<PerfCollector>,
    extent: Extent,
    start: OnceLock<Start>,
}

impl PerfWindow {
    fn measure(&self, mut after: Box<[u64]>) -> Result<Measurement> {
        let end_ns = monotonic_ns();
        let PerfCollector { set, activity, last_end, lacks_a_thread, .. } = &*self.collector;
        let start = self.start.get().ok_or_else(|| {
            activity.note_unseen();
            Error::lost("the window ended, but its Begin never ran; check the events that Begin waited for")
        })?;
        let before = start.snapshot.as_ref().map_err(Error::clone)?;
        let Counts { open_windows, starts, .. } = activity.now(self.extent);
        self.collector.break_on_error(set.read(&mut after).and_then(|()| set.check_alive(before, &after)))?;
        if lacks_a_thread.load(Ordering::Relaxed) {
            return Err(Error::lost(
                "a worker's counters could not be resumed; they are reopened for later launches",
            ));
        }
        let status = if activity.now(self.extent).overlaps == start.overlaps {
            Status::Exact
        } else {
            Status::Overlapped
        };
        let readings = set.readings(before, &after).map(|reading| reading.degraded(status)).collect();
        let loads = start.loads.map(|_| library::loads());
        if let (Some(loads), 1, Status::Exact) = (loads, open_windows, status) {
            let _unused = last_end.lock().replace(LastEnd { snapshot: after, starts, loads });
        }
        let loaded_code = loads != start.loads;
        Ok(Measurement { loaded_code, ..Measurement::new(Span::between(start.time_ns, end_ns), readings) })
    }
}

impl Window for PerfWindow {
    fn end(self: Arc<Self>, position: &mut dyn Position, delivery: Delivery) {
        // Both ends of a launch's window are placed in one enqueue call.
        let set = &self.collector.set;
        let snapshot = if self.extent == Extent::Launch { set.unchecked_snapshot() } else { set.snapshot() };
        position.call(Box::new(move |_| {
            let measurement = self.measure(snapshot);
            // A launch is recorded on a counted thread, so its window stays open until then and marks any
            // that starts meanwhile. An API's caller may begin the next one the moment that it has a value.
            let _still_open = (self.extent == Extent::Launch).then_some(self);
            delivery.deliver(measurement);
        }));
    }
}

impl Drop for PerfWindow {
    fn drop(&mut self) {
        // In a fork child, the lock may be held by a thread that is not there.
        if self.start.get().is_some() && self.collector.origin.is_here() {
            self.collector.activity.close_window(self.extent);
        }
    }
}
