//! The user events that the program has made and not yet set. Work that is queued may be waiting for one.

use crate::sys::fork_safe::ForkSafe;
use opencl_sys::cl_event;
use std::collections::BTreeSet;

static OPEN: ForkSafe<BTreeSet<usize>> = ForkSafe::new(BTreeSet::new());

/// Notes that the program has made one.
pub fn note_made(event: cl_event) {
    OPEN.lock().insert(event as usize);
}

/// Notes that the program has set one.
pub fn note_set(event: cl_event) {
    OPEN.lock().remove(&(event as usize));
}

/// Whether any is open.
pub fn any_open() -> bool {
    !OPEN.lock().is_empty()
}
