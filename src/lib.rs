//! The performance-counter layer of an OpenCL or HSA runtime.
//!
//! The stable interfaces are the C headers in `include/` and the `clpmu` command. The Rust items are
//! public only so that the command can share them.
//!
//! Each module imports only those declared before it.

#![deny(unsafe_code)]

pub mod model;

#[allow(unsafe_code)]
pub mod sys;

pub mod record;

pub mod backend;

pub mod device;

pub mod report;

pub mod session;

#[allow(unsafe_code)]
mod api;
