//! AMD's counter and thread-trace extensions for OpenCL.

mod abi;

pub mod failure;

mod objects;

mod counter;

mod counter_exports;

mod clock_exports;

mod trace_format;

pub mod trace;

mod trace_exports;

mod bridge;

mod bridge_exports;

pub mod lookup_exports;
