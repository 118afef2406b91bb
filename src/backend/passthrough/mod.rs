//! Counters of AMD's own OpenCL runtime.

/// A place on an OpenCL queue.
pub trait CommandPlace {}
