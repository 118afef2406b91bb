//! Waiting for a command's wait list without being able to block its queue.
//!
//! Our command goes ahead of the program's, and must wait for the same events. If the runtime then refused
//! the program's command, ours would stay, and hold the queue for events that the queue was never meant
//! to wait for. So if those events may be waiting for the program, ours waits for a stand-in event. That is set at
//! once after a refusal, and otherwise from a queue of our own, when the real wait list has completed.

use super::host_calls::{Calls, Opener};
use super::placement::Site;
use crate::sys::opencl::{Code, Event, OwnedQueue, WaitList};
use std::sync::{Arc, Weak};

/// A stand-in for one wait list. Dropping it lets our command go on, without its calls.
pub struct Relay {
    /// The calls of the command that waits for the stand-in.
    pub calls: Weak<Calls>,
    stand_in: Opener,
}

impl Relay {
    /// A stand-in for a command of `site`'s queue.
    pub fn new(site: &Site) -> Result<Self, Code> {
        Ok(Self { calls: Weak::new(), stand_in: Opener(site.queue.user_event()?) })
    }

    /// The event to wait for.
    pub fn stand_in(&self) -> &Event {
        &self.stand_in.0
    }

    /// Has the stand-in set once `wait` has completed.
    pub fn connect(
        mut self,
        site: &Site,
        own_queue: &Arc<OwnedQueue>,
        wait: WaitList<'_>,
    ) -> Result<(), Code> {
        let queue = own_queue.get();
        let own_site = Site { queue, is_ordered: !queue.is_out_of_order(), ..*site };
        let pass = move |_| {
            self.calls = Weak::new();
            drop(self);
        };
        own_site.enqueue_calls(vec![Box::new(pass)], wait, |_| ())?;
        queue.flush()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.calls.upgrade().inspect(|calls| calls.abandon());
    }
}
