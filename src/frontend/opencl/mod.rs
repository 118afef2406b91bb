//! OpenCL's queues and commands, as back ends and the session see them.
//!
//! `docs/architecture.md` follows one launch through these modules. Those that serve only the session need
//! the `interpose` feature.

pub mod reentry;

pub mod user_events;

pub mod quirks;

#[cfg(feature = "interpose")]
pub mod waits;

mod watchdog;

pub mod host_calls;

pub mod in_flight;

pub mod own_events;

mod event_views;

#[cfg(feature = "interpose")]
mod stamps;

pub mod placement;

mod turns;

#[cfg(feature = "interpose")]
mod relay;

#[cfg(feature = "interpose")]
pub mod window_ends;

#[cfg(feature = "interpose")]
mod already_running;

pub mod queues;

#[cfg(feature = "interpose")]
pub mod profiling;

pub mod cleanup;

#[cfg(feature = "interpose")]
pub mod callbacks;

#[cfg(feature = "interpose")]
pub mod line_tables;

#[cfg(feature = "interpose")]
pub mod builds;

#[cfg(feature = "interpose")]
pub mod build_calls;

#[cfg(feature = "interpose")]
pub mod request;

#[cfg(feature = "interpose")]
mod command;

#[cfg(feature = "interpose")]
mod timed_command;

#[cfg(feature = "interpose")]
pub mod host_waits;

#[cfg(feature = "interpose")]
pub mod submit;

#[cfg(feature = "interpose")]
pub mod repeat;

#[cfg(feature = "interpose")]
pub mod launch;

#[cfg(feature = "interpose")]
mod command_buffers;

#[cfg(feature = "interpose")]
pub mod extension_commands;

pub mod amd_commands;
