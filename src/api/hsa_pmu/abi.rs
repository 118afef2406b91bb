//! The types and constants of `clpmu_hsa_pmu.h`. Names are those that the table's callers use.

#![allow(non_snake_case, non_upper_case_globals, dead_code)]

use crate::api::native::abi::{clpmu_device, clpmu_queue};
use std::ffi::c_void;

/// `kHsaStatusSuccess`, or the `clpmu_result` of the failure. `clpmu_last_error` has its cause.
pub type HsaStatus = i32;
/// The call did what it was asked.
pub const kHsaStatusSuccess: HsaStatus = 0;

/// A device of the native API. NULL means this process's CPU counters.
pub type HsaDevice = clpmu_device;
/// A queue of the native API. NULL means now.
pub type HsaQueue = clpmu_queue;

/// What the handles point to, in name only: they are never dereferenced.
pub struct HsaPmuObject;
/// As `HsaPmuObject`.
pub struct HsaCounterBlockObject;
/// As `HsaPmuObject`.
pub struct HsaCounterObject;

/// The counters of one device that are begun and ended together.
pub type HsaPmu = *mut HsaPmuObject;
/// One of a PMU's blocks. It lives as long as the PMU.
pub type HsaCounterBlock = *mut HsaCounterBlockObject;
/// A counter in a block. It lives until it is destroyed or its PMU is released.
pub type HsaCounter = *mut HsaCounterObject;

/// A `kHsaCounterParameter*` value.
pub type HsaCounterParameter = u32;
/// The event within the counter's block: 4 bytes, or 8.
pub const kHsaCounterParameterEventIndex: HsaCounterParameter = 0;
/// Refused: no back end can narrow a counter to some SIMDs.
pub const kHsaCounterParameterSimdMask: HsaCounterParameter = 1;
/// Refused: no back end can narrow a counter to some shader stages.
pub const kHsaCounterParameterShaderMask: HsaCounterParameter = 2;

/// A time-out that never passes.
pub const HSA_TIMEOUT_INFINITE: u32 = 0xffff_ffff;

/// The functions. Later releases add to it only at its end.
///
/// Outputs are written only on success. A list belongs to the library, and is valid until the next call
/// for the same list or the release of the PMU.
#[repr(C)]
pub struct HsaServicesApiTable {
    /// Makes a PMU with no counters.
    pub HsaCreatePmu: unsafe extern "C" fn(device: *const HsaDevice, pmu: *mut HsaPmu) -> HsaStatus,
    /// Frees a PMU with all its blocks and counters.
    pub HsaReleasePmu: extern "C" fn(pmu: HsaPmu) -> HsaStatus,
    /// The block with a number that `clpmu list` shows.
    pub HsaPmuGetCounterBlockById:
        unsafe extern "C" fn(pmu: HsaPmu, id: u32, block: *mut HsaCounterBlock) -> HsaStatus,
    /// Every block, in ascending order.
    pub HsaPmuGetAllCounterBlocks:
        unsafe extern "C" fn(pmu: HsaPmu, blocks: *mut *mut HsaCounterBlock, count: *mut u32) -> HsaStatus,
    /// Makes a counter that is disabled and has no event.
    pub HsaPmuCreateCounter:
        unsafe extern "C" fn(block: HsaCounterBlock, counter: *mut HsaCounter) -> HsaStatus,
    /// Frees a counter. The others of its window keep their results.
    pub HsaPmuDestroyCounter: extern "C" fn(block: HsaCounterBlock, counter: HsaCounter) -> HsaStatus,
    /// The block's enabled counters, oldest first.
    pub HsaPmuGetEnabledCounters: unsafe extern "C" fn(
        block: HsaCounterBlock,
        counters: *mut *mut HsaCounter,
        count: *mut u32,
    ) -> HsaStatus,
    /// Whether the counter takes part in the next window.
    pub HsaPmuCounterSetEnabled: extern "C" fn(counter: HsaCounter, enabled: bool) -> HsaStatus,
    /// Sets the event. One that is unknown or unavailable is refused at once.
    pub HsaPmuCounterSetParameter: unsafe extern "C" fn(
        counter: HsaCounter,
        parameter: HsaCounterParameter,
        size: u32,
        value: *const c_void,
    ) -> HsaStatus,
    /// Begins a window of the enabled counters. Without `reset`, it adds to their results so far.
    pub HsaPmuBegin: extern "C" fn(pmu: HsaPmu, queue: *mut HsaQueue, reset: bool) -> HsaStatus,
    /// Ends the window.
    pub HsaPmuEnd: extern "C" fn(pmu: HsaPmu, queue: *mut HsaQueue) -> HsaStatus,
    /// Waits for the window's results for up to some milliseconds; then gives `CLPMU_NOT_READY`.
    pub HsaPmuWaitForCompletion: extern "C" fn(pmu: HsaPmu, timeout_ms: u32) -> HsaStatus,
    /// The count, or `CLPMU_NOT_READY`, or the reason why there is none.
    pub HsaPmuCounterGetResult: unsafe extern "C" fn(counter: HsaCounter, result: *mut u64) -> HsaStatus,
}
