//! Counting every kernel of a process.

pub mod settings;
