//! Counting each dispatch of an unmodified HSA program, by rewriting the packets of its queues.

mod exit;

pub mod unscheduled;

pub mod throttle;

mod scheduler;

pub mod kernels;

pub mod presence;

pub mod gpu;

pub mod dispatch;
