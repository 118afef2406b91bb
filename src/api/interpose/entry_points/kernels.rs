//! Launches, and what decides how they are measured: builds, waits and user events.

use crate::api::interpose::due;
use crate::api::interpose::enqueue::{Enqueue, OPEN_USER_EVENTS};
use crate::api::interpose::hook::{Outcome, entry_points};
use crate::api::interpose::launch;
use crate::api::interpose::session::Session;
use crate::settings::Settings;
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
            let event = call.forward() as usize;
            OPEN_USER_EVENTS.lock().insert(event);
        }
    }

    clSetUserEventStatus(event: cl_event, status: cl_int) -> Code {
        if status <= CL_COMPLETE {
            OPEN_USER_EVENTS.lock().remove(&(event as usize));
        }
    }
}

/// # Safety
/// `sizes` must be null or have `dimensions` entries.
unsafe fn work_size(sizes: *const usize, dimensions: cl_uint) -> [u64; 3] {
    let known = |index| !sizes.is_null() && index < dimensions as usize;
    // SAFETY: only entries below `dimensions` are read.
    std::array::from_fn(|index| if known(index) { unsafe { *sizes.add(index) as u64 } } else { 0 })
}
