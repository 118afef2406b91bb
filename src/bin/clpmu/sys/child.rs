//! Running the measured program so that it starts and ends as it does without clpmu.

use super::signals;
use super::start_state::StartState;
use libc::c_char;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// Runs `program` to its end, in the state in which this process started, but with this environment.
///
/// The outer error means that it did not start; the inner one, that it ran and left no status.
pub fn run(
    program: &OsStr,
    arguments: &[OsString],
    environment: &[CString],
) -> io::Result<io::Result<ExitStatus>> {
    let start = StartState::get();
    // `Command::envs` would sort the entries and drop repeated names.
    let entries = Vec::from_iter(environment.iter().map(|entry| entry.as_ptr()).chain([std::ptr::null()]));
    let entries_address = entries.as_ptr().expose_provenance();
    let mut command = Command::new(program);
    command.args(arguments);
    // SAFETY: the closure runs in the new process just before exec. It allocates nothing and takes no lock,
    // and no other thread there can read `environ`. `entries` and its strings outlive the spawn.
    // Setting a signal to its default passes no memory.
    unsafe {
        command.pre_exec(move || {
            environ = std::ptr::with_exposed_provenance(entries_address);
            start.restore();
            Ok(())
        });
        // If this signal is ignored, or a driver handles it, the program's exit status is lost.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    start.pass_on_only_inherited_descriptors();
    signals::pass_to(|| command.spawn())
}

/// Ends this process the way the program ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    match status.signal() {
        Some(signal) => signals::end_by(signal),
        None => std::process::exit(status.code().unwrap_or(1)),
    }
}
