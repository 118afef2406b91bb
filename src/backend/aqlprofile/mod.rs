//! AMD GPU counters and thread trace, from aqlprofile.

pub mod chip;

pub mod named;

pub(super) mod selector;

mod plan;

mod tally;

mod batch;

mod collector;

mod gpu;

pub mod trace_settings;

pub mod trace;

pub use batch::Batch;
pub use gpu::Gpu;
