//! Standing between an unmodified program and OpenCL, by `LD_PRELOAD` or as a loader layer.

mod hook;

pub mod kernels;

mod due;

mod queues;

mod user_events;

mod local_arguments;

mod sink;

mod trial;

pub mod session;

mod enqueue;

mod unmeasured;

mod launch;

mod interval;

mod entry_points;

mod layer;

mod startup;
