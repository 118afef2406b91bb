//! The reports that only the command makes. They use nothing else of the command, so the fuzzer can include them.

pub mod activity;
pub mod diff;
pub mod explanation;
pub mod findings;
pub mod html;
pub mod imbalance;
mod packing;
pub mod per_launch;
mod quantities;
pub mod ranges;
pub mod trace;
mod track;
pub mod wall;
