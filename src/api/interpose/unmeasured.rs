//! Transfers, and launches that a filter leaves out. They must not pass for a measured launch's work.

use super::due;
use super::enqueue::{Enqueue, own_lane, site_of};
use super::hook::{Call, Outcome};
use super::queues;
use super::session::Session;
use super::trial::Trial;
use crate::api::opencl::in_flight;
use crate::api::opencl::placement::{Next, Placement};
use crate::sys::opencl::{Queue, WaitList};
use opencl_sys::cl_command_queue;

/// What the command is.
#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Transfer,
    Launch(Option<&'a Trial<'a>>),
}

/// Keeps the command out of the launches around it, or has those marked that it runs beside.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn command<R: Outcome>(
    call: &mut Call<'_, R>,
    enqueue: &Enqueue<'_, R>,
    kind: Kind<'_>,
) -> Option<()> {
    let session = Session::running()?;
    let turn = session.queues.known(enqueue.queue as usize).map(|state| state.take_turn());
    // SAFETY: the caller vouches for the queue and the wait list.
    let (queue, wait) = unsafe {
        (
            Queue::new(call.runtime, enqueue.queue).ok()?,
            WaitList::from_raw(enqueue.wait.0, enqueue.wait.1).ok()?,
        )
    };
    let mut site = site_of(session, queue).ok()?;
    // Another thread's command can land between a launch and the reads on either side of it.
    let is_shared = turn.as_ref().is_some_and(|turn| turn.is_shared);
    let may_overlap = (is_shared || queue.is_out_of_order() || queues::are_several()) && site.device.is_cpu();
    if may_overlap && is_shared {
        site.lane = own_lane();
    }
    let counted = match session.opened_device(site.device) {
        None if may_overlap => session.device(site.device).ok()?,
        opened => opened?,
    };
    queue.check(wait).ok()?;
    let next = Next { previous: turn.and_then(|turn| turn.previous), may_delay: session.settings.serialize };
    let mut place = Placement::new(site, wait, Some(next));
    counted.selection.set().keep_out(&mut place, matches!(kind, Kind::Launch(_)));
    if may_overlap {
        counted.selection.set().watch(&mut place);
    }
    place.wait_also(due::window_ends(wait));
    let mut gates = place.submit_ahead().ok()?;
    if let Kind::Launch(Some(trial)) = kind {
        trial.pass(&mut gates);
    }
    let slot = place.event_slot()?;
    // SAFETY: the caller vouches for the arguments.
    slot.set(unsafe { enqueue.run(call, wait, &gates, true) }?).ok()?;
    place.watched().map(in_flight::keep_watched)
}

/// Notes that something has come between the last launch of `queue` and its next.
pub fn interruption(queue: cl_command_queue) -> Option<()> {
    Session::running()?.queues.known(queue as usize).map(|state| drop(state.take_turn()))
}
