//! The entry points that stand between an unmodified program and OpenCL, by `LD_PRELOAD` or as a loader layer.

mod hook;

mod entry_points;

mod layer;

mod startup;
