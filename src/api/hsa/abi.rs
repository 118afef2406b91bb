//! The types and constants of `clpmu_hsa.h`.

#![allow(non_camel_case_types, dead_code)]

use std::ffi::c_void;

/// The most packets that one call gives.
pub const CLPMU_HSA_MOST_PACKETS: usize = 4;

/// Widens a trace's limits to what today's aqlprofile accepts.
pub const CLPMU_HSA_TRACE_WIDE_LIMITS: u32 = 1;

/// A buffer for a thread trace, with its packets.
pub struct clpmu_hsa_trace;

/// One AQL packet, complete with its header and its signal.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct clpmu_hsa_packet {
    pub header: u16,
    pub body: [u16; 27],
    pub completion_signal: u64,
}

/// Packets to submit to one queue: all of them, in order and unchanged.
#[repr(C)]
pub struct clpmu_hsa_packets {
    pub count: usize,
    pub packets: [clpmu_hsa_packet; CLPMU_HSA_MOST_PACKETS],
}

/// What to trace. Zero is the default of every field but `struct_size`.
///
/// `HSA_THREAD_TRACE_SELECT_CU`, `_VMID`, `_MASK`, `_TOKEN_MASK1` and `_TOKEN_MASK2` replace the five
/// fields of those names.
#[repr(C)]
#[derive(Default)]
pub struct clpmu_hsa_trace_settings {
    pub struct_size: usize,
    /// The size of the whole buffer. Zero means 32 MiB.
    pub buffer_bytes: u64,
    /// The compute unit to trace in each shader engine, at most 15.
    pub cu: u32,
    /// 0 for this process, 1 for all, 2 for this process in detail.
    pub vmid: u32,
    /// Three of gfx9's registers. Set all or none.
    pub mask: u32,
    pub token_mask1: u32,
    pub token_mask2: u32,
    /// A bit for each shader engine to trace. Zero means all.
    pub engine_mask: u32,
    /// `CLPMU_HSA_TRACE_WIDE_LIMITS`, or 0.
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

/// What one shader engine wrote. The library sets `struct_size`.
#[repr(C)]
pub struct clpmu_hsa_trace_data {
    pub struct_size: usize,
    /// Raw hardware tokens.
    pub bytes: *const u8,
    pub size: usize,
    pub engine: u32,
    /// 1 if the engine filled its share of the buffer, so that later tokens are missing.
    pub truncated: u32,
}

/// Gets one engine's data, which is valid during the call. Returning non-zero ends the walk. It must not
/// call this library with the same trace.
pub type clpmu_hsa_trace_callback =
    Option<unsafe extern "C" fn(data: *const clpmu_hsa_trace_data, user_data: *mut c_void) -> i32>;
