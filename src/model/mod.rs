//! The vocabulary that every other module shares. Nothing here makes a system call.

pub mod error;

pub mod counter;

pub mod names;

#[cfg(feature = "interpose")]
pub mod filter;

#[cfg(feature = "cli")]
pub mod rocprof;

pub mod metric;

pub mod code_hash;

pub mod device_id;

pub mod event;
