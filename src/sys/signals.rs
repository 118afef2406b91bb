//! Keeping our work from raising or taking the host's signals.

use libc::{c_int, sigset_t};

/// The calling thread's signal mask from before some signals were blocked. Dropping it restores that.
pub struct Blocked(sigset_t);

impl Blocked {
    /// Blocks every signal.
    pub fn all() -> Self {
        let mut every = set_of(&[]);
        // SAFETY: `every` is a valid set.
        unsafe { libc::sigfillset(&mut every) };
        Self::new(&every)
    }

    fn new(signals: &sigset_t) -> Self {
        let mut before = set_of(&[]);
        // SAFETY: both are valid sets.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
        Self(before)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: it is a valid set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}

/// Runs `write`, for which a closed pipe or `ulimit -f` is then an error and not the end of the process.
pub fn without_write_signals<T>(write: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let _blocked = Blocked::new(&set_of(&SIGNALS));
    let were_pending = SIGNALS.map(is_pending);
    let outcome = write();
    // One that was pending already is the host's, and so is one that came with no failure of ours.
    for (signal, _) in SIGNALS.into_iter().zip(were_pending).filter(|&(_, was)| !was && outcome.is_err()) {
        let no_wait = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the set and the time are valid, and no details are asked for.
        unsafe { libc::sigtimedwait(&set_of(&[signal]), std::ptr::null_mut(), &no_wait) };
    }
    outcome
}

fn is_pending(signal: c_int) -> bool {
    let mut pending = set_of(&[]);
    // SAFETY: `pending` is a valid set.
    unsafe { libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1 }
}

fn set_of(signals: &[c_int]) -> sigset_t {
    // SAFETY: a set is plain data, and sigemptyset initialises it.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
