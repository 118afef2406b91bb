//! The signals that would end the command. While the program runs, they are passed on to it. At any other
//! time the command first removes its temporary files, and then ends by the signal.
//!
//! They are blocked and read from a descriptor by a thread of their own, so a driver's handler cannot take them.

use super::start_state::StartState;
use clpmu::sys::sync::lock;
use libc::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::{Child, ExitStatus};
use std::sync::{Mutex, OnceLock};

const ENDING_SIGNALS: [c_int; 8] = [
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGHUP,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
];

/// The `signalfd` from which the signals are read.
static PENDING: OnceLock<File> = OnceLock::new();

/// The running program's process id. Signals are read only under this lock.
static PROGRAM: Mutex<Option<libc::pid_t>> = Mutex::new(None);

/// Starts handling the signals, unless that has been done. `clean_up` runs before one of them ends the process.
///
/// Call it before any driver is loaded, so that the driver's threads block the signals too.
pub fn watch(clean_up: fn()) -> io::Result<()> {
    if PENDING.get().is_some() {
        return Ok(());
    }
    // SAFETY: the set is valid, and a descriptor that the call returns is new and has no other owner.
    let opened = unsafe {
        match libc::signalfd(-1, &set_of(&ENDING_SIGNALS), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => return Err(io::Error::last_os_error()),
            descriptor => File::from_raw_fd(descriptor),
        }
    };
    let pending = PENDING.get_or_init(|| opened);
    change_mask(libc::SIG_BLOCK, &ENDING_SIGNALS);
    let serve = move || {
        loop {
            let mut wanted = libc::pollfd { fd: pending.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the call is given one valid entry.
            unsafe { libc::poll(&mut wanted, 1, -1) };
            let program = lock(&PROGRAM);
            let Some(signal) = next_signal() else { continue };
            match *program {
                Some(program) => pass_on(&signal, program),
                None if StartState::get().shuts_out(signal.ssi_signo as c_int) => {}
                None => {
                    clean_up();
                    end_by(signal.ssi_signo as c_int)
                }
            }
        }
    };
    std::thread::Builder::new().name("clpmu-signals".to_owned()).spawn(serve).map(drop)
}

/// Waits for the program that `start` starts, which gets our signals meanwhile.
///
/// The outer error means that it did not start; the inner one, that it ran and left no status.
pub fn pass_to(start: impl FnOnce() -> io::Result<Child>) -> io::Result<io::Result<ExitStatus>> {
    // A driver may have changed this thread's mask.
    change_mask(libc::SIG_BLOCK, &ENDING_SIGNALS);
    let mut program = lock(&PROGRAM);
    let mut child = start()?;
    *program = Some(child.id() as libc::pid_t);
    drop(program);

    let status = child.wait();
    let mut program = lock(&PROGRAM);
    // Ctrl-C can end the program before our own copy of the signal is read. That must not stop the report.
    while next_signal().is_some() {}
    *program = None;
    Ok(status)
}

/// Ends this process by `signal`, with no core file.
pub fn end_by(signal: c_int) -> ! {
    // SAFETY: these calls pass no memory and change only this process, which is about to end.
    unsafe {
        // Ours could overwrite the program's, which is the interesting one.
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        change_mask(libc::SIG_UNBLOCK, &[signal]);
        libc::raise(signal);
        // The first process of a container cannot signal itself.
        libc::_exit(128 + signal)
    }
}

fn next_signal() -> Option<libc::signalfd_siginfo> {
    let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
    PENDING.get()?.read_exact(&mut bytes).ok()?;
    // SAFETY: the structure holds only integers, so any bytes of its size are a valid one.
    Some(unsafe { bytes.as_ptr().cast::<libc::signalfd_siginfo>().read_unaligned() })
}

fn pass_on(signal: &libc::signalfd_siginfo, program: libc::pid_t) {
    let number = signal.ssi_signo as c_int;
    // A terminal signals the whole process group, so the program has such a signal already. But only the
    // leader of the session hears of a hang-up.
    let goes_to_the_group = match number {
        libc::SIGINT | libc::SIGQUIT => true,
        // SAFETY: neither call takes memory.
        libc::SIGHUP => unsafe { libc::getsid(0) != libc::getpid() },
        _ => false,
    };
    if !(goes_to_the_group && signal.ssi_code == libc::SI_KERNEL) {
        // SAFETY: this takes no memory.
        unsafe { libc::kill(program, number) };
    }
}

fn change_mask(how: c_int, signals: &[c_int]) {
    // SAFETY: the set is valid, and the old mask is not asked for.
    unsafe { libc::pthread_sigmask(how, &set_of(signals), std::ptr::null_mut()) };
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: a set is plain data, and sigemptyset initialises it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}
