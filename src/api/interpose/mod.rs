//! Standing between an unmodified program and OpenCL, by `LD_PRELOAD` or as a loader layer.

mod hook;

mod kernels;

mod queues;

mod sink;

mod session;

mod launch;

mod entry_points;

mod layer;

mod startup;
