//! Running a program with the library inside it.

use crate::arguments::Collection;
use crate::environment::Environment;
use crate::messages::Messages;
use crate::survivors::{self, Survivor};
use crate::sys::child;
use crate::{library_path, oclgrind, request, temporary};
use clpmu::model::error::{Error, Result};
use clpmu::record;
use clpmu::session::settings::{self, Settings};
use clpmu::sys::logging;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// The launcher's process id. It tells our processes from those of other launchers that share a folder.
const LAUNCHER: &str = "CLPMU_LAUNCHER";

/// A checked request to run a program.
pub struct Launcher {
    command: Vec<OsString>,
    environment: Environment,
    /// What to say before the program starts.
    warnings: Vec<String>,
    /// Holds the link to the library, if it needs one.
    _link_folder: Option<temporary::Folder>,
}

impl Launcher {
    /// Fails on anything that can be known to be wrong before the program starts.
    pub fn new(collection: &Collection) -> Result<Self> {
        let mut environment = Environment::inherited();
        let (repeat, counters) =
            (Settings::from_environment(Path::new(""))?.repeat, request::counters(collection)?);
        if !collection.events.is_empty() {
            environment.set(settings::EVENTS, counters.join(","));
        }
        let repeats = collection.repetition().is_some() || repeat.is_some();
        let warnings = match collection.is_planned {
            true => Vec::new(),
            false if repeats => request::check_names(&counters).map(|_| Vec::new())?,
            false => request::check(&counters)?,
        };
        collection.variables().for_each(|(name, value)| environment.set(name, value));

        let (library, link_folder) = preloadable(library_path::find()?)?;
        // Both routes: the layer sees programs that use dlsym, and preloading sees loaders without layers.
        let command = oclgrind::with_library_first(&collection.command, &library).unwrap_or_else(|| {
            environment.prepend("LD_PRELOAD", b':', library.as_os_str());
            collection.command.clone()
        });
        // The last layer is the nearest to the program.
        environment.append(settings::LAYERS, b':', library.as_os_str());
        environment.append(settings::HSA_TOOLS, b' ', library.as_os_str());
        if environment.get(settings::HSA_LOADS_TOOLS).is_none() {
            environment.set(settings::HSA_LOADS_TOOLS, "1");
        }
        // AddressSanitizer otherwise refuses to start behind a preloaded library. Later options override this.
        environment.prepend("ASAN_OPTIONS", b':', "verify_asan_link_order=0".as_ref());
        Ok(Self { command, environment, warnings, _link_folder: link_folder })
    }

    /// Runs the program, which records into `folder`. One that cannot start gets the status that a
    /// shell would give, as an error.
    pub fn run(mut self, folder: &Path, messages: Messages) -> Result<ExitStatus, ExitStatus> {
        self.warnings.iter().for_each(|warning| messages.tell(warning));
        // The closing slash says that it is a folder.
        self.environment.set(settings::OUTPUT, std::path::absolute(folder).unwrap_or(folder.into()).join(""));
        let is_private = record::is_temporary_folder(folder);
        if !is_private {
            self.environment.set(LAUNCHER, std::process::id().to_string());
        }
        let ended = child::run(&self.command, self.environment.entries()).map_err(|error| {
            ExitStatus::from_raw(i32::from(child::tell_not_started(&self.command, &error)) << 8)
        })?;

        let unique = if is_private { settings::OUTPUT } else { LAUNCHER };
        let entry =
            [unique.as_bytes(), b"=", self.environment.get(unique).unwrap_or_default().as_bytes()].concat();
        let survivors = survivors::find(&entry, is_private.then_some(folder));
        if !survivors.is_empty() {
            messages.tell(&survivor_warning(&survivors, is_private));
        }
        Ok(ended.unwrap_or_else(|error| {
            logging::tell_user(&format_args!("the program ran, but its exit status is not known: {error}"));
            ExitStatus::from_raw(1 << 8)
        }))
    }
}

fn survivor_warning(survivors: &[Survivor], is_folder_temporary: bool) -> String {
    const LISTED: usize = 8;
    let mut list = Vec::from_iter(survivors.iter().take(LISTED).map(Survivor::to_string)).join(", ");
    if let Some(more @ 1..) = survivors.len().checked_sub(LISTED) {
        list += &format!(" and {more} more");
    }
    let who =
        if survivors.len() == 1 { format!("process {list} is") } else { format!("processes {list} are") };
    let consequence = if is_folder_temporary {
        "Later launches are not counted; keep a daemon in the foreground, or use `clpmu record` without --replay"
    } else {
        "Later launches are still added to the recording"
    };
    format!("warning: the program has ended, but {who} still running with its settings. {consequence}")
}

/// `LD_PRELOAD` splits at spaces and colons, so a path with either needs a link, and a folder to hold that.
fn preloadable(library: PathBuf) -> Result<(PathBuf, Option<temporary::Folder>)> {
    let is_plain = |path: &Path| !path.as_os_str().as_bytes().iter().any(|byte| b" :".contains(byte));
    if is_plain(&library) {
        return Ok((library, None));
    }
    let folder = temporary::Folder::new()?;
    let link = folder.path().join("libclpmu.so");
    if is_plain(&link) && std::os::unix::fs::symlink(&library, &link).is_ok() {
        return Ok((link, Some(folder)));
    }
    Err(Error::invalid(format!(
        "{} cannot be preloaded, as its path has a space or a colon; set TMPDIR to a folder that has neither",
        library.display()
    )))
}
