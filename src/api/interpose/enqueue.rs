//! A program's enqueue call, and how its command stands to the rest of its queue.

use super::hook::{Call, Outcome};
use super::session::Session;
use super::user_events;
use crate::api::info::write_optional;
use crate::api::opencl::placement::{Ordering, Site};
use crate::sys::opencl::{Code, Event, Queue, WaitList};
use opencl_sys::*;
use std::ptr::null_mut;
use std::sync::atomic::{self, AtomicU64};

/// What every enqueue call has.
pub struct Enqueue<'a, R> {
    pub queue: cl_command_queue,
    pub wait: (cl_uint, *const cl_event),
    pub event: *mut cl_event,
    /// Makes the call with this wait list and this place for its event.
    pub with: &'a dyn Fn(cl_uint, *const cl_event, *mut cl_event) -> R,
}

impl<R: Outcome> Enqueue<'_, R> {
    /// Makes the call behind `gates`. It gives the command's event if anyone wants it.
    ///
    /// # Safety
    /// `self` must be valid for the entry point that it came from.
    pub unsafe fn run(
        &self,
        call: &mut Call<'_, R>,
        wait: WaitList<'_>,
        gates: &[Event],
        keep_event: bool,
    ) -> Option<Event> {
        let mut raw = null_mut();
        let place = if keep_event || !self.event.is_null() { &raw mut raw } else { null_mut() };
        let enqueue = |list: WaitList<'_>| (self.with)(list.as_raw().0, list.as_raw().1, place);
        let outcome = wait.with(&Vec::from_iter(gates), enqueue);
        // SAFETY: the runtime gave us this reference, and the caller vouches for the program's place.
        (call.answer(outcome).succeeded() && !raw.is_null()).then(|| unsafe {
            let event = Event::adopt(call.runtime, raw);
            if !self.event.is_null() {
                write_optional(self.event, event.share());
            }
            event
        })
    }
}

/// How a command is kept apart from the others of its queue.
pub fn site_of(session: &Session, queue: Queue) -> Result<Site, Code> {
    let site = Site::fenced(queue, queue.device()?);
    // With a user event open, an earlier command may be waiting for the program, which may be waiting
    // for this kernel. Putting the kernel behind that command would be a deadlock.
    if !queue.is_out_of_order() || (session.settings.serialize && !user_events::any_open()) {
        return Ok(site);
    }
    Ok(Site { lane: own_lane(), ordering: Ordering::Loose, ..site })
}

/// A lane for one command, which may run beside any other.
pub fn own_lane() -> u64 {
    // Odd, so that it is no queue's address.
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(2, atomic::Ordering::Relaxed)
}
