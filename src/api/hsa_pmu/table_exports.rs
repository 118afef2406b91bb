//! The table's functions, and the one symbol that leads to them.

#![allow(non_snake_case)]

use super::abi::*;
use super::objects::{Block, Pmu, PmuCounter};
use crate::api::native::boundary::{export, export_readiness, output};
use crate::api::native::device_handle::Device;
use crate::api::native::queue::source_of;
use crate::device;
use crate::model::error::{Error, Result};
use std::ffi::c_void;
use std::time::Duration;

static TABLE: HsaServicesApiTable = HsaServicesApiTable {
    HsaCreatePmu: create_pmu,
    HsaReleasePmu: release_pmu,
    HsaPmuGetCounterBlockById: block_by_id,
    HsaPmuGetAllCounterBlocks: all_blocks,
    HsaPmuCreateCounter: create_counter,
    HsaPmuDestroyCounter: destroy_counter,
    HsaPmuGetEnabledCounters: enabled_counters,
    HsaPmuCounterSetEnabled: set_enabled,
    HsaPmuCounterSetParameter: set_parameter,
    HsaPmuBegin: begin,
    HsaPmuEnd: end,
    HsaPmuWaitForCompletion: wait_for_completion,
    HsaPmuCounterGetResult: result,
};

/// Gives the table, which lives as long as the process.
///
/// # Safety
/// `table` must be valid, and so must each pointer that is passed to the table's functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn HsaGetServicesApiTable(table: *mut *const HsaServicesApiTable) -> HsaStatus {
    // SAFETY: the caller vouches for `table`.
    export(|| unsafe { output(table, || Ok(&raw const TABLE)) })
}

unsafe extern "C" fn create_pmu(device: *const HsaDevice, pmu: *mut HsaPmu) -> HsaStatus {
    let device = || if device.is_null() { Ok(Device::new(device::host())) } else { Device::of(device) };
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(pmu, || Pmu::create(device()?)) })
}

extern "C" fn release_pmu(pmu: HsaPmu) -> HsaStatus {
    export(|| Pmu::release(pmu))
}

unsafe extern "C" fn block_by_id(pmu: HsaPmu, id: u32, block: *mut HsaCounterBlock) -> HsaStatus {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(block, || Pmu::of(pmu)?.block(id.into())) })
}

unsafe extern "C" fn all_blocks(
    pmu: HsaPmu,
    blocks: *mut *mut HsaCounterBlock,
    count: *mut u32,
) -> HsaStatus {
    // SAFETY: the caller vouches for the outputs.
    export(|| unsafe { output_list(blocks, count, || Ok(Pmu::of(pmu)?.all_blocks())) })
}

unsafe extern "C" fn create_counter(block: HsaCounterBlock, counter: *mut HsaCounter) -> HsaStatus {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(counter, || Ok(Block::of(block)?.create_counter())) })
}

extern "C" fn destroy_counter(block: HsaCounterBlock, counter: HsaCounter) -> HsaStatus {
    export(|| Block::of(block)?.destroy_counter(counter))
}

unsafe extern "C" fn enabled_counters(
    block: HsaCounterBlock,
    counters: *mut *mut HsaCounter,
    count: *mut u32,
) -> HsaStatus {
    // SAFETY: the caller vouches for the outputs.
    export(|| unsafe { output_list(counters, count, || Ok(Block::of(block)?.list_enabled())) })
}

extern "C" fn set_enabled(counter: HsaCounter, enabled: bool) -> HsaStatus {
    export(|| PmuCounter::of(counter).map(|counter| counter.set_enabled(enabled)))
}

unsafe extern "C" fn set_parameter(
    counter: HsaCounter,
    parameter: HsaCounterParameter,
    size: u32,
    value: *const c_void,
) -> HsaStatus {
    export(|| {
        let counter = PmuCounter::of(counter)?;
        if parameter != kHsaCounterParameterEventIndex {
            return Err(Error::unavailable(format!(
                "parameter {parameter} cannot be set; only the event index can"
            )));
        }
        // SAFETY: the caller vouches for `size` bytes at a non-null `value`.
        counter.set_event(unsafe {
            match (value.is_null(), size) {
                (false, 4) => value.cast::<u32>().read_unaligned().into(),
                (false, 8) => value.cast::<u64>().read_unaligned(),
                _ => {
                    return Err(Error::invalid(
                        "the event index is NULL or of an odd size; pass 4 or 8 bytes",
                    ));
                }
            }
        })
    })
}

extern "C" fn begin(pmu: HsaPmu, queue: *mut HsaQueue, reset: bool) -> HsaStatus {
    export(|| Pmu::of(pmu)?.begin((queue.addr(), &**source_of(queue)?), reset))
}

extern "C" fn end(pmu: HsaPmu, queue: *mut HsaQueue) -> HsaStatus {
    export(|| Pmu::of(pmu)?.end((queue.addr(), &**source_of(queue)?)))
}

extern "C" fn wait_for_completion(pmu: HsaPmu, timeout_ms: u32) -> HsaStatus {
    let patience = if timeout_ms == HSA_TIMEOUT_INFINITE {
        Duration::MAX
    } else {
        Duration::from_millis(timeout_ms.into())
    };
    export_readiness(|| Pmu::of(pmu)?.wait(patience))
}

unsafe extern "C" fn result(counter: HsaCounter, result: *mut u64) -> HsaStatus {
    export_readiness(|| {
        let Some(count) = PmuCounter::of(counter)?.result()? else { return Ok(false) };
        // SAFETY: the caller vouches for the output.
        unsafe { output(result, || Ok(count)) }.map(|()| true)
    })
}

/// # Safety
/// Both pointers must be null or writable.
unsafe fn output_list<T>(
    list: *mut *mut T,
    count: *mut u32,
    make: impl FnOnce() -> Result<(*mut T, u32)>,
) -> Result<()> {
    // SAFETY: the contract is the same.
    unsafe {
        output(list, || {
            let (items, length) = make()?;
            output(count, || Ok(length)).map(|()| items)
        })
    }
}
