//! The HSA runtime and aqlprofile.

pub mod abi;

mod runtime;

mod memory;

mod signal;

mod packet;

mod queue;

mod aqlprofile;

pub use aqlprofile::{AqlProfile, Profile};
pub use queue::HardwareQueue;
pub use runtime::{Agent, Runtime};
pub use signal::Signal;
