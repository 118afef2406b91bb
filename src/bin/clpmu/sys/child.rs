//! Running the measured program so that it starts and ends as it does without clpmu.

use super::signals;
use super::start_state::StartState;
use clpmu::report::text;
use clpmu::sys::logging::tell_user;
use libc::c_char;
use std::ffi::{CString, OsString};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// Runs a program with its arguments to its end, in the state in which this process started, but with this environment.
///
/// The outer error means that it did not start; the inner one, that it ran and left no status.
pub fn run(words: &[OsString], environment: &[CString]) -> io::Result<io::Result<ExitStatus>> {
    with_command(words, environment, |command| signals::pass_to(|| command.spawn()))
}

/// Makes this process, which has one thread, that program. It returns only if that cannot start.
pub fn replace_by(words: &[OsString], environment: &[CString]) -> io::Error {
    with_command(words, environment, |command| {
        // SAFETY: the caller has started no thread, and `environ` gets its own valid array back.
        unsafe {
            let own = environ;
            let error = command.exec();
            environ = own;
            error
        }
    })
}

/// Tells the user why a program did not start, and gives the status that a shell would.
pub fn tell_not_started(words: &[OsString], error: &io::Error) -> u8 {
    tell_user(&format_args!("cannot run '{}': {error}", text::printable(&words[0].to_string_lossy())));
    if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
}

fn with_command<T>(words: &[OsString], environment: &[CString], launch: impl FnOnce(&mut Command) -> T) -> T {
    let start = StartState::get();
    // `Command::envs` would sort the entries and drop repeated names.
    let entries = Vec::from_iter(environment.iter().map(|entry| entry.as_ptr()).chain([std::ptr::null()]));
    let entries_address = entries.as_ptr().expose_provenance();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    // SAFETY: the closure runs just before exec, in a process with one thread. It allocates nothing and takes no lock.
    // `entries` and its strings outlive the launch.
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
    launch(&mut command)
}

/// Ends this process the way the program ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    match status.signal() {
        Some(signal) => signals::end_by(signal),
        None => std::process::exit(status.code().unwrap_or(1)),
    }
}
