//! Agents, queues and the packets of a group.

use super::abi::*;
use super::packets::HostQueue;
use crate::api::native::abi::{clpmu_device, clpmu_group, clpmu_queue, clpmu_result};
use crate::api::native::boundary::{export, export_readiness, output};
use crate::api::native::device_handle::Device;
use crate::api::native::group::Group;
use crate::api::native::queue::QUEUES;
use crate::backend::aqlprofile::Gpu;
use crate::device;
use crate::model::error::Error;
use crate::sys::hsa::{HardwareQueue, Runtime};
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

/// Makes a device of a GPU. `agent` is the `handle` of its `hsa_agent_t`.
///
/// From the first call that takes an agent, the library keeps one reference to the HSA runtime.
///
/// # Safety
/// `device` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_device_open(agent: u64, device: *mut *mut clpmu_device) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe {
        output(device, || Ok(Device::hand_out(device::for_hsa_agent(Runtime::get()?.gpu(agent)?)?)))
    })
}

/// Makes a queue on which `clpmu_group_begin` and `clpmu_group_end` submit their own packets.
///
/// # Safety
/// `hsa_queue` must be an `hsa_queue_t` of `agent` that outlives the handle, and `queue` must be valid. If
/// it is of type `HSA_QUEUE_TYPE_SINGLE`, nobody else may write to it during those calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_queue_open(
    agent: u64,
    hsa_queue: *mut c_void,
    queue: *mut *mut clpmu_queue,
) -> clpmu_result {
    // SAFETY: the caller vouches for the queue and the output.
    export(|| unsafe {
        output(queue, || {
            let hardware = HardwareQueue::new(Runtime::get()?.gpu(agent)?, hsa_queue.cast())?;
            Ok(QUEUES.insert(Arc::new(Box::new(hardware))))
        })
    })
}

/// Begins a window, and gives the packets that the host must submit before the work.
///
/// `hsa_queue` only tells the host's queues apart, and is not read. A GPU counts one window at a time, so
/// this fails while another is open, or has not finished on another queue.
///
/// # Safety
/// `before` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_group_begin(
    group: *mut clpmu_group,
    hsa_queue: *const c_void,
    before: *mut clpmu_hsa_packets,
) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe {
        output(before, || HostQueue::gather(hsa_queue.addr() as u64, |queue| Group::of(group)?.begin(queue)))
    })
}

/// Ends the window, and gives the packets that the host must submit after the work.
///
/// A begin and an end are one packet each, which waits for the queue's kernels even if the host clears its
/// barrier bit. The end carries the library's signal, by which `clpmu_group_wait` learns of the result.
/// A host that needs a signal of its own adds a barrier packet.
///
/// # Safety
/// `after` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_group_end(
    group: *mut clpmu_group,
    hsa_queue: *const c_void,
    after: *mut clpmu_hsa_packets,
) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe {
        output(after, || HostQueue::gather(hsa_queue.addr() as u64, |queue| Group::of(group)?.end(queue)))
    })
}

/// Waits up to `timeout_ns` until the GPU has run every window that has been ended on it, so that a begin is
/// not refused for one of them. It gives `CLPMU_NOT_READY` if the time runs out.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_hsa_wait_for_windows(agent: u64, timeout_ns: u64) -> clpmu_result {
    export_readiness(|| {
        Ok(Gpu::of(Runtime::get()?.gpu(agent)?)?.wait_for_windows(Duration::from_nanos(timeout_ns)))
    })
}

/// Submits packets, for a host that has no code of its own for that.
///
/// # Safety
/// `hsa_queue` must be an `hsa_queue_t` of `agent`, and `packets` must be as this library gave them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_submit(
    agent: u64,
    hsa_queue: *mut c_void,
    packets: *const clpmu_hsa_packets,
) -> clpmu_result {
    export(|| {
        // SAFETY: the caller vouches for both pointers.
        let (queue, packets) =
            unsafe { (HardwareQueue::new(Runtime::get()?.gpu(agent)?, hsa_queue.cast())?, packets.as_ref()) };
        let packets = packets
            .ok_or_else(|| Error::invalid("the packets are NULL; pass those that a call gave"))?
            .to_vec()?;
        queue.await_room(CLPMU_HSA_MOST_PACKETS).map(|()| queue.submit(&packets))
    })
}
