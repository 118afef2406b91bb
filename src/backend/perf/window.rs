//! Windows over an event set: one read in queue order at each end.

use super::activity::{Activity, Lanes};
use super::set::EventSet;
use crate::backend::{Collector, Delivery, Queue, Window};
use crate::model::counter::{Measurement, Span, Status};
use crate::model::error::{Error, Result};
use crate::sys::process::{Origin, monotonic_ns};
use spin::mutex::SpinMutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// Opens windows on one event set.
pub struct PerfCollector {
    set: EventSet,
    activity: Arc<Activity>,
    spent: AtomicBool,
    last_end: SpinMutex<Option<LastEnd>>,
    origin: Origin,
}

/// The sample that ended a window which was open alone. The next window can start from it.
struct LastEnd {
    snapshot: Box<[u64]>,
    starts: u64,
}

impl PerfCollector {
    /// `activity` is shared by every set of the device.
    pub fn new(set: EventSet, activity: Arc<Activity>) -> Self {
        Self {
            set,
            activity,
            spent: AtomicBool::new(false),
            last_end: SpinMutex::new(None),
            origin: Origin::here(),
        }
    }

    /// Fills `snapshot` for a window that opens straight after another has ended on this thread.
    ///
    /// This thread is read again, since it has delivered that result meanwhile. The others have only
    /// idled, unless something else has started.
    fn read_after_end(&self, snapshot: &mut [u64], before: Lanes) -> Result<()> {
        let last_end = self.last_end.lock().take();
        match last_end.filter(|end| end.starts == before.starts) {
            Some(end) => snapshot.copy_from_slice(&{ end }.snapshot),
            None => return self.set.read(snapshot),
        }
        self.set.read_own_thread(snapshot)
    }

    fn spend_on_error(&self, outcome: Result<()>) -> Result<()> {
        outcome.inspect_err(|_| self.spent.store(true, Ordering::Relaxed))
    }
}

impl Collector for PerfCollector {
    fn begin(self: Arc<Self>, queue: &mut dyn Queue) -> Result<Arc<dyn Window>> {
        let (mut snapshot, lane) = (self.set.snapshot(), queue.lane());
        let window = Arc::new(PerfWindow { collector: self, start: OnceLock::new() });
        let opening = Arc::clone(&window);
        queue.opening_call(Box::new(move |follows_end| {
            let collector = &opening.collector;
            let before = collector.activity.enter(lane);
            let read = if follows_end {
                collector.read_after_end(&mut snapshot, before)
            } else {
                collector.set.read(&mut snapshot)
            };
            let snapshot = collector.spend_on_error(read).map(|()| snapshot);
            let _ =
                opening.start.set(Start { snapshot, collisions: before.collisions, time_ns: monotonic_ns() });
        }));
        Ok(window)
    }

    fn watch(&self, queue: &mut dyn Queue) {
        let (activity, lane) = (Arc::clone(&self.activity), queue.lane());
        if let Some(progress) = queue.progress() {
            queue.opening_call(Box::new(move |_| activity.admit(lane, progress)));
        }
    }

    fn is_exclusive(&self) -> bool {
        self.set.needs_registers()
    }

    fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed)
    }
}

struct Start {
    snapshot: Result<Box<[u64]>>,
    collisions: u64,
    time_ns: u64,
}

struct PerfWindow {
    collector: Arc<PerfCollector>,
    start: OnceLock<Start>,
}

impl PerfWindow {
    fn measure(&self, mut after: Box<[u64]>) -> Result<Measurement> {
        let end_ns = monotonic_ns();
        let PerfCollector { set, activity, last_end, .. } = &*self.collector;
        let start = self.start.get().ok_or_else(|| {
            activity.note_unseen();
            Error::lost("the window ended, but its Begin never ran; check the events that Begin waited for")
        })?;
        let before = start.snapshot.as_ref().map_err(Error::clone)?;
        let Lanes { open_windows, starts, .. } = activity.now();
        self.collector.spend_on_error(set.read(&mut after).and_then(|()| set.check_alive(before, &after)))?;
        let status =
            if activity.now().collisions == start.collisions { Status::Exact } else { Status::Overlapped };
        let readings = set.readings(before, &after).map(|reading| reading.degraded(status)).collect();
        if open_windows == 1 && status == Status::Exact {
            let _unused = last_end.lock().replace(LastEnd { snapshot: after, starts });
        }
        Ok(Measurement::new(Span::between(start.time_ns, end_ns), readings))
    }
}

impl Window for PerfWindow {
    fn end(self: Arc<Self>, queue: &mut dyn Queue, delivery: Delivery) {
        let snapshot = self.collector.set.snapshot();
        queue.call(Box::new(move || {
            let measurement = self.measure(snapshot);
            drop(self);
            delivery.deliver(measurement);
        }));
    }
}

impl Drop for PerfWindow {
    fn drop(&mut self) {
        // In a fork child, the lock may be held by a thread that is not there.
        if self.start.get().is_some() && self.collector.origin.is_here() {
            self.collector.activity.leave();
        }
    }
}
