//! Queues that have profiling only because of us. The program is shown the queue that it asked for.

use super::quirks::Quirks;
use crate::device;
use crate::frontend::hsa::presence;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::Device;
use opencl_sys::*;
use std::collections::BTreeMap;

/// By address, each with the list of properties that it was asked for with.
static FORCED: ForkSafe<BTreeMap<usize, Vec<cl_queue_properties>>> = ForkSafe::new(BTreeMap::new());

/// The flags to make a queue of `device` with, if they differ from the program's `flags`.
pub fn forced_flags(
    device: Device,
    flags: cl_command_queue_properties,
) -> Option<cl_command_queue_properties> {
    let (profiler, quirks) = (device::for_opencl_device(device).ok()?, Quirks::of(device).ok()?);
    // A CPU's launches can be timed without them, but not its transfers.
    let is_useful = quirks.has_usable_stamps() && !quirks.stamps_unasked;
    let needs_stamps = (profiler.capabilities().needs_timestamps || is_useful)
        && !(presence::is_tool() && quirks.runs_on_hsa);
    (needs_stamps && flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0)
        .then_some(flags | CL_QUEUE_PROFILING_ENABLE)
}

/// Notes a new queue, with the properties that the program asked for if we changed them.
pub fn note_made(queue: usize, asked: Option<Vec<cl_queue_properties>>) {
    match asked {
        Some(asked) => FORCED.lock().insert(queue, asked),
        None => FORCED.lock().remove(&queue),
    };
}

/// Whether there is any such queue.
pub fn any_forced() -> bool {
    !FORCED.lock().is_empty()
}

/// The properties that the program asked for, if `queue` is one.
pub fn asked_properties(queue: usize) -> Option<Vec<cl_queue_properties>> {
    FORCED.lock().get(&queue).cloned()
}
