//! What is going on at once on one device's threads, so that windows which count other work are marked.

use crate::backend::Progress;
use crate::sys::sync::lock;
use spin::mutex::SpinMutex;
use std::sync::{Arc, Mutex};

/// The open windows of a device, and its unmeasured commands that have started.
#[derive(Default)]
pub struct Activity {
    lanes: SpinMutex<Lanes>,
    /// Each with its lane.
    bystanders: Mutex<Vec<(u64, Arc<dyn Progress>)>>,
}

/// The state at one moment.
#[derive(Clone, Copy, Default)]
pub struct Lanes {
    pub open_windows: u32,
    /// The lane of all the open windows, unless there are several.
    only_lane: Option<u64>,
    /// How often something has run beside a window of another lane.
    pub collisions: u64,
    /// How many windows and bystanders have started.
    pub starts: u64,
}

impl Lanes {
    fn start(&mut self, lane: u64) {
        self.starts += 1;
        self.collisions += u64::from(self.open_windows > 0 && self.only_lane != Some(lane));
    }
}

impl Activity {
    /// Opens a window, and returns the state before it.
    pub fn enter(&self, lane: u64) -> Lanes {
        let mut lanes = self.lanes.lock();
        let before = *lanes;
        lanes.start(lane);
        lanes.only_lane =
            Some(lane).filter(|&lane| before.open_windows == 0 || before.only_lane == Some(lane));
        lanes.open_windows += 1;
        drop(lanes);
        if self.running_bystanders().iter().any(|&(other, _)| other != lane) {
            self.lanes.lock().collisions += 1;
        }
        before
    }

    /// Closes a window.
    pub fn leave(&self) {
        self.lanes.lock().open_windows -= 1;
    }

    /// Notes that an unmeasured command is starting.
    pub fn admit(&self, lane: u64, progress: Arc<dyn Progress>) {
        self.running_bystanders();
        // In the opposite order to `enter`, so that one of the two sees the other.
        lock(&self.bystanders).push((lane, progress));
        self.lanes.lock().start(lane);
    }

    /// Notes that work has run whose window never opened.
    pub fn note_unseen(&self) {
        self.lanes.lock().starts += 1;
    }

    /// The present state.
    pub fn now(&self) -> Lanes {
        *self.lanes.lock()
    }

    /// It forgets the rest. The runtime is not asked under our lock.
    fn running_bystanders(&self) -> Vec<(u64, Arc<dyn Progress>)> {
        let mut known = lock(&self.bystanders).clone();
        for (_, over) in known.extract_if(.., |(_, progress)| progress.is_over()) {
            lock(&self.bystanders).retain(|(_, progress)| !Arc::ptr_eq(progress, &over));
        }
        known
    }
}
