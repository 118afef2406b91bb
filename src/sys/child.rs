//! Running the measured program so that signals and the exit status behave as they do without us.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

/// Signals that would end the launcher before it has reported.
const ENDING_SIGNALS: [i32; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];

static CHILD: AtomicI32 = AtomicI32::new(0);

/// Runs `command` to its end, and passes on the signals that are sent to the launcher meanwhile.
///
/// The outer error means that it did not start; the inner one, that it ran and left no status.
pub fn run(command: &mut Command) -> io::Result<io::Result<ExitStatus>> {
    // SAFETY: every set and action is initialised before use. `pre_exec` only restores signals, which
    // is allowed after fork. The signals stay blocked until the handler knows the child.
    unsafe {
        let (mut ending, mut mask) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigemptyset(&mut ending);
        for signal in ENDING_SIGNALS {
            libc::sigaddset(&mut ending, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &ending, &mut mask);
        // Whoever ignores this signal has the kernel throw away its children's exit statuses.
        let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        command.pre_exec(move || {
            libc::signal(libc::SIGCHLD, on_child);
            libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
            Ok(())
        });
        let child = command.spawn();
        CHILD.store(child.as_ref().map_or(0, |child| child.id() as i32), Ordering::Relaxed);

        let mut relay_action: libc::sigaction = std::mem::zeroed();
        relay_action.sa_sigaction = relay as *const () as usize;
        relay_action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        let previous = ENDING_SIGNALS.map(|signal| {
            let mut previous = std::mem::zeroed();
            libc::sigaction(signal, &relay_action, &mut previous);
            (signal, previous)
        });
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());

        let status = child.map(|mut child| child.wait());
        libc::signal(libc::SIGCHLD, on_child);
        CHILD.store(0, Ordering::Relaxed);
        for (signal, action) in previous {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
        status
    }
}

extern "C" fn relay(signal: i32, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    let child = CHILD.load(Ordering::Relaxed);
    // SAFETY: the kernel passes a valid `info`, and kill is allowed in a handler.
    unsafe {
        // The terminal signals the whole group, so the child has that one already.
        if child > 0 && (*info).si_code != libc::SI_KERNEL {
            libc::kill(child, signal);
        }
    }
}

/// Ends this process the way the child ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal() {
        // SAFETY: these calls change only this process, which is about to end.
        unsafe {
            // The child's core file is the interesting one.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        std::process::exit(128 + signal);
    }
    std::process::exit(status.code().unwrap_or(1))
}
