//! One of the program's enqueue calls, in the same form for every entry point.

use super::queues::Facts;
use super::quirks::Blocking;
use crate::backend::perf::waiters;
use crate::sys::opencl::{Code, Event, Queue, Runtime, WaitList};
use opencl_sys::{cl_command_queue, cl_event};

/// How much can be assumed of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A launch or a transfer. It ends by itself once it has started, so others can wait their turn behind it.
    Device,
    /// It runs the program's own code or many commands, which could be waiting for anything.
    Open,
    /// The same, on several queues at once.
    Spread,
    /// An extension's command whose arguments we do not know. It ignores the wait list that we give it.
    Unknown,
}

/// An enqueue call that has yet to be made.
pub struct Request<'a> {
    pub runtime: Runtime,
    pub queue: cl_command_queue,
    pub wait: WaitList<'a>,
    /// Where the program wants the event, or null.
    pub event: *mut cl_event,
    pub is_blocking: bool,
    pub kind: Kind,
    /// Makes the call with this wait list, place for the event and blocking flag, and says if it succeeded.
    pub call: &'a mut dyn FnMut(WaitList<'_>, *mut cl_event, bool) -> bool,
    /// Set once a blocking call has been made without blocking, so that it does not hold the queue's lock.
    pub blocked_on: Option<BlockedOn>,
}

impl Request<'_> {
    /// Whether the command's own stamps can time it. Those of a command buffer in PoCL are its last command's.
    pub(super) fn is_stamped(&self, facts: &Facts) -> bool {
        facts.has_stamps() && (self.kind == Kind::Device || !facts.quirks.is_cpu)
    }

    /// Keeps the command's event, and gives the program a reference of its own if it asked for one.
    ///
    /// # Safety
    /// `raw` must be a reference to that event which the caller owns, and the request's place must be valid.
    pub(super) unsafe fn share_event(&self, raw: cl_event) -> Event {
        // SAFETY: the caller vouches for both.
        unsafe {
            let event = Event::adopt(self.runtime, raw);
            if !self.event.is_null() {
                self.event.write(event.share());
            }
            event
        }
    }
}

/// What a blocking call would have waited for.
pub struct BlockedOn(pub Queue, pub Blocking, pub Event);

impl BlockedOn {
    /// Waits as the driver would have, and gives the error that it would have.
    pub(super) fn wait(self) -> Result<(), Code> {
        let Self(queue, blocking, event) = self;
        let outcome =
            waiters::during(
                || if blocking == Blocking::FinishesQueue { queue.finish() } else { event.wait() },
            );
        outcome.or_else(|code| if blocking == Blocking::WaitsAndReports { Err(code) } else { Ok(()) })
    }
}
