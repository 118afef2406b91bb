//! AMD GPU counters, from aqlprofile.

pub mod chip;
pub mod named;

/// A place on a hardware queue.
pub trait PacketPlace {}
