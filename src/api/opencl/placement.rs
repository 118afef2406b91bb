//! Putting a back end's host calls on an OpenCL queue, so that they run between two commands.
//!
//! An event callback alone is not enough: most runtimes start the next command before it has run.

use super::in_flight::{self, Call, Calls, Command};
use crate::backend;
use crate::sys::opencl::{Code, Device, Event, Queue, WaitList};
use std::sync::Arc;

/// One place in a queue. It gathers what back ends want there, and then enqueues it as one command.
pub struct Placement {
    queue: Queue,
    device: Device,
    lane: u64,
    calls: Vec<Call>,
}

/// Whether a placement on an out-of-order queue also orders the commands around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    /// It runs after all earlier commands and before all later ones.
    Fenced,
    /// It waits only for its wait list.
    Loose,
}

impl backend::Queue for Placement {
    fn lane(&self) -> u64 {
        self.lane
    }

    fn call(&mut self, call: Call) {
        self.calls.push(call);
    }
}

impl Placement {
    /// The present end of `queue`, which runs on `device`.
    pub fn new(queue: Queue, device: Device, lane: u64) -> Self {
        Self { queue, device, lane, calls: Vec::new() }
    }

    /// Enqueues the calls behind `wait`. The event completes once they have run.
    pub fn submit(mut self, wait: WaitList<'_>, ordering: Ordering) -> Result<Event, Code> {
        let fenced = ordering == Ordering::Fenced && self.queue.is_out_of_order();
        if fenced {
            track(self.queue.barrier(WaitList::EMPTY)?, None);
        }
        let calls = std::mem::take(&mut self.calls);
        let done = if calls.is_empty() {
            track(self.queue.marker(wait)?, None)
        } else if self.device.runs_native_kernels() {
            let calls = Calls::new(calls, None);
            track(self.queue.native_kernel(&calls, wait)?, Some(calls))
        } else {
            self.submit_gated(calls, wait, ordering)?
        };
        if fenced {
            track(self.queue.barrier(WaitList::EMPTY)?, None);
        }
        Ok(done)
    }

    /// A marker's callback runs the calls, while a user event holds back what follows.
    fn submit_gated(&self, calls: Vec<Call>, wait: WaitList<'_>, ordering: Ordering) -> Result<Event, Code> {
        let queue = self.queue;
        let loose = ordering == Ordering::Loose && queue.is_out_of_order();
        let gate = queue.user_event()?;
        let calls = Calls::new(calls, Some(gate.clone()));
        let enqueue = || {
            // The marker does not take the wait list itself: if that failed, rusticl would never call
            // back, and the gate would wedge the queue.
            let waited = if wait.is_empty() || loose {
                None
            } else {
                Some(track(queue.barrier(wait)?, Some(Arc::clone(&calls))))
            };
            let marker = queue.marker(if loose { wait } else { WaitList::EMPTY })?;
            track(marker, Some(Arc::clone(&calls))).when_complete(&calls)?;
            // rusticl runs a batch only when all of it can run, so the marker must be in an earlier one.
            queue.flush()?;
            let events: Vec<&Event> = [&gate].into_iter().chain(&waited).collect();
            WaitList::EMPTY.with(&events, |list| if loose { queue.marker(list) } else { queue.barrier(list) })
        };
        enqueue().map(|done| track(done, None)).inspect_err(|_| calls.abandon())
    }
}

fn track(event: Event, calls: Option<Arc<Calls>>) -> Event {
    in_flight::track(Command { event: event.clone(), calls, kernel: None });
    event
}
