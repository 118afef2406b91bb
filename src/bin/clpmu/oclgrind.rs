//! Counting a program that the `oclgrind` command starts.
//!
//! That command puts its own OpenCL library first in `LD_PRELOAD`, where it takes every call. So clpmu goes between
//! it and the program, and puts libclpmu first again.

use crate::environment::Environment;
use crate::sys::child;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// The hidden verb that runs [`preload_first`].
pub const VERB: &str = "preload-first";

const SWITCHES: [&str; 11] = [
    "--check-api",
    "--data-races",
    "--disable-pch",
    "--dump-spir",
    "--inst-counts",
    "--interactive",
    "--quick",
    "--uniform-writes",
    "--uninitialized",
    "-i",
    "-q",
];
const OPTIONS_WITH_VALUES: [&str; 11] = [
    "--build-options",
    "--compute-units",
    "--constant-mem-size",
    "--global-mem-size",
    "--local-mem-size",
    "--log",
    "--max-errors",
    "--max-wgsize",
    "--num-threads",
    "--pch-dir",
    "--plugins",
];

/// `oclgrind OPTIONS clpmu preload-first LIBRARY -- PROGRAM`, if `command` is `oclgrind OPTIONS PROGRAM`.
/// After an option that is not known, the program could be any word, and so there is none.
pub fn with_library_first(command: &[OsString], library: &Path) -> Option<Vec<OsString>> {
    Path::new(&command[0]).file_name().filter(|name| *name == "oclgrind")?;
    let mut program = 1;
    loop {
        match &*command.get(program)?.to_string_lossy() {
            option if SWITCHES.contains(&option) => program += 1,
            option if OPTIONS_WITH_VALUES.contains(&option) => program += 2,
            unknown if unknown.starts_with('-') => return None,
            _ => break,
        }
    }
    let between = [std::env::current_exe().ok()?.into(), VERB.into(), library.into(), "--".into()];
    Some([&command[..program], &between, &command[program..]].concat())
}

/// Becomes `command`, with `library` first in `LD_PRELOAD`.
pub fn preload_first(library: &Path, command: &[OsString]) -> ExitCode {
    let mut environment = Environment::inherited();
    environment.prepend("LD_PRELOAD", b':', library.as_os_str());
    child::tell_not_started(command, &child::replace_by(command, environment.entries())).into()
}
