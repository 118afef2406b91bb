//! The HSA runtime and aqlprofile.

pub mod abi;

pub mod queue_request;

mod runtime;

mod agent;

mod memory;

mod signal;

mod packet;

mod queue;

mod aqlprofile;

pub use agent::Agent;
pub use aqlprofile::{AqlProfile, Profile};
pub use queue::HardwareQueue;
pub use runtime::Runtime;
pub use signal::Signal;
