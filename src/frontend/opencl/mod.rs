//! OpenCL's queues and commands, as back ends and the session see them.
//!
//! `docs/architecture.md` follows one launch through these modules.

pub mod reentry;

pub mod user_events;

pub mod quirks;

mod watchdog;

pub mod host_calls;

pub mod in_flight;

pub mod own_events;

mod event_views;

pub mod placement;

mod turns;

mod relay;

pub mod window_ends;

mod already_running;

pub mod queues;

pub mod profiling;

pub mod cleanup;

pub mod callbacks;

pub mod builds;

pub mod request;

mod command;

pub mod submit;

pub mod launch;

pub mod extension_commands;

pub mod amd_commands;
