//! Groups of counters and their windows.

use super::abi::*;
use super::boundary::{bad_handle, export, export_readiness, input_list, input_text, output, output_struct};
use super::device_handle::Device;
use super::group::{GROUPS, Group};
use super::queue::{self, QUEUES};
use crate::device::Profiler;
use crate::model::counter::Counter;
use crate::model::error::{Error, Result};
use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::time::Duration;

/// Makes a group of the named counters, and sets up the hardware. It fails unless all can be counted.
///
/// One of perf's groups in braces, or a wildcard, takes one index for each of its events.
///
/// # Safety
/// `names` must hold `count` strings, and `group` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_create(
    device: *const clpmu_device,
    names: *const *const c_char,
    count: usize,
    group: *mut *mut clpmu_group,
) -> clpmu_result {
    // SAFETY: the caller vouches for the list, its strings and the output.
    export(|| unsafe { output(group, || create(device, names, count, Group::new)) })
}

/// Makes a group of counters that need not fit the hardware at once, such as a GPU's stall reasons.
///
/// Run the same work `clpmu_group_passes` times, each between a begin and an end. The result comes after the last,
/// and the next begin starts again with the first pass.
///
/// # Safety
/// As for `clpmu_group_create`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_create_in_passes(
    device: *const clpmu_device,
    names: *const *const c_char,
    count: usize,
    group: *mut *mut clpmu_group,
) -> clpmu_result {
    // SAFETY: the caller vouches for the list, its strings and the output.
    export(|| unsafe { output(group, || create(device, names, count, Group::in_passes)) })
}

/// # Safety
/// `names` must hold `count` strings.
unsafe fn create(
    device: *const clpmu_device,
    names: *const *const c_char,
    count: usize,
    make: fn(&Arc<Profiler>, &[Counter]) -> Result<Group>,
) -> Result<*mut clpmu_group> {
    let profiler = &Device::of(device)?.profiler;
    // SAFETY: the caller vouches for the list and its strings.
    let counters = unsafe {
        let find = |&name| profiler.backend().find_all(&input_text(name)?);
        input_list(names, count)?.iter().map(find).collect::<Result<Vec<_>>>()?.concat()
    };
    Ok(GROUPS.insert(Arc::new(make(profiler, &counters)?)))
}

/// Makes a group of what `clpmu stat -e` takes: counters, metrics and sets, with commas between them. An empty list
/// is the device's default set.
///
/// The group has each counter that is named or needed, and then each metric. One that cannot be counted keeps its
/// place, and reads as `CLPMU_STATUS_UNAVAILABLE`. A mistyped name is an error. On a GPU the group may have several
/// passes, as one from `clpmu_group_create_in_passes` does. The metric `time` is the length of the window.
///
/// # Safety
/// `list` must be a string, and `group` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_create_from_list(
    device: *const clpmu_device,
    list: *const c_char,
    group: *mut *mut clpmu_group,
) -> clpmu_result {
    // SAFETY: the caller vouches for the list and the output.
    export(|| unsafe {
        output(group, || {
            Ok(GROUPS.insert(Arc::new(Group::from_list(&Device::of(device)?.profiler, &input_text(list)?)?)))
        })
    })
}

/// Gives the number of the group's counters and metrics, available or not.
///
/// # Safety
/// `count` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_count(group: *const clpmu_group, count: *mut usize) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(count, || Ok(Group::of(group)?.count())) })
}

/// Describes the counter or metric at `index`, under the name that a report would show.
///
/// # Safety
/// `info` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_describe(
    group: *const clpmu_group,
    index: usize,
    info: *mut clpmu_event_info,
) -> clpmu_result {
    export(|| {
        let group = Group::of(group)?;
        let (counter, refusal) = group.describe(index)?;
        let counter = &Counter { name: counter.label(), ..counter.clone() };
        // SAFETY: the caller vouches for `info`.
        unsafe { output_struct(info, &group.texts.event_info(counter, refusal)) }
    })
}

/// Gives how many windows make one result. That is always 1 for a group from `clpmu_group_create`.
///
/// # Safety
/// `passes` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_passes(group: *const clpmu_group, passes: *mut usize) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(passes, || Ok(Group::of(group)?.passes())) })
}

/// Releases a group. A window that is still queued keeps the hardware until it has ended.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_group_release(group: *mut clpmu_group) -> clpmu_result {
    export(|| GROUPS.release(group).ok_or_else(|| bad_handle("group")))
}

/// Begins a window after the work that is on `queue`, or now if `queue` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_group_begin(group: *mut clpmu_group, queue: *mut clpmu_queue) -> clpmu_result {
    export(|| Group::of(group)?.begin(&**queue::source_of(queue)?))
}

/// Ends the window after the work that is on `queue`, or now if `queue` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_group_end(group: *mut clpmu_group, queue: *mut clpmu_queue) -> clpmu_result {
    export(|| Group::of(group)?.end(&**queue::source_of(queue)?))
}

/// Gives `CLPMU_OK` if the ended window's result has arrived, else `CLPMU_NOT_READY`. It never waits.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_group_poll(group: *const clpmu_group) -> clpmu_result {
    clpmu_group_wait(group, 0)
}

/// The same, after waiting for up to `timeout_ns`.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_group_wait(group: *const clpmu_group, timeout_ns: u64) -> clpmu_result {
    export_readiness(|| Group::of(group)?.wait(Duration::from_nanos(timeout_ns)))
}

/// Reads the counter at `index` in the last window, or gives `CLPMU_NOT_READY`.
///
/// A value that was lost is read successfully, with its status and reason.
///
/// # Safety
/// `value` must be valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_read(
    group: *const clpmu_group,
    index: usize,
    value: *mut clpmu_value,
) -> clpmu_result {
    export_readiness(|| {
        let group = Group::of(group)?;
        let Some((counter, reading)) = group.reading(index)? else { return Ok(false) };
        // SAFETY: the caller vouches for `value`.
        unsafe { output_struct(value, &group.texts.value(&reading, counter.scope)) }.map(|()| true)
    })
}

/// Calls `callback` for each sample of the last window, or gives `CLPMU_NOT_READY`.
///
/// A counter's samples add up to its count. If any value was lost, it calls nothing and fails.
///
/// # Safety
/// `callback` must be callable with `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_group_for_each_sample(
    group: *const clpmu_group,
    callback: clpmu_sample_callback,
    user_data: *mut c_void,
) -> clpmu_result {
    export_readiness(|| {
        let group = Group::of(group)?;
        let callback = callback.ok_or_else(|| Error::invalid("the callback is NULL; pass a function"))?;
        let Some(parts) = group.parts()? else { return Ok(false) };
        for part in parts {
            let sample = clpmu_sample {
                struct_size: size_of::<clpmu_sample>(),
                counter: part.counter,
                block_name: group.texts.keep(&part.block_name),
                block_index: part.block_index,
                sample_id: part.sample_id,
                counter_id: part.counter_id,
                value: part.value,
            };
            // SAFETY: the caller vouches for the callback, and the sample outlives the call.
            if unsafe { callback(&sample, user_data) } != 0 {
                break;
            }
        }
        Ok(true)
    })
}

/// Releases a queue handle. The queue that it stands for is not affected.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_queue_release(queue: *mut clpmu_queue) -> clpmu_result {
    export(|| QUEUES.release(queue).ok_or_else(|| bad_handle("queue")))
}
