//! Launches whose event the program holds.
//!
//! The read that ends a launch's window comes just after that event completes. A program that has seen
//! the event may leave at once, so its waits, and its exit, also wait for that read.

use crate::sync::lock;
use crate::sys::opencl::Event;
use opencl_sys::cl_event;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Long enough for any read, and short enough that a stuck runtime does not hang the program.
const PATIENCE: Duration = Duration::from_millis(500);

static AWAITED: Mutex<BTreeMap<usize, Arc<Event>>> = Mutex::new(BTreeMap::new());

/// A launch whose result is still to come. Dropping it says that it has.
pub struct Due(usize);

impl Due {
    /// Notes the launch that has this event.
    pub fn new(kernel: &Event) -> Self {
        let (key, kernel) = (kernel.raw() as usize, Arc::new(kernel.clone()));
        lock(&AWAITED).insert(key, kernel);
        Self(key)
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        let _released = lock(&AWAITED).remove(&self.0);
    }
}

/// Waits for the results of those of `events` that are launches. They have all completed.
pub fn await_results(events: &[cl_event]) {
    let started = Instant::now();
    for &event in events {
        while lock(&AWAITED).contains_key(&(event as usize)) && started.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    }
}

/// Waits for the results of every launch that has completed.
pub fn await_completed() {
    let mut kernels: Vec<Arc<Event>> = lock(&AWAITED).values().cloned().collect();
    kernels.retain(|kernel| kernel.outcome() == Some(Ok(())));
    await_results(&Vec::from_iter(kernels.iter().map(|kernel| kernel.raw())));
}
