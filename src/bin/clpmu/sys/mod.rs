//! The system calls that only the command needs.

pub mod child;
pub mod signals;
pub mod start_state;
