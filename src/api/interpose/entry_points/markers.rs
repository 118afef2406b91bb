//! Markers and barriers, which do no work but change what later commands wait for.

use crate::api::interpose::hook::{Call, entry_points};
use crate::frontend::opencl::submit::with_target;
use crate::session::Session;
use crate::sys::opencl::{Code, WaitList};
use opencl_sys::*;

entry_points! { call if !Session::is_ruled_out() =>
    clEnqueueMarkerWithWaitList(queue: cl_command_queue, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event) -> Code {
        let next = call.runtime.table().clEnqueueMarkerWithWaitList;
        mark(call, (queue, waits, wait_list), false, |waits, list| next.map(|next| next(queue, waits, list, event)));
    }

    clEnqueueBarrierWithWaitList(queue: cl_command_queue, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event) -> Code {
        let next = call.runtime.table().clEnqueueBarrierWithWaitList;
        mark(call, (queue, waits, wait_list), true, |waits, list| next.map(|next| next(queue, waits, list, event)));
    }

    clEnqueueWaitForEvents(queue: cl_command_queue, waits: cl_uint, wait_list: *const cl_event) -> Code {
        let next = call.runtime.table().clEnqueueWaitForEvents;
        mark(call, (queue, waits, wait_list), true, |waits, list| next.map(|next| next(queue, waits, list)));
    }

    clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> Code {
        mark(call, (queue, 0, std::ptr::null()), false, |_, _| None);
    }

    clEnqueueBarrier(queue: cl_command_queue) -> Code {
        mark(call, (queue, 0, std::ptr::null()), true, |_, _| None);
    }
}

/// `with` makes the call with a wait list, or gives `None` to have it forwarded as it came.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
unsafe fn mark(
    call: &mut Call<'_, Code>,
    (queue, waits, wait_list): (cl_command_queue, cl_uint, *const cl_event),
    is_barrier: bool,
    with: impl FnOnce(cl_uint, *const cl_event) -> Option<Code>,
) -> Option<()> {
    // SAFETY: the caller vouches for the wait list.
    let (session, wait) = (Session::running()?, unsafe { WaitList::from_raw(waits, wait_list) }.ok()?);
    let queue = (call.runtime, queue);
    let make = |wait: WaitList<'_>| match with(wait.as_raw().0, wait.as_raw().1) {
        Some(code) => _ = call.answer(code),
        None => _ = call.forward(),
    };
    // SAFETY: the caller vouches for the queue.
    unsafe { with_target(session, queue, |target| target.submit_marker(wait, is_barrier, make)) }.ok()
}
