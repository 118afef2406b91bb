//! The native API of `clpmu.h`, which needs no SDK.

pub mod abi;

pub mod boundary;

pub mod device_handle;

pub mod queue;

pub mod group;

mod sampler;

mod library_exports;

mod device_exports;

mod group_exports;

mod sampler_exports;

mod phase_listener;

mod phase_exports;
