//! Counting every kernel of a process. It knows no OpenCL or HSA type: front ends hand it [`Command`]s.
//!
//! This is the only place that numbers, filters and records launches.

pub mod settings;

mod command;

pub mod phase;

mod numbering;

mod tally;

mod sink;

mod activities;

mod repeat;

mod sampling;

mod device_session;

mod interval;

mod lifetime;

pub use activities::{Activities, Begun};
pub use command::{
    Build, Command, Correction, Enqueued, Repeatable, Replica, Shape, StampReceiver, Stamps, Work,
};
pub use device_session::DeviceSession;
pub use lifetime::Session;
