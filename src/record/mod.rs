//! What the library writes and the command reads. `docs/recordings.md` gives the format.

mod codec;
mod process;
mod reader;
mod source;
mod writer;

pub use reader::{Ending, Reader, files_in};
pub use writer::{LaunchCount, Writer};

/// The ending of a recording's file names.
pub const EXTENSION: &str = "clpmu";

/// The ending of the name of a launcher's temporary folder. A [`Writer`] never makes such a folder, so a
/// process that outlives the launcher cannot bring it back.
pub const TEMPORARY_FOLDER_SUFFIX: &str = ".clpmu-tmp";

/// Whether `folder` is a launcher's temporary folder.
pub fn is_temporary_folder(folder: &std::path::Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.as_encoded_bytes().ends_with(TEMPORARY_FOLDER_SUFFIX.as_bytes())
}

#[cfg(test)]
pub(crate) mod tests;
