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

#[cfg(feature = "interpose")]
pub mod record;

pub mod backend;

pub mod device;

#[cfg(feature = "interpose")]
pub mod report;

#[cfg(feature = "interpose")]
pub mod session;

// Without the interposer, only AMD's extension uses the front end, and only a part of it.
#[cfg_attr(not(feature = "interpose"), allow(dead_code))]
#[allow(unsafe_code)]
mod frontend;

#[allow(unsafe_code)]
mod api;
