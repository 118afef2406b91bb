//! Launches, and what decides how they are measured: arguments, builds, waits and user events.

use crate::api::interpose::due;
use crate::api::interpose::enqueue::Enqueue;
use crate::api::interpose::hook::{Outcome, entry_points};
use crate::api::interpose::launch;
use crate::api::interpose::local_arguments;
use crate::api::interpose::session::Session;
use crate::api::interpose::user_events;
use crate::session::settings::Settings;
use crate::sys::opencl::Code;
use opencl_sys::*;
use std::ffi::{c_char, c_void};

type BuildCallback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

entry_points! { call if !Session::is_ruled_out() =>
    clEnqueueNDRangeKernel(
        queue: cl_command_queue, kernel: cl_kernel, dimensions: cl_uint,
        offset: *const usize, global: *const usize, local: *const usize,
        waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueNDRangeKernel;
        let with = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, dimensions, offset, global, local, waits, wait_list, event)
        });
        let sizes = &|| [work_size(global, dimensions), work_size(local, dimensions)];
        launch::launch(call, &Enqueue { queue, wait: (waits, wait_list), event, with }, kernel, sizes);
    }

    clEnqueueTask(
        queue: cl_command_queue, kernel: cl_kernel, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueTask;
        let with = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, waits, wait_list, event)
        });
        launch::launch(call, &Enqueue { queue, wait: (waits, wait_list), event, with }, kernel, &|| [[1, 0, 0]; 2]);
    }

    clSetKernelArg(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> Code {
        if value.is_null() && Settings::requested() {
            local_arguments::note(kernel as usize, index, size);
        }
    }

    clBuildProgram(
        program: cl_program, device_count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        notify: BuildCallback, user_data: *mut c_void
    ) -> Code {
        Session::running().inspect(|session| session.forget_build(program as usize));
    }

    clLinkProgram(
        context: cl_context, device_count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        input_count: cl_uint, inputs: *const cl_program, notify: BuildCallback, user_data: *mut c_void,
        code: *mut cl_int
    ) -> cl_program {
        Session::running().inspect(|session| session.forget_build(call.forward() as usize));
    }

    clWaitForEvents(count: cl_uint, events: *const cl_event) -> Code {
        if Session::running().is_some() && call.forward_as_program().succeeded() && !events.is_null() {
            due::await_results(std::slice::from_raw_parts(events, count as usize).iter().map(|&event| event as usize));
        }
    }

    clCreateUserEvent(context: cl_context, code: *mut cl_int) -> cl_event {
        if Settings::requested() && call.forward().succeeded() {
            user_events::note_made(call.forward());
        }
    }

    clSetUserEventStatus(event: cl_event, status: cl_int) -> Code {
        if status <= CL_COMPLETE {
            user_events::note_set(event);
        }
    }
}

/// # Safety
/// `sizes` must be null or have `dimensions` entries, unless those are more than any device has.
unsafe fn work_size(sizes: *const usize, dimensions: cl_uint) -> [u64; 3] {
    let known = |index| !sizes.is_null() && dimensions <= 3 && index < dimensions as usize;
    // SAFETY: only entries below `dimensions` are read.
    std::array::from_fn(|index| if known(index) { unsafe { *sizes.add(index) as u64 } } else { 0 })
}
