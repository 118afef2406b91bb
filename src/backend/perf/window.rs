//! Windows over an event set: one read in queue order at each end.

use super::set::EventSet;
use crate::backend::{Collector, Delivery, Queue, Window};
use crate::counter::{Measurement, Span, Status};
use crate::error::{Error, Result};
use crate::sys::process::monotonic_ns;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

/// Which windows are open on one device's threads, so that those which ran at once can be marked.
#[derive(Default)]
pub struct Activity(spin::mutex::SpinMutex<Lanes>);

#[derive(Default)]
struct Lanes {
    open_windows: u32,
    /// The lane of all the open windows, unless there are several.
    only_lane: Option<u64>,
    /// How often a window has begun beside one of another lane.
    collisions: u64,
}

impl Activity {
    /// Returns the collisions before this window.
    fn enter(&self, lane: u64) -> u64 {
        let mut lanes = self.0.lock();
        let before = lanes.collisions;
        if lanes.open_windows == 0 {
            lanes.only_lane = Some(lane);
        } else if lanes.only_lane != Some(lane) {
            lanes.only_lane = None;
            lanes.collisions += 1;
        }
        lanes.open_windows += 1;
        before
    }

    fn collisions(&self) -> u64 {
        self.0.lock().collisions
    }

    fn leave(&self) {
        self.0.lock().open_windows -= 1;
    }
}

/// Opens windows on one event set.
pub struct PerfCollector {
    set: EventSet,
    activity: Arc<Activity>,
    spent: AtomicBool,
}

impl PerfCollector {
    /// `activity` is shared by every set of the device.
    pub fn new(set: EventSet, activity: Arc<Activity>) -> Self {
        Self { set, activity, spent: AtomicBool::new(false) }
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
        queue.call(Box::new(move || {
            let collector = &opening.collector;
            let collisions = collector.activity.enter(lane);
            let snapshot = collector.spend_on_error(collector.set.read(&mut snapshot)).map(|()| snapshot);
            let _ = opening.start.set(Start { snapshot, collisions, time_ns: monotonic_ns() });
        }));
        Ok(window)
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
    fn measure(&self, after: &mut [u64]) -> Result<Measurement> {
        let end_ns = monotonic_ns();
        let PerfCollector { set, activity, .. } = &*self.collector;
        let start = self.start.get().ok_or_else(|| {
            Error::lost("the window ended, but its Begin never ran; check the events that Begin waited for")
        })?;
        let before = start.snapshot.as_ref().map_err(Error::clone)?;
        self.collector.spend_on_error(set.read(after).and_then(|()| set.check_alive(before, after)))?;
        let status =
            if activity.collisions() == start.collisions { Status::Exact } else { Status::Overlapped };
        let readings = set.readings(before, after).map(|reading| reading.degraded(status)).collect();
        Ok(Measurement::new(Span::between(start.time_ns, end_ns), readings))
    }
}

impl Window for PerfWindow {
    fn end(self: Arc<Self>, queue: &mut dyn Queue, delivery: Delivery) {
        let mut snapshot = self.collector.set.snapshot();
        queue.call(Box::new(move || {
            let measurement = self.measure(&mut snapshot);
            drop(self);
            delivery.deliver(measurement);
        }));
    }
}

impl Drop for PerfWindow {
    fn drop(&mut self) {
        if self.start.get().is_some() {
            self.collector.activity.leave();
        }
    }
}
