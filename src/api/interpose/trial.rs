//! Launches that NVIDIA's driver might refuse.
//!
//! Behind a shut gate, that driver does not check a launch until the gate opens. The program would be told of
//! success, and the launch would then fail with every command behind it. So the first launch of each shape
//! waits for its turn here, and reaches the driver with nothing shut ahead of it.

use super::{local_arguments, user_events};
use crate::api::opencl::placement::{self, Site};
use crate::sys::opencl::{Event, Kernel, NVIDIA, WaitList};
use crate::sys::sync::lock;
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// The work ahead may itself be waiting for the program, so no wait is longer than this.
const PATIENCE: Duration = Duration::from_secs(1);
/// With a user event open, that is likely.
const BRIEF_PATIENCE: Duration = Duration::from_millis(20);
/// Most waits are shorter than this, and a sleep would lengthen them.
const SPIN: Duration = Duration::from_millis(2);
/// Each table is emptied at this size, so that memory stays flat.
const MOST_ENTRIES: usize = 16_384;

/// A program's address, and a hash of the rest that decides whether a launch fits the device.
type Shape = (usize, u64);

/// What is known of the launches that the driver takes.
#[derive(Default)]
pub struct Trials {
    accepted: Mutex<HashSet<Shape>>,
    /// For each queue, how many gates had been placed when it last ran empty.
    drained: Mutex<HashMap<usize, u64>>,
}

/// A launch of a new shape, on a queue that has run empty.
pub struct Trial<'a> {
    trials: &'a Trials,
    shape: Shape,
    /// How long its own gates may take.
    patience: Duration,
}

impl Trials {
    /// If the launch needs a trial, this waits for the work ahead of it.
    pub fn begin(
        &self,
        site: Site,
        wait: WaitList<'_>,
        (kernel, name): (Kernel, &str),
        local_size: impl FnOnce() -> [u64; 3],
    ) -> Option<Trial<'_>> {
        if site.device.vendor_id() != Ok(NVIDIA) {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        (site.device.key(), name, local_size()).hash(&mut hasher);
        local_arguments::hash(kernel.key(), &mut hasher);
        let shape = (kernel.program().ok()?.key(), hasher.finish());
        if lock(&self.accepted).contains(&shape) {
            return None;
        }
        let patience = if user_events::any_open() { BRIEF_PATIENCE } else { PATIENCE };
        let is_clear = self.drain(site, wait, patience)?;
        Some(Trial { trials: self, shape, patience: if is_clear { patience } else { Duration::ZERO } })
    }

    /// Forgets what was at this address: a program has been built there.
    pub fn forget_build(&self, program: usize) {
        lock(&self.accepted).retain(|shape| shape.0 != program);
    }

    /// Waits for the work ahead, if a gate may hold it. Gives whether the way is clear.
    fn drain(&self, Site { queue, .. }: Site, wait: WaitList<'_>, patience: Duration) -> Option<bool> {
        let gates = placement::gates_placed();
        if lock(&self.drained).get(&queue.key()).copied().unwrap_or(0) == gates {
            return Some(true);
        }
        queue.check(wait).ok()?;
        let marker = placement::track(queue.marker(wait).ok()?, None);
        queue.flush().ok()?;
        if !finishes(&marker, patience) {
            return Some(false);
        }
        let mut drained = lock(&self.drained);
        if drained.len() == MOST_ENTRIES {
            drained.clear();
        }
        drained.insert(queue.key(), gates);
        Some(true)
    }
}

impl Trial<'_> {
    /// Waits for the launch's own gates, and leaves only those that have not opened.
    pub fn pass(&self, gates: &mut Vec<Event>) {
        gates.retain(|gate| !finishes(gate, self.patience));
    }

    /// Notes that the driver has taken the launch.
    pub fn succeed(self) {
        let mut accepted = lock(&self.trials.accepted);
        if accepted.len() == MOST_ENTRIES {
            accepted.clear();
        }
        accepted.insert(self.shape);
    }
}

fn finishes(event: &Event, patience: Duration) -> bool {
    let started = Instant::now();
    while event.outcome().is_none() {
        match started.elapsed() {
            waited if waited >= patience => return false,
            waited if waited < SPIN => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(100)),
        }
    }
    true
}
