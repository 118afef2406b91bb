//! AMD GPU counters and thread trace, from aqlprofile.

pub mod chip;

mod limits;

mod topology;

pub(super) mod named;

pub mod definitions_file;

pub(super) mod selector;

mod installed;

pub(super) mod names;

mod expression;

mod derived;

mod power;

mod plan;

mod tally;

mod batch;

pub(super) mod loan;

mod collector;

mod gpu;

mod absent;

pub mod trace_settings;

pub mod trace;

pub use absent::AbsentGpu;
pub use batch::Batch;
pub use gpu::Gpu;
