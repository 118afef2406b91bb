//! The threads of this process.

mod starter;

pub use starter::{StartRoutines, Starter};

use crate::model::error::{Error, Result};
use std::io;
use std::thread::JoinHandle;

/// A kernel thread id.
pub type ThreadId = libc::pid_t;

/// The calling thread.
pub fn current() -> ThreadId {
    // SAFETY: gettid takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
}

/// The user as whom the calling thread makes files.
pub fn user() -> u32 {
    // SAFETY: geteuid takes no argument and cannot fail.
    unsafe { libc::geteuid() }
}

/// How often the calling thread has left its processor, willingly or not.
pub fn context_switches() -> u64 {
    // SAFETY: `rusage` is plain data, and a valid place for the result.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage
    };
    (usage.ru_nvcsw + usage.ru_nivcsw) as u64
}

/// Every thread of the process, in ascending order.
pub fn all() -> io::Result<Vec<ThreadId>> {
    let mut threads = Vec::new();
    for entry in std::fs::read_dir("/proc/self/task")? {
        threads.extend(entry?.file_name().to_str().and_then(|name| name.parse::<ThreadId>().ok()));
    }
    threads.sort_unstable();
    Ok(threads)
}

/// Whether `thread` is a live thread of this process. If a sandbox will not say, it is taken to be.
pub fn is_alive(thread: ThreadId) -> bool {
    // SAFETY: signal 0 is only a check; nothing is delivered.
    let status = unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, 0) };
    status == 0 || !matches!(io::Error::last_os_error().raw_os_error(), Some(libc::ESRCH | libc::EINVAL))
}

/// The thread's name, as `ps` shows it.
pub fn name(thread: ThreadId) -> io::Result<String> {
    let name = std::fs::read(format!("/proc/self/task/{thread}/comm"))?;
    Ok(String::from_utf8_lossy(&name).trim_end().to_owned())
}

/// For how long the thread has been ready to run but had no processor, if the system keeps track.
pub fn waited_for_processor_ns(thread: ThreadId) -> Option<u64> {
    std::fs::read_to_string(format!("/proc/self/task/{thread}/schedstat"))
        .ok()?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()
}

/// Starts a thread of our own. It takes no signals: those are for the host's threads.
pub fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    // With no size given, Rust takes one from the environment, even in a set-uid program.
    const STACK_BYTES: usize = 2 << 20;
    let _blocked = super::signals::Blocked::all();
    let body = || super::sanitizer::run_as(true, body);
    let spawned = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(body);
    spawned.map_err(|error| Error::system(format!("cannot start a thread: {error}; check `ulimit -u`")))
}

/// Waits for about a microsecond, so that a polling loop leaves the driver's locks to others.
pub fn pause() {
    let until = super::process::monotonic_ns() + 700;
    while super::process::monotonic_ns() < until {
        std::hint::spin_loop();
    }
}
