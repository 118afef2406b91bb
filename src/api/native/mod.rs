//! The native API of `clpmu.h`, which needs no SDK.

pub mod abi;

pub mod boundary;

pub mod device_handle;

pub mod queue;

mod listing;

pub mod group;

mod sampler;

mod library_exports;

mod device_exports;

mod group_exports;

mod sampler_exports;

mod phase_listener;

mod phase_exports;

#[cfg(feature = "interpose")]
mod collection;

/// The libraries for runtimes have no session.
#[cfg(not(feature = "interpose"))]
mod collection {
    use crate::model::error::{Error, Result};

    pub fn start() -> Result<()> {
        Err(Error::unavailable("this library cannot count every launch; load libclpmu.so.0 before it"))
    }

    pub fn flush() -> Result<bool> {
        start().map(|()| true)
    }
}

mod collection_exports;
