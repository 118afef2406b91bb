//! Enqueue calls in which a runtime may run kernels on the calling thread. See [`waiters`].

use crate::backend::perf::waiters;
use crate::sys::fork_safe::ForkSafe;
use opencl_sys::{cl_command_queue, cl_command_queue_properties};
use std::collections::BTreeSet;

/// From `cl_intel_exec_by_local_thread`: each command of the queue runs inside its enqueue call.
const CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL: cl_command_queue_properties = 1 << 31;

/// The addresses of such queues. The runtime leaves the flag out of `CL_QUEUE_PROPERTIES`.
static THREAD_LOCAL_QUEUES: ForkSafe<BTreeSet<usize>> = ForkSafe::new(BTreeSet::new());

/// Notes that the program has made `queue` with `flags`. An earlier one may have had its address.
pub fn note_made(queue: cl_command_queue, flags: cl_command_queue_properties) {
    let mut queues = THREAD_LOCAL_QUEUES.lock();
    if flags & CL_QUEUE_THREAD_LOCAL_EXEC_ENABLE_INTEL != 0 {
        queues.insert(queue as usize);
    } else {
        queues.remove(&(queue as usize));
    }
}

/// Runs `enqueue`, which puts commands on `queue` without blocking.
#[inline]
pub fn enqueue_on<T>(queue: cl_command_queue, enqueue: impl FnOnce() -> T) -> T {
    if is_counted(queue, false) { waiters::during(enqueue) } else { enqueue() }
}

/// Makes an enqueue call that no session handles, if the calling thread must be counted during it.
pub fn forward_if_counted(queue: cl_command_queue, is_blocking: bool, forward: impl FnOnce()) {
    if is_counted(queue, is_blocking) {
        waiters::during(forward);
    }
}

#[inline]
fn is_counted(queue: cl_command_queue, is_blocking: bool) -> bool {
    waiters::are_counted() && (is_blocking || THREAD_LOCAL_QUEUES.lock().contains(&(queue as usize)))
}
