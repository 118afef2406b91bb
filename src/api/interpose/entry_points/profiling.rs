//! The life of queues. A GPU's launches need time stamps, so its queues get profiling, and the program
//! is shown the queue that it asked for.

use crate::api::info::Answer;
use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::api::interpose::session::Session;
use crate::api::interpose::{queues, unmeasured};
use crate::api::opencl::{self, flushes};
use crate::session::settings::Settings;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, Queue};
use opencl_sys::*;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;

/// The queues that have profiling only because of us, each with the list that it was asked for with.
static FORCED: ForkSafe<BTreeMap<usize, Vec<cl_queue_properties>>> = ForkSafe::new(BTreeMap::new());

const PROPERTIES_KEY: cl_queue_properties = CL_QUEUE_PROPERTIES as cl_queue_properties;

entry_points! { call if true =>
    clCreateCommandQueue(
        context: cl_context, device: cl_device_id, flags: cl_command_queue_properties, code: *mut cl_int
    ) -> cl_command_queue {
        let next = call.runtime.table().clCreateCommandQueue;
        create(call, device, flags, Vec::new(), |flags| next.map(|next| next(context, device, flags, code)));
    }

    clCreateCommandQueueWithProperties(
        context: cl_context, device: cl_device_id, properties: *const cl_queue_properties, code: *mut cl_int
    ) -> cl_command_queue {
        let next = call.runtime.table().clCreateCommandQueueWithProperties;
        let asked = read_list(properties);
        let (flags, others): (Vec<[u64; 2]>, Vec<_>) = asked.as_chunks().0.iter().partition(|[key, _]| *key == PROPERTIES_KEY);
        create(call, device, flags.last().map_or(0, |[_, flags]| *flags), asked, |flags| {
            let list = [others.as_flattened(), &[PROPERTIES_KEY, flags, 0]].concat();
            next.map(|next| next(context, device, list.as_ptr(), code))
        });
    }

    clGetCommandQueueInfo(
        queue: cl_command_queue, name: cl_command_queue_info, size: usize, value: *mut c_void, size_ret: *mut usize
    ) -> Code {
        let asked = matches!(name, CL_QUEUE_PROPERTIES | CL_QUEUE_PROPERTIES_ARRAY).then(|| forced(queue)).flatten();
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
        if !FORCED.lock().is_empty()
            && let Some(info) = call.runtime.table().clGetEventInfo
            && info(event, CL_EVENT_COMMAND_QUEUE, size_of_val(&queue), (&raw mut queue).cast(), null_mut()).succeeded()
            && forced(queue).is_some()
        {
            call.answer(CL_PROFILING_INFO_NOT_AVAILABLE);
        }
    }

    clFinish(queue: cl_command_queue) -> Code {
        if flushes::cross(|| _ = call.forward_as_program())
            && call.forward().succeeded()
            && let Ok(queue) = Queue::new(call.runtime, queue)
        {
            let _ = flushes::finish_again(queue);
        }
    }

    clReleaseCommandQueue(queue: cl_command_queue) -> Code {
        // The events that we hold would keep the queue alive.
        unmeasured::interruption(queue);
        opencl::release_finished();
    }
}

fn forced(queue: cl_command_queue) -> Option<Vec<cl_queue_properties>> {
    FORCED.lock().get(&(queue as usize)).cloned()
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
    if !Settings::requested() || device.is_null() {
        return;
    }
    // SAFETY: the caller vouches for the device.
    let needs_stamps = !unsafe { Device::new(call.runtime, device) }.is_cpu();
    let force = needs_stamps && flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) == 0;
    let made = force
        .then(|| with_flags(flags | CL_QUEUE_PROFILING_ENABLE))
        .flatten()
        .filter(|queue| queue.succeeded());
    let queue = match made {
        Some(queue) => call.answer(queue),
        None => call.forward(),
    } as usize;
    queues::note_made();
    // An earlier queue may have had this address.
    Session::running().inspect(|session| session.queues.forget(queue));
    match made {
        Some(_) => FORCED.lock().insert(queue, asked),
        None => FORCED.lock().remove(&queue),
    };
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
