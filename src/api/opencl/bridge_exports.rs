//! From OpenCL's objects to those of the native API.

use super::bridge::BridgedQueue;
use super::failure::Failure;
use super::objects::{host_queue, profiler_of};
use crate::api::native::abi::{CLPMU_SCOPE_WORKERS, clpmu_device, clpmu_queue, clpmu_result};
use crate::api::native::boundary::{export, input_list, input_text, output};
use crate::api::native::device_handle::{self, Device};
use crate::api::native::queue::QUEUES;
use crate::device;
use crate::sys::opencl::OwnedQueue;
use opencl_sys::{CL_INVALID_DEVICE, cl_command_queue, cl_device_id};
use std::ffi::c_char;
use std::sync::Arc;

/// Gives the native API's device for an OpenCL device. Release it with `clpmu_device_release`.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cl_device_open(
    cl_device: cl_device_id,
    device: *mut *mut clpmu_device,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe {
        output(device, || profiler_of(cl_device).map(Device::hand_out).map_err(|failure| failure.reason))
    })
}

/// Gives a queue on which groups begin and end in the order of an OpenCL queue's commands.
///
/// Both calls flush the OpenCL queue. It is kept alive until `clpmu_queue_release`.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cl_queue_open(
    command_queue: cl_command_queue,
    queue: *mut *mut clpmu_queue,
) -> clpmu_result {
    let open = || -> Result<_, Failure> {
        // SAFETY: the caller vouches for the queue.
        let owned = OwnedQueue::retain(unsafe { host_queue(command_queue) }?)?;
        Ok(QUEUES.insert(Arc::new(Box::new(BridgedQueue(owned)))))
    };
    // SAFETY: the caller vouches for `queue`.
    export(|| unsafe { output(queue, || open().map_err(|failure| failure.reason)) })
}

/// For a runtime: says that the kernels of a root device run on these threads, and on no others.
///
/// `threads` holds ids from `gettid()`, and reports call the device `name`. It makes no OpenCL call, so
/// a driver can use it while it starts. Call it before any counter or trace is made for the device:
/// those made earlier can no longer be enqueued.
///
/// # Safety
/// `name` must be a string, and `threads` must hold `thread_count` ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cl_name_workers(
    cl_device: cl_device_id,
    name: *const c_char,
    threads: *const i32,
    thread_count: usize,
) -> clpmu_result {
    export(|| {
        if cl_device.is_null() {
            return Err(Failure::from(CL_INVALID_DEVICE).reason);
        }
        // SAFETY: the caller vouches for the name and the list.
        let (name, threads) = unsafe { (input_text(name)?, input_list(threads, thread_count)?) };
        device::name_workers(
            cl_device as usize,
            name,
            device_handle::coverage(CLPMU_SCOPE_WORKERS, threads)?,
        );
        Ok(())
    })
}
