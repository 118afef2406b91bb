//! The performance-counter layer of an OpenCL or HSA runtime.
//!
//! The stable interfaces are the C headers in `include/` and the `clpmu` command. The Rust items are
//! public only so that the command can share them.
//!
//! Each module imports only those declared before it.

#![deny(unsafe_code)]

pub mod error;

pub mod counter;

pub mod names;

pub mod filter;

mod sync;

#[allow(unsafe_code)]
pub mod sys;

pub mod logging;

pub mod backend;

pub mod metric;

pub mod profiler;

pub mod record;

pub mod report;

pub mod settings;

#[allow(unsafe_code)]
mod api;
