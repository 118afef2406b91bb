//! What the library writes and the command reads. `docs/recordings.md` gives the format.

mod codec;
mod process;
mod reader;
mod writer;

pub use reader::{Reader, files_in};
pub use writer::{LaunchCount, Writer};

/// The ending of a recording's file names.
pub const EXTENSION: &str = "clpmu";

#[cfg(test)]
pub(crate) mod tests;
