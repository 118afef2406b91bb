//! The types and constants of `clpmu.h`.

#![allow(non_camel_case_types, dead_code)]

use std::ffi::{c_char, c_void};

/// What a call returns: `CLPMU_OK`, `CLPMU_NOT_READY`, or a negative `CLPMU_ERROR_*`.
///
/// After an error, `clpmu_last_error` has the cause and the fix, and no output has been written.
pub type clpmu_result = i32;

/// The call did what it was asked.
pub const CLPMU_OK: clpmu_result = 0;
/// The window's result has not arrived yet.
pub const CLPMU_NOT_READY: clpmu_result = 1;
/// An argument, a handle or a setting is not valid.
pub const CLPMU_ERROR_INVALID: clpmu_result = -1;
/// No counter has this name or number.
pub const CLPMU_ERROR_UNKNOWN: clpmu_result = -2;
/// The counter exists, but cannot be counted here.
pub const CLPMU_ERROR_UNAVAILABLE: clpmu_result = -3;
/// The call does not fit the object's present state.
pub const CLPMU_ERROR_STATE: clpmu_result = -4;
/// The measurement was started, but its value cannot be had.
pub const CLPMU_ERROR_LOST: clpmu_result = -5;
/// The system or a vendor library failed.
pub const CLPMU_ERROR_SYSTEM: clpmu_result = -6;

/// Whose work a value includes: a `CLPMU_SCOPE_*`.
pub type clpmu_scope = u32;

/// The calling thread, or the threads that the caller named.
pub const CLPMU_SCOPE_THREAD: clpmu_scope = 0;
/// The runtime's worker threads, and none of the application's.
pub const CLPMU_SCOPE_WORKERS: clpmu_scope = 1;
/// Every thread of the process.
pub const CLPMU_SCOPE_PROCESS: clpmu_scope = 2;
/// Everything on the device, whichever process sent it.
pub const CLPMU_SCOPE_DEVICE: clpmu_scope = 3;

/// How far a value can be trusted: a `CLPMU_STATUS_*`, from best to worst.
pub type clpmu_status = u32;

/// Counted for the whole window and for nothing else.
pub const CLPMU_STATUS_EXACT: clpmu_status = 0;
/// Counted for part of the window, and scaled up to the whole.
pub const CLPMU_STATUS_SCALED: clpmu_status = 1;
/// Includes a share of a sample that also covers other work.
pub const CLPMU_STATUS_INTERPOLATED: clpmu_status = 2;
/// Other work ran at the same time and is included.
pub const CLPMU_STATUS_OVERLAPPED: clpmu_status = 3;
/// There is no value: it was lost.
pub const CLPMU_STATUS_LOST: clpmu_status = 4;
/// There is no value: it cannot be counted here.
pub const CLPMU_STATUS_UNAVAILABLE: clpmu_status = 5;

/// Stands where there is no block, no event or no whole number.
pub const CLPMU_NONE: u64 = 0xffff_ffff_ffff_ffff;
/// A time-out that never passes.
pub const CLPMU_WAIT_FOREVER: u64 = 0xffff_ffff_ffff_ffff;

/// Log levels, from least to most talkative.
pub const CLPMU_LOG_ERROR: u32 = 1;
/// Something was lost or worked around.
pub const CLPMU_LOG_WARN: u32 = 2;
/// A call failed, or a library was loaded.
pub const CLPMU_LOG_INFO: u32 = 3;
/// Hardware was set up.
pub const CLPMU_LOG_DEBUG: u32 = 4;
/// Every sample.
pub const CLPMU_LOG_TRACE: u32 = 5;

/// A source of counters: a GPU, or some of this process's threads.
pub struct clpmu_device;
/// Counters of one device that are read together.
pub struct clpmu_group;
/// A stream of work in which a window can begin and end.
pub struct clpmu_queue;
/// CPU counters that are read on the spot. Only one thread at a time may use it, and none after its release.
pub struct clpmu_sampler;

/// A device. Its text lives as long as the device.
///
/// In this and every other structure, the caller sets `struct_size` to its `sizeof`. Later releases add
/// fields only at the end, and write only as much as the caller has room for.
#[repr(C)]
pub struct clpmu_device_info {
    pub struct_size: usize,
    pub name: *const c_char,
    /// Why its counters cannot be listed, or NULL.
    pub reason: *const c_char,
    pub block_count: usize,
    pub event_count: usize,
}

/// A block of counters. Its text lives as long as the device.
#[repr(C)]
pub struct clpmu_block_info {
    pub struct_size: usize,
    pub name: *const c_char,
    pub block: u64,
    /// How many of the device's listed events are in it.
    pub event_count: usize,
}

/// A counter. Its text lives as long as the object that described it.
#[repr(C)]
pub struct clpmu_event_info {
    pub struct_size: usize,
    pub name: *const c_char,
    pub unit: *const c_char,
    pub description: *const c_char,
    /// Why it cannot be counted here, with the fix; or NULL if it can.
    pub reason: *const c_char,
    /// Its numbers in AMD's API, or `CLPMU_NONE` if only its name identifies it.
    pub block: u64,
    pub event: u64,
    pub scope: clpmu_scope,
    /// Always 0.
    pub reserved: u32,
}

/// One counter's result for one window.
#[repr(C)]
pub struct clpmu_value {
    pub struct_size: usize,
    /// The count; or `CLPMU_NONE` for a ratio, and when there is no value.
    pub count: u64,
    /// The same as a float; or NaN when there is no value.
    pub real: f64,
    /// Why there is no value, or NULL. It lives as long as the object that gave it.
    pub reason: *const c_char,
    /// The part of the window in which the hardware counted, from 0 to 1.
    pub fraction: f64,
    pub scope: clpmu_scope,
    pub status: clpmu_status,
}

/// What one copy of the hardware counted. The library sets `struct_size`.
#[repr(C)]
pub struct clpmu_sample {
    pub struct_size: usize,
    /// The counter's place in its group.
    pub counter: usize,
    pub block_name: *const c_char,
    /// The instance of the block.
    pub block_index: u32,
    /// The copy within the instance, such as a shader engine. It starts again on each die.
    pub sample_id: u32,
    /// The event within the block.
    pub counter_id: u64,
    pub value: u64,
}

/// Gets one sample, which is valid during the call. Returning non-zero ends the walk.
pub type clpmu_sample_callback =
    Option<unsafe extern "C" fn(sample: *const clpmu_sample, user_data: *mut c_void) -> i32>;

/// Gets one log message, on any thread. It must not call this library.
pub type clpmu_log_callback =
    Option<unsafe extern "C" fn(level: u32, message: *const c_char, user_data: *mut c_void)>;
