//! The events that our commands have given to the program.
//!
//! The runtime knows them as native kernels or barriers, so we remember which command each stands for.
//! We hold a reference until the program has none, so that no other event can take its address.

use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::Event;
use opencl_sys::{cl_command_type, cl_event};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const SHORTEST_SWEEP: usize = 32;

static EVENTS: ForkSafe<BTreeMap<usize, (Arc<Event>, cl_command_type)>> = ForkSafe::new(BTreeMap::new());
/// The length at which to look for events that the program has released. It is 0 until there is any.
static NEXT_SWEEP: AtomicUsize = AtomicUsize::new(0);

/// Gives `event` to the program as the event of `command`, if it asked for one.
///
/// # Safety
/// `place` must be null or writable.
pub unsafe fn hand_out(event: Event, command: cl_command_type, place: *mut cl_event) {
    if place.is_null() {
        return;
    }
    // SAFETY: the caller vouches for `place`.
    unsafe { place.write(event.share()) };
    let mut events = EVENTS.lock();
    events.insert(event.raw() as usize, (Arc::new(event), command));
    let due = events.len() >= NEXT_SWEEP.fetch_max(SHORTEST_SWEEP, Ordering::Relaxed).max(SHORTEST_SWEEP);
    drop(events);
    if due {
        sweep();
    }
}

/// Whether any event has ever been given out.
#[inline]
pub fn any() -> bool {
    NEXT_SWEEP.load(Ordering::Relaxed) != 0
}

/// Lets go of `event`, which the program has just released, if it is ours and nobody else holds it.
pub fn note_released(event: cl_event) {
    let held = EVENTS.lock().get(&(event as usize)).map(|(event, _)| Arc::clone(event));
    if held.as_ref().is_some_and(|held| !held.is_shared()) {
        EVENTS.lock().remove(&(event as usize));
    }
}

/// The command that `event` stands for, if it is one of ours.
pub fn command_of(event: cl_event) -> Option<cl_command_type> {
    if !any() {
        return None;
    }
    EVENTS.lock().get(&(event as usize)).map(|&(_, command)| command)
}

/// Lets go of the events that nobody else holds.
pub fn sweep() {
    if !any() || super::in_flight::is_orphaned() {
        return;
    }
    let mut held: Vec<Arc<Event>> = EVENTS.lock().values().map(|(event, _)| Arc::clone(event)).collect();
    held.retain(|event| !event.is_shared());
    let mut events = EVENTS.lock();
    for released in &held {
        events.remove(&(released.raw() as usize));
    }
    NEXT_SWEEP.store((events.len() * 2).max(SHORTEST_SWEEP), Ordering::Relaxed);
}
