//! Samplers: CPU counters with no device, queue or window.

use super::abi::*;
use super::boundary::{export, export_inline, input_list, input_text, output, output_struct};
use super::device_handle;
use super::sampler::Sampler;
use crate::model::error::Result;
use std::ffi::c_char;

/// Makes a sampler of the named CPU counters. `scope` and `threads` are as for `clpmu_device_open_cpu`.
///
/// With no names it has six: cycles, instructions, cache-references, cache-misses, branch-instructions
/// and branch-misses. One that cannot be counted keeps its place and gives its reason. It fails if none
/// can be counted, if a name is wrong, or if descriptors run out. One of perf's groups in braces, or a wildcard,
/// takes one index for each of its events.
///
/// # Safety
/// `threads` must hold `thread_count` ids, `names` must hold `count` strings, and `sampler` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_create(
    scope: clpmu_scope,
    threads: *const i32,
    thread_count: usize,
    names: *const *const c_char,
    count: usize,
    sampler: *mut *mut clpmu_sampler,
) -> clpmu_result {
    // SAFETY: the caller vouches for the lists, the strings and the output.
    export(|| unsafe {
        output(sampler, || {
            let coverage = device_handle::coverage(scope, input_list(threads, thread_count)?)?;
            let names = input_list(names, count)?.iter().map(|&name| input_text(name));
            Sampler::hand_out(&names.collect::<Result<Vec<_>>>()?, &coverage)
        })
    })
}

/// Releases a sampler and its hardware. A fork child may release one that it inherited.
///
/// # Safety
/// `sampler` must be live, and is not afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_release(sampler: *mut clpmu_sampler) -> clpmu_result {
    // SAFETY: a live handle came from a box, and the caller gives it up.
    export(|| unsafe { Sampler::of(sampler).map(|sampler| drop(Box::from_raw(sampler))) })
}

/// Gives the number of the sampler's counters, available or not.
///
/// # Safety
/// `sampler` must be live, and `count` valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_count(
    sampler: *const clpmu_sampler,
    count: *mut usize,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe { output(count, || Ok(Sampler::of(sampler)?.member_count())) })
}

/// Describes the counter at `index`. Its `reason` is NULL if it is counted.
///
/// # Safety
/// `sampler` must be live, and `info` valid, with its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_describe(
    sampler: *const clpmu_sampler,
    index: usize,
    info: *mut clpmu_event_info,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe { output_struct(info, &Sampler::of(sampler)?.describe(index)?) })
}

/// Sets the baseline from which the next sample counts. It may be called again at any time.
///
/// # Safety
/// `sampler` must be live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_run(sampler: *mut clpmu_sampler) -> clpmu_result {
    // SAFETY: the caller vouches for the handle.
    export_inline(|| unsafe { Sampler::of(sampler) }?.counters.run())
}

/// Gives what each counter has counted since the last sample or run. The hardware is never reset.
///
/// It allocates nothing and takes no lock. When a thread samples its own hardware counters, it makes no
/// system call either, if the kernel lets user space read them.
///
/// # Safety
/// `sampler` must be live. `values` must hold `capacity` structures, which is at least the sampler's
/// count, and the first must have its `struct_size` set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_sample(
    sampler: *mut clpmu_sampler,
    values: *mut clpmu_value,
    capacity: usize,
) -> clpmu_result {
    // SAFETY: the caller vouches for the handle and the list.
    export_inline(|| unsafe { Sampler::of(sampler)?.sample(values, capacity) })
}

/// Ends sampling until the next run. The sampler keeps its hardware until it is released.
///
/// # Safety
/// `sampler` must be live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_sampler_stop(sampler: *mut clpmu_sampler) -> clpmu_result {
    // SAFETY: the caller vouches for the handle.
    export_inline(|| unsafe { Sampler::of(sampler) }?.counters.stop())
}
