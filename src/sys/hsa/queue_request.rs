//! The calls for queues that only recent runtimes have. Today's HIP makes its queues with `hsa_amd_queue_create`.

#![allow(missing_docs)]

use super::abi::RawQueue;
use crate::sys::layout::vendor_structs;
use std::ffi::c_void;

vendor_structs! {
    Compute = "hsa_amd_compute_queue_params_t" {
        cu_mask: *const u32, r#type: u32, private_segment_size: u32, cu_mask_count: u32, reserved: [u32; 3],
    }
    /// One queue for `hsa_amd_queue_create` to make. `engine` is a union, of which we read only this member.
    QueueRequest = "hsa_amd_queue_create_desc_t" {
        version: u16, flags: u16, engine_type: u8, reserved_header: [u8; 3], queue_size_bytes: u32, priority: u32,
        callback: *const c_void, callback_data: *mut c_void, queue: *mut RawQueue, engine: Compute,
        traffic_class: u32, reserved: [u8; 20],
    }
}

pub const REQUEST_VERSION: u16 = 1;
pub const ENGINE_COMPUTE: u8 = 0;
pub const SLOT_ACQUIRE_SHARED_QUEUE: usize = 624;
pub const SLOT_CREATE_QUEUES: usize = 704;

/// C++ that compiles only if headers that have these calls agree with all of the above.
#[cfg(test)]
pub(super) fn assertions() -> String {
    let facts = [
        ("sizeof(hsa_amd_queue_create_desc_t)", size_of::<QueueRequest>()),
        ("HSA_AMD_QUEUE_CREATE_DESC_VERSION", REQUEST_VERSION.into()),
        ("HSA_AMD_QUEUE_ENGINE_COMPUTE", ENGINE_COMPUTE.into()),
        ("offsetof(AmdExtTable, hsa_amd_counted_queue_acquire_fn)", SLOT_ACQUIRE_SHARED_QUEUE),
        ("offsetof(AmdExtTable, hsa_amd_queue_create_fn)", SLOT_CREATE_QUEUES),
    ];
    let facts = facts.map(|(theirs, ours)| format!("static_assert({theirs} == {ours}, \"\");\n"));
    layout_assertions().replace("r#", "") + &facts.concat()
}
