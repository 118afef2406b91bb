//! Enqueue calls in which a runtime may run kernels on the calling thread. See [`waiters`].

use crate::backend::perf::waiters;
use crate::sys::opencl::{Queue, Runtime};
use opencl_sys::cl_command_queue;

/// Runs `enqueue`, which puts commands on `queue` without blocking.
#[inline]
pub fn enqueue_on<T>(queue: Queue, enqueue: impl FnOnce() -> T) -> T {
    if queue.runs_on_caller() { waiters::during(enqueue) } else { enqueue() }
}

/// Makes an enqueue call that no session handles, if the calling thread must be counted during it.
///
/// # Safety
/// `queue` must be null or a queue of `runtime`.
pub unsafe fn forward_if_counted(
    runtime: Runtime,
    queue: cl_command_queue,
    is_blocking: bool,
    forward: impl FnOnce(),
) {
    // SAFETY: the caller vouches for the queue.
    let runs_on_caller = || unsafe { Queue::new(runtime, queue) }.is_ok_and(Queue::runs_on_caller);
    if waiters::are_counted() && (is_blocking || runs_on_caller()) {
        waiters::during(forward);
    }
}
