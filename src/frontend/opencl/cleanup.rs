//! Settling our commands when no enqueue call may follow to do it. Their events keep a released queue and
//! context alive, and one that has failed may still hold a gate shut.

use super::{in_flight, own_events, watchdog};
use std::sync::atomic::{AtomicBool, Ordering};

/// Lets go of the events that we no longer need.
pub fn release_finished() {
    if !in_flight::is_orphaned() {
        in_flight::sweep_briefly();
        own_events::sweep();
    }
}

/// The same, now and again until nothing is pending. The program may make no further call.
pub fn release_when_finished() {
    static IS_WATCHED: AtomicBool = AtomicBool::new(false);
    release_finished();
    if in_flight::is_orphaned() || !is_pending() || IS_WATCHED.swap(true, Ordering::SeqCst) {
        return;
    }
    watchdog::add(Box::new(move || {
        // Cleared first, so that a release which comes after the last look starts a new watch.
        IS_WATCHED.store(false, Ordering::SeqCst);
        in_flight::sweep();
        own_events::sweep();
        is_pending() && !IS_WATCHED.swap(true, Ordering::SeqCst)
    }));
}

/// Whether any result or command is still to come. Results that have arrived are delivered first.
fn is_pending() -> bool {
    #[cfg(feature = "interpose")]
    if crate::session::Session::running().is_some_and(|session| session.collect_arrived()) {
        return true;
    }
    in_flight::any()
}
