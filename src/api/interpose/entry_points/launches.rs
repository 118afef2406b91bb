//! Kernel launches.

use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::backend::perf::waiters;
use crate::frontend::opencl::launch::{self, work_size};
use crate::frontend::opencl::quirks::nvidia;
use crate::frontend::opencl::repeat::arguments::{self, Argument};
use crate::frontend::opencl::request::{Kind, Request};
use crate::frontend::opencl::waits;
use crate::session::Session;
use crate::sys::guard;
use crate::sys::logging::tell_user;
use crate::sys::opencl::{Code, Grid, WaitList};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

entry_points! { call if !Session::is_ruled_out() || waiters::are_counted() =>
    clEnqueueNDRangeKernel(
        queue: cl_command_queue, kernel: cl_kernel, dimensions: cl_uint,
        offset: *const usize, global: *const usize, local: *const usize,
        waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueNDRangeKernel;
        let with = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, dimensions, offset, global, local, waits, wait_list, event)
        });
        let grid = &|| {
            let [offset, global, local] = [offset, global, local].map(|sizes| work_size(sizes, dimensions));
            Grid { dimensions, offset, global, local }
        };
        submit(call, (queue, kernel), (waits, wait_list, event), with, grid);
    }

    clEnqueueTask(
        queue: cl_command_queue, kernel: cl_kernel, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueTask;
        let with = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, waits, wait_list, event)
        });
        let grid = &|| Grid { dimensions: 1, offset: None, global: Some([1, 0, 0]), local: Some([1, 0, 0]) };
        submit(call, (queue, kernel), (waits, wait_list, event), with, grid);
    }

    clSetKernelArg(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> Code {
        if value.is_null() && Session::running().is_some() {
            nvidia::note_local_argument(kernel as usize, index, size);
        }
        if arguments::are_wanted() && call.forward().succeeded() {
            let bytes = || Argument::Bytes(std::slice::from_raw_parts(value.cast(), size).to_vec());
            arguments::note(kernel as usize, index, if value.is_null() { Argument::Empty(size) } else { bytes() });
        }
    }
}

/// `with` makes the call with a wait list and a place for the event.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
unsafe fn submit(
    call: &mut Call<'_, Code>,
    (queue, kernel): (cl_command_queue, cl_kernel),
    (waits, wait_list, event): (cl_uint, *const cl_event, *mut cl_event),
    with: &dyn Fn(cl_uint, *const cl_event, *mut cl_event) -> Code,
    grid: &dyn Fn() -> Grid,
) {
    let Some(session) = Session::start_or_rule_out() else {
        static IS_TOLD: AtomicBool = AtomicBool::new(false);
        waits::forward_if_counted(queue, false, || _ = call.forward_as_program());
        if Session::is_barred_by_fork()
            && call.forward().succeeded()
            && !IS_TOLD.swap(true, Ordering::Relaxed)
        {
            tell_user(
                &"launches of a fork child are not counted if its parent had used OpenCL; fork first, or exec",
            );
        }
        return;
    };
    let runtime = call.runtime;
    let make = &mut |wait: WaitList<'_>, event, _| {
        call.answer(with(wait.as_raw().0, wait.as_raw().1, event)).succeeded()
    };
    // SAFETY: the caller vouches for the arguments.
    let submitted = guard::boundary(|| unsafe {
        let wait = WaitList::from_raw(waits, wait_list)?;
        let mut request = Request {
            runtime,
            queue,
            wait,
            event,
            is_blocking: false,
            kind: Kind::Device,
            call: make,
            blocked_on: None,
        };
        launch::submit(session, &mut request, kernel, grid)
    });
    let cause = match submitted {
        Ok(Ok(())) => return,
        Ok(Err(code)) => format!("asking about it gave OpenCL error {code}"),
        Err(bug) => bug.to_string(),
    };
    // Most often the arguments are wrong, and the runtime now gives the program its own answer.
    if call.forward().succeeded() {
        session.note_uncounted_launch(&cause);
    }
}
