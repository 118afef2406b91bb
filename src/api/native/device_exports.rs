//! Devices, and what they can count.

use super::abi::*;
use super::boundary::{bad_handle, export, input_list, input_text, output, output_struct};
use super::device_handle::{self, DEVICES, Device};
use crate::device;
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use std::ffi::c_char;
use std::sync::Arc;

/// Finds every device, and gives their number. The first is this process's CPU counters.
///
/// Up to `capacity` handles are written to `devices`; release each. The others are the OpenCL devices, NVIDIA's
/// GPUs and the HSA runtime's. This starts whatever drivers are installed, which `clpmu_device_open_cpu` does not.
///
/// # Safety
/// `devices` must have room for `capacity` handles, and `count` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_list(
    devices: *mut *mut clpmu_device,
    capacity: usize,
    count: *mut usize,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers, and only `capacity` handles are written.
    export(|| unsafe {
        output(count, || {
            if devices.is_null() && capacity > 0 {
                return Err(Error::invalid(
                    "the list is NULL and its capacity is not 0; pass 0 to ask for the count",
                ));
            }
            let host = device::host();
            let mut found = vec![Arc::clone(&host)];
            found.extend(device::all_devices().into_iter().filter(|other| other.name() != host.name()));
            for gpu in [device::nvidia_devices(), device::hsa_devices()].into_iter().flatten().flatten() {
                if found.iter().all(|known| known.id() != gpu.id()) {
                    found.push(gpu);
                }
            }
            for (index, profiler) in found.iter().take(capacity).enumerate() {
                devices.add(index).write(Device::hand_out(Arc::clone(profiler)));
            }
            Ok(found.len())
        })
    })
}

/// Makes a device of some of this process's threads. `threads` holds ids from `gettid()`.
///
/// `CLPMU_SCOPE_THREAD` counts the named threads, or the calling one if there are none.
/// `CLPMU_SCOPE_WORKERS` is the same for a runtime that names its workers. `CLPMU_SCOPE_PROCESS` takes
/// no threads, and counts every one, present and future.
///
/// # Safety
/// `threads` must hold `thread_count` ids, and `device` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_open_cpu(
    scope: clpmu_scope,
    threads: *const i32,
    thread_count: usize,
    device: *mut *mut clpmu_device,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe {
        output(device, || {
            Ok(Device::hand_out(device::cpu(device_handle::coverage(
                scope,
                input_list(threads, thread_count)?,
            )?)))
        })
    })
}

/// Gives the NVIDIA GPU that CUDA calls `ordinal`, so `CUDA_VISIBLE_DEVICES` applies. It starts no other driver.
///
/// # Safety
/// `device` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_open_cuda(
    ordinal: u32,
    device: *mut *mut clpmu_device,
) -> clpmu_result {
    let open = || {
        let gpus = device::nvidia_devices()?;
        let gpu = gpus.get(ordinal as usize).ok_or_else(|| {
            Error::invalid(format!("CUDA has no GPU {ordinal}; it sees {}, and counts from 0", gpus.len()))
        })?;
        Ok(Device::hand_out(Arc::clone(gpu)))
    };
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(device, open) })
}

/// Releases a device. Its groups go on working.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_device_release(device: *mut clpmu_device) -> clpmu_result {
    export(|| DEVICES.release(device).ok_or_else(|| bad_handle("device")))
}

/// Describes a device.
///
/// # Safety
/// `info` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_describe(
    device: *const clpmu_device,
    info: *mut clpmu_device_info,
) -> clpmu_result {
    export(|| {
        let device = Device::of(device)?;
        let described = clpmu_device_info {
            struct_size: 0,
            name: device.texts.keep(device.profiler.name()),
            reason: device.texts.reason(device.catalog().err().as_ref()),
            block_count: device.blocks().len(),
            event_count: device.catalog().map_or(0, <[_]>::len),
        };
        // SAFETY: the caller vouches for `info`.
        unsafe { output_struct(info, &described) }
    })
}

/// Describes the block at `index`, which is below the device's `block_count`.
///
/// # Safety
/// `info` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_block(
    device: *const clpmu_device,
    index: usize,
    info: *mut clpmu_block_info,
) -> clpmu_result {
    export(|| {
        let device = Device::of(device)?;
        let &(block, event_count) = at(&device.blocks(), index, "blocks")?;
        let name = device.texts.keep(&device.profiler.backend().block_name(block));
        // SAFETY: the caller vouches for `info`.
        unsafe { output_struct(info, &clpmu_block_info { struct_size: 0, name, block, event_count }) }
    })
}

/// Describes the counter at `index`, which is below the device's `event_count`, and tries it.
///
/// # Safety
/// `info` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_event(
    device: *const clpmu_device,
    index: usize,
    info: *mut clpmu_event_info,
) -> clpmu_result {
    // SAFETY: the caller vouches for `info`.
    export(|| unsafe { describe(device, info, |device| at(device.catalog()?, index, "events").cloned()) })
}

/// Describes the counter called `name`, and tries it.
///
/// # Safety
/// `name` must be a string, and `info` valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_find(
    device: *const clpmu_device,
    name: *const c_char,
    info: *mut clpmu_event_info,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe { describe(device, info, |device| device.profiler.backend().find(&input_text(name)?)) })
}

/// Describes the counter with these numbers, and tries it.
///
/// # Safety
/// `info` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_device_find_number(
    device: *const clpmu_device,
    block: u64,
    event: u64,
    info: *mut clpmu_event_info,
) -> clpmu_result {
    // SAFETY: the caller vouches for `info`.
    export(|| unsafe {
        describe(device, info, |device| device.profiler.backend().find_id(CounterId { block, event }))
    })
}

/// # Safety
/// As for [`output_struct`].
unsafe fn describe(
    device: *const clpmu_device,
    info: *mut clpmu_event_info,
    choose: impl FnOnce(&Device) -> Result<Counter>,
) -> Result<()> {
    let device = Device::of(device)?;
    let counter = choose(&device)?;
    let refusal = device.profiler.backend().probe(&counter).err();
    // SAFETY: the contract is the same.
    unsafe { output_struct(info, &device.texts.event_info(&counter, refusal.as_ref())) }
}

fn at<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    items.get(index).ok_or_else(|| {
        Error::invalid(format!("the device has {} {what}, so there is none at index {index}", items.len()))
    })
}
