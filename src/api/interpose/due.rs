//! Launches whose event the program holds.
//!
//! The read that ends a launch's window comes just after that event completes. A program that has seen
//! the event may leave at once, so its waits and its exit also wait for that read. So do commands of
//! other queues that wait for the event, or their work would fall in the window.

use crate::sys::opencl::{Event, WaitList};
use crate::sys::sync::lock;
use opencl_sys::cl_event;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// Long enough for any read, and short enough that a stuck runtime does not hang the program.
const PATIENCE: Duration = Duration::from_millis(500);

static AWAITED: Mutex<BTreeMap<usize, Arc<Awaited>>> = Mutex::new(BTreeMap::new());

struct Awaited {
    kernel: Event,
    window_end: OnceLock<Event>,
}

/// A launch whose result is still to come. Dropping it says that it has.
pub struct Due(usize);

impl Due {
    /// Notes the launch that has this event.
    pub fn new(kernel: &Event) -> Self {
        let (key, kernel) = (
            kernel.raw() as usize,
            Arc::new(Awaited { kernel: kernel.clone(), window_end: OnceLock::new() }),
        );
        lock(&AWAITED).insert(key, kernel);
        Self(key)
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        let _released = lock(&AWAITED).remove(&self.0);
    }
}

/// Notes the command that ends the window of `kernel`, if its result is still due.
pub fn ends_with(kernel: &Event, window_end: Event) {
    awaited(kernel.raw()).inspect(|launch| drop(launch.window_end.set(window_end)));
}

/// The commands that end the windows of those events in `wait` whose results are due.
pub fn window_ends(wait: WaitList<'_>) -> Vec<Event> {
    wait.handles().iter().filter_map(|&event| awaited(event)?.window_end.get().cloned()).collect()
}

fn awaited(event: cl_event) -> Option<Arc<Awaited>> {
    lock(&AWAITED).get(&(event as usize)).cloned()
}

/// Waits for the results of those of `events` that are launches. They have all completed.
pub fn await_results(events: impl IntoIterator<Item = usize>) {
    let started = Instant::now();
    for event in events {
        while lock(&AWAITED).contains_key(&event) && started.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    }
}

/// The events of the launches that have completed and whose results are due.
pub fn completed() -> Vec<usize> {
    let mut launches: Vec<Arc<Awaited>> = lock(&AWAITED).values().cloned().collect();
    launches.retain(|launch| launch.kernel.outcome() == Some(Ok(())));
    launches.iter().map(|launch| launch.kernel.raw() as usize).collect()
}
