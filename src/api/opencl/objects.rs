//! The OpenCL objects that callers pass to our exports.

use super::failure::Failure;
use crate::device::{self, Profiler};
use crate::frontend::opencl::in_flight;
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Device, Queue, Runtime};
use opencl_sys::*;
use std::sync::Arc;

/// # Safety
/// `device` must be null or a device.
pub unsafe fn device_of(device: cl_device_id) -> Result<Device, Failure> {
    if device.is_null() {
        return Err(CL_INVALID_DEVICE.into());
    }
    // SAFETY: the caller vouches for a non-null device.
    Ok(unsafe { Device::new(Runtime::ambient()?, device) })
}

/// # Safety
/// `device` must be null or a device.
pub unsafe fn profiler_of(device: cl_device_id) -> Result<Arc<Profiler>, Failure> {
    // SAFETY: the contract is the same.
    Ok(device::for_opencl_device(unsafe { device_of(device) }?)?)
}

/// A queue that we can put commands on.
///
/// # Safety
/// `queue` must be null, or a queue for as long as the result is used.
pub unsafe fn host_queue(queue: cl_command_queue) -> Result<Queue, Failure> {
    refuse_after_fork()?;
    // SAFETY: the contract is the same.
    let queue = unsafe { Queue::new(Runtime::ambient()?, queue) }?;
    if queue.is_on_device() { Err(CL_INVALID_COMMAND_QUEUE.into()) } else { Ok(queue) }
}

/// Fails in a fork child of a process that has queued commands.
pub fn refuse_after_fork() -> Result<()> {
    if in_flight::is_orphaned() {
        return Err(Error::state(
            "OpenCL does not survive a fork, or its loader's exit; measure before that, or exec",
        ));
    }
    Ok(())
}
