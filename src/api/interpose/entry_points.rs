//! The OpenCL functions that we intercept. Each is exported for preloading and put in the layer's table.

#![allow(non_snake_case)]

use super::hook::{self, Call, Outcome};
use super::launch::{self, Arguments, OPEN_USER_EVENTS};
use super::session::Session;
use crate::api::info::Answer;
use crate::api::opencl::{self, lookup, own_events};
use crate::settings::Settings;
use crate::sync::lock;
use crate::sys::opencl::{Code, Queue, Runtime, Table};
use opencl_sys::*;
use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

/// How many loaders of one process can have us as a layer.
pub const LAYER_SLOTS: usize = 4;

/// The entry points below each of those layers.
pub static BELOW: [OnceLock<Runtime>; LAYER_SLOTS] = [const { OnceLock::new() }; LAYER_SLOTS];

/// Each entry is a function's signature, then its hook. The hook gets the call as `$call`.
macro_rules! entry_points {
    ($call:ident: $($name:ident($($argument:ident: $type:ty),*) -> $outcome:ty $hook:block)*) => {
        /// Each function's one body.
        mod hooked {
            use super::*;
            $(
                #[allow(clippy::too_many_arguments, unused_variables)]
                pub unsafe fn $name(runtime: Option<Runtime>, $($argument: $type),*) -> $outcome {
                    let Some(runtime) = runtime else { return Outcome::NO_RUNTIME };
                    let Some(next) = runtime.table().$name else { return Outcome::NO_RUNTIME };
                    // SAFETY: these are the program's own arguments, under the OpenCL function's contract.
                    unsafe { hook::intercept(runtime, &|| next($($argument),*), |$call| $hook) }
                }
            )*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $outcome {
                // SAFETY: the contract is the same.
                unsafe { hooked::$name(hook::loader(), $($argument),*) }
            }
        )*

        /// Puts our entry points for `SLOT` in `table`, wherever it has one.
        pub fn install<const SLOT: usize>(table: &mut Table) {
            $(
                unsafe extern "C" fn $name<const SLOT: usize>($($argument: $type),*) -> $outcome {
                    // SAFETY: the contract is the same.
                    unsafe { hooked::$name(BELOW[SLOT].get().copied(), $($argument),*) }
                }
                if table.$name.is_some() {
                    table.$name = Some($name::<SLOT>);
                }
            )*
        }
    };
}

type BuildCallback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

entry_points! { call:
    clEnqueueNDRangeKernel(
        queue: cl_command_queue, kernel: cl_kernel, dimensions: cl_uint,
        offset: *const usize, global: *const usize, local: *const usize,
        waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueNDRangeKernel;
        let enqueue = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, dimensions, offset, global, local, waits, wait_list, event)
        });
        let sizes = &|| [work_size(global, dimensions), work_size(local, dimensions)];
        launch::launch(call, &Arguments { queue, kernel, sizes, wait: (waits, wait_list), event, enqueue });
    }

    clEnqueueTask(
        queue: cl_command_queue, kernel: cl_kernel, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> Code {
        let next = call.runtime.table().clEnqueueTask;
        let enqueue = &|waits, wait_list, event| next.map_or(Code::NO_RUNTIME, |next| {
            next(queue, kernel, waits, wait_list, event)
        });
        let sizes = &|| [[1, 0, 0]; 2];
        launch::launch(call, &Arguments { queue, kernel, sizes, wait: (waits, wait_list), event, enqueue });
    }

    clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
        serve_extension(call, name);
    }

    clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
        serve_extension(call, name);
    }

    clGetEventInfo(event: cl_event, name: cl_event_info, size: usize, value: *mut c_void, size_ret: *mut usize) -> Code {
        if matches!(name, CL_EVENT_COMMAND_TYPE | CL_EVENT_REFERENCE_COUNT)
            && let Some(command) = own_events::command_of(event)
            && call.forward() == CL_SUCCESS
            && !value.is_null()
        {
            // One of the references is ours.
            let references = value.cast::<cl_uint>().read_unaligned().saturating_sub(1).max(1);
            let truth = if name == CL_EVENT_COMMAND_TYPE { command } else { references };
            let _ = Answer::new(size, value, size_ret).give(&truth.to_ne_bytes());
        }
    }

    clReleaseCommandQueue(queue: cl_command_queue) -> Code {
        opencl::release_finished();
        if let Some(session) = Session::running()
            && Queue::new(call.runtime, queue).is_ok_and(Queue::has_one_reference)
        {
            session.forget_queue(queue as usize);
        }
    }

    clCreateUserEvent(context: cl_context, code: *mut cl_int) -> cl_event {
        if Settings::requested() && !call.forward().is_null() {
            lock(&OPEN_USER_EVENTS).insert(call.forward() as usize);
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

    clSetUserEventStatus(event: cl_event, status: cl_int) -> Code {
        if status <= CL_COMPLETE {
            lock(&OPEN_USER_EVENTS).remove(&(event as usize));
        }
    }
}

/// # Safety
/// `name` must be null or a string.
unsafe fn serve_extension(call: &mut Call<'_, *mut c_void>, name: *const c_char) {
    // SAFETY: the caller vouches for the name.
    let ours = unsafe { lookup::clpmu_cl_extension_address(name) };
    if !ours.is_null() {
        call.answer(ours);
    }
}

/// # Safety
/// `sizes` must be null or have `dimensions` entries.
unsafe fn work_size(sizes: *const usize, dimensions: cl_uint) -> [u64; 3] {
    let known = |index| !sizes.is_null() && index < dimensions as usize;
    // SAFETY: only entries below `dimensions` are read.
    std::array::from_fn(|index| if known(index) { unsafe { *sizes.add(index) as u64 } } else { 0 })
}
