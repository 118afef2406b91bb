//! The life of queues.

use crate::api::info::Answer;
use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::backend::perf::waiters;
use crate::frontend::opencl::{cleanup, host_waits, profiling, queues, waits};
use crate::session::Session;
use crate::sys::opencl::{Code, Device};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::null_mut;

const PROPERTIES_KEY: cl_queue_properties = CL_QUEUE_PROPERTIES as cl_queue_properties;

entry_points! { call if true =>
    clCreateCommandQueue(
        context: cl_context, device: cl_device_id, flags: cl_command_queue_properties, code: *mut cl_int
    ) -> cl_command_queue {
        let next = call.runtime.table().clCreateCommandQueue;
        create(call, device, flags, Vec::new(), |flags| next.map(|next| next(context, device, flags, code)));
        waits::note_made(call.forward_as_program(), flags);
    }

    clCreateCommandQueueWithProperties(
        context: cl_context, device: cl_device_id, properties: *const cl_queue_properties, code: *mut cl_int
    ) -> cl_command_queue {
        let next = call.runtime.table().clCreateCommandQueueWithProperties;
        let asked = read_list(properties);
        let (flags, others): (Vec<[u64; 2]>, Vec<_>) = asked.as_chunks().0.iter().partition(|[key, _]| *key == PROPERTIES_KEY);
        let flags = flags.last().map_or(0, |[_, flags]| *flags);
        create(call, device, flags, asked, |flags| {
            let list = [others.as_flattened(), &[PROPERTIES_KEY, flags, 0]].concat();
            next.map(|next| next(context, device, list.as_ptr(), code))
        });
        waits::note_made(call.forward_as_program(), flags);
    }

    clGetCommandQueueInfo(
        queue: cl_command_queue, name: cl_command_queue_info, size: usize, value: *mut c_void, size_ret: *mut usize
    ) -> Code {
        let asked = matches!(name, CL_QUEUE_PROPERTIES | CL_QUEUE_PROPERTIES_ARRAY).then(|| profiling::asked_properties(queue as usize)).flatten();
        match asked {
            Some(_) if name == CL_QUEUE_PROPERTIES && call.forward().succeeded() && !value.is_null() => {
                let flags = value.cast::<cl_command_queue_properties>();
                flags.write_unaligned(flags.read_unaligned() & !CL_QUEUE_PROFILING_ENABLE);
            }
            Some(list) if name == CL_QUEUE_PROPERTIES_ARRAY => {
                let bytes: Vec<u8> = list.iter().flat_map(|word| word.to_ne_bytes()).collect();
                call.answer(Answer::new(size, value, size_ret).give(&bytes).map_or(CL_INVALID_VALUE, |()| CL_SUCCESS));
            }
            _ => {}
        }
    }

    clGetEventProfilingInfo(
        event: cl_event, name: cl_profiling_info, size: usize, value: *mut c_void, size_ret: *mut usize
    ) -> Code {
        let mut queue: cl_command_queue = null_mut();
        if profiling::any_forced()
            && let Some(info) = call.runtime.table().clGetEventInfo
            && info(event, CL_EVENT_COMMAND_QUEUE, size_of_val(&queue), (&raw mut queue).cast(), null_mut()).succeeded()
            && profiling::asked_properties(queue as usize).is_some()
        {
            call.answer(CL_PROFILING_INFO_NOT_AVAILABLE);
        }
    }

    clFinish(queue: cl_command_queue) -> Code {
        if !Session::is_barred_by_fork() {
            host_waits::record("clFinish", || {
                queues::finish(queue as usize, || waiters::during(|| call.forward_as_program())) != CL_INVALID_COMMAND_QUEUE
            });
        }
    }

    clRetainCommandQueue(queue: cl_command_queue) -> Code {
        queues::note_retained(queue as usize);
    }

    clReleaseCommandQueue(queue: cl_command_queue) -> Code {
        if !Session::is_barred_by_fork() && queues::note_released(queue as usize) {
            // First, since it flushes the queue.
            call.forward_as_program();
            cleanup::release_when_finished();
        }
    }

    clReleaseContext(context: cl_context) -> Code {
        cleanup::release_finished();
    }
}

/// # Safety
/// `device` must be null or a device.
unsafe fn create(
    call: &mut Call<'_, cl_command_queue>,
    device: cl_device_id,
    flags: cl_command_queue_properties,
    asked: Vec<cl_queue_properties>,
    with_flags: impl FnOnce(cl_command_queue_properties) -> Option<cl_command_queue>,
) {
    if device.is_null() || Session::start().is_none() {
        return;
    }
    // SAFETY: the caller vouches for the device.
    let flags = profiling::forced_flags(unsafe { Device::new(call.runtime, device) }, flags);
    let forced = flags.and_then(with_flags).filter(|queue| queue.succeeded()).map(|queue| call.answer(queue));
    if call.forward().succeeded() {
        queues::note_made(call.forward() as usize);
        profiling::note_made(call.forward() as usize, forced.map(|_| asked));
    }
}

/// A property list with its terminator, or nothing for null.
///
/// # Safety
/// `list` must be null, or pairs that end with a zero key.
unsafe fn read_list(list: *const cl_queue_properties) -> Vec<cl_queue_properties> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: each key up to the terminator is part of the list.
    unsafe {
        let pairs = (0..).take_while(|pair| *list.add(2 * pair) != 0).count();
        std::slice::from_raw_parts(list, 2 * pairs + 1).to_vec()
    }
}
