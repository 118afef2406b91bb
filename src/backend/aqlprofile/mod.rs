//! AMD GPU counters, from aqlprofile.

/// A place on a hardware queue.
pub trait PacketPlace {}
