//! AMD's counter and thread-trace extensions for OpenCL, and the queue commands that they are built from.

mod abi;

pub mod failure;

pub mod in_flight;

mod event_views;

pub mod flushes;

pub mod placement;

pub mod own_events;

mod objects;

mod counter;

mod counter_exports;

mod clock_exports;

mod trace_format;

pub mod trace;

mod trace_exports;

mod bridge;

mod bridge_exports;

pub mod lookup_exports;

/// Lets go of the OpenCL objects that we no longer need, so that their queue and context can be freed.
pub fn release_finished() {
    in_flight::sweep();
    own_events::sweep();
}
