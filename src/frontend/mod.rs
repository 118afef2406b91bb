//! Translating each API's queues and commands for the session and the back ends.

#[cfg(feature = "interpose")]
pub mod hsa;

pub mod opencl;
