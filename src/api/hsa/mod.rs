//! HSA: packets for a host to submit, and counting the dispatches of an unmodified program.

pub mod abi;

mod packets;

mod counter_exports;

mod trace_exports;

#[cfg(feature = "interpose")]
mod tool;
