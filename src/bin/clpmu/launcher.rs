//! Running a program with the library inside it.

use crate::arguments::Collection;
use crate::{library_path, request};
use clpmu::model::error::{Error, Result};
use clpmu::report::text;
use clpmu::session::settings::{self, Settings};
use clpmu::sys::logging;
use clpmu::sys::{child, process};
use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use tempfile::TempDir;

/// The libraries that the HSA runtime loads as it starts, with spaces between them.
const HSA_TOOLS: &str = "HSA_TOOLS_LIB";

/// A checked request to run a program.
pub struct Launcher<'a> {
    collection: &'a Collection,
    counters: Vec<String>,
    library: PathBuf,
    /// Holds the link to the library, if it needs one.
    _scratch: TempDir,
}

impl<'a> Launcher<'a> {
    /// Fails on anything that can be known to be wrong before the program starts.
    pub fn new(collection: &'a Collection) -> Result<Self> {
        let inherited = Settings::from_environment(Path::new(""))?.counters;
        let counters = match &collection.events[..] {
            [] => inherited,
            lists => settings::counter_list(&lists.join(",")).map_err(|error| error.about("-e"))?,
        };
        request::check(&counters)?;
        let scratch = scratch_folder()?;
        let library = preloadable(library_path::find()?, scratch.path())?;
        Ok(Self { collection, counters, library, _scratch: scratch })
    }

    /// Runs the program, which records into `folder`. One that cannot start gets the status that a
    /// shell would give, as an error.
    pub fn run(&self, folder: &Path) -> Result<ExitStatus, ExitStatus> {
        let mut command = Command::new(&self.collection.command[0]);
        command.args(&self.collection.command[1..]);
        command.env(settings::EVENTS, self.counters.join(","));
        command.env(settings::OUTPUT, std::path::absolute(folder).unwrap_or(folder.into()).join(""));
        command.envs(self.collection.variables());
        // Both routes: the layer sees programs that use dlsym, and preloading sees loaders without layers.
        command.env("LD_PRELOAD", put_first(self.library.as_os_str(), "LD_PRELOAD"));
        // The last layer is the nearest to the program.
        let below = process::setting(settings::LAYERS).filter(|layers| !layers.is_empty());
        command.env(
            settings::LAYERS,
            Vec::from_iter(below.into_iter().chain([self.library.clone().into()])).join(OsStr::new(":")),
        );
        let other_tools = process::setting(HSA_TOOLS).filter(|tools| !tools.is_empty());
        command.env(
            HSA_TOOLS,
            Vec::from_iter(other_tools.into_iter().chain([self.library.clone().into()]))
                .join(OsStr::new(" ")),
        );
        // From ROCm 6.1, the runtime may otherwise skip that list.
        command.env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
        // AddressSanitizer otherwise refuses to start behind a preloaded library.
        command.env("ASAN_OPTIONS", put_first("verify_asan_link_order=0".as_ref(), "ASAN_OPTIONS"));
        let ended = child::run(&mut command).map_err(|error| {
            let program = self.collection.command[0].to_string_lossy();
            logging::tell_user(&format_args!("cannot run '{}': {error}", text::printable(&program)));
            ExitStatus::from_raw(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 } << 8)
        })?;
        Ok(ended.unwrap_or_else(|error| {
            logging::tell_user(&format_args!("the program ran, but its exit status is not known: {error}"));
            ExitStatus::from_raw(1 << 8)
        }))
    }
}

fn put_first(item: &OsStr, variable: &str) -> OsString {
    let rest = process::setting(variable).filter(|rest| !rest.is_empty());
    rest.map_or(item.to_owned(), |rest| [item, &rest].join(OsStr::new(":")))
}

/// `LD_PRELOAD` splits at spaces and colons, so a path with either needs a link.
fn preloadable(library: PathBuf, scratch: &Path) -> Result<PathBuf> {
    let is_plain = |path: &Path| !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte));
    if is_plain(&library) {
        return Ok(library);
    }
    let link = scratch.join("libclpmu.so");
    if is_plain(&link) && std::os::unix::fs::symlink(&library, &link).is_ok() {
        return Ok(link);
    }
    Err(Error::invalid(format!(
        "{} cannot be preloaded, as its path has a space or a colon; set TMPDIR to a folder that has neither",
        library.display()
    )))
}

/// A private folder that is removed with the result.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("clpmu-").permissions(Permissions::from_mode(0o700)).tempdir().map_err(
        |error| {
            Error::system(format!("cannot make a temporary folder: {error}; set TMPDIR to a writable one"))
        },
    )
}

/// Keeps `scratch`, whose results could not be put where they belong, and says so in `error`.
pub fn keep_results(scratch: TempDir, error: &Error) -> Error {
    error.about(format_args!("the results are kept in {}", scratch.keep().display()))
}
