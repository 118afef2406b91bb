//! The threads of this process, and which library started each.

use super::library::{self, Library};
use crate::error::{Error, Result};
use std::io;
use std::path::PathBuf;
use std::thread::JoinHandle;

/// A kernel thread id.
pub type ThreadId = libc::pid_t;

/// The calling thread.
pub fn current() -> ThreadId {
    // SAFETY: gettid takes no argument and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as ThreadId }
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

/// Whether `thread` is a live thread of this process.
pub fn is_alive(thread: ThreadId) -> bool {
    // SAFETY: signal 0 is only a check; nothing is delivered.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread, 0) == 0 }
}

/// The thread's name, as `ps` shows it.
pub fn name(thread: ThreadId) -> io::Result<String> {
    let name = std::fs::read(format!("/proc/self/task/{thread}/comm"))?;
    Ok(String::from_utf8_lossy(&name).trim_end().to_owned())
}

/// Starts a thread of our own. It takes no signals: those are for the host's threads.
pub fn spawn<T: Send + 'static>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    // SAFETY: the sets are initialised before use, and the caller's mask is restored.
    let spawned = unsafe {
        let (mut every, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut every);
        libc::pthread_sigmask(libc::SIG_SETMASK, &every, &mut before);
        let spawned = std::thread::Builder::new().name(name.to_owned()).spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        spawned
    };
    spawned.map_err(|error| Error::system(format!("cannot start a thread: {error}; check `ulimit -u`")))
}

/// Waits for about a microsecond, so that a polling loop leaves the driver's locks to others.
pub fn pause() {
    let until = super::process::monotonic_ns() + 700;
    while super::process::monotonic_ns() < until {
        std::hint::spin_loop();
    }
}

/// Where a thread's start routine lives.
#[derive(Debug, PartialEq, Eq)]
pub enum Starter {
    /// In this file.
    File(PathBuf),
    /// Nowhere: this is the main thread, or one that has ended.
    Nobody,
    /// The thread has not yet run far enough to tell.
    NotYetKnown,
}

/// Reads start routines the way a debugger does, so it works for threads that are older than we are.
///
/// glibc publishes the routine's offset in its thread record for `libthread_db`. The kernel knows each
/// thread's robust-futex list, which lies at a fixed place in the same record.
pub struct StartRoutines {
    offset_from_list: usize,
}

impl StartRoutines {
    /// `None` before glibc 2.34, or where a sandbox refuses the calls.
    pub fn new() -> Option<Self> {
        // SAFETY: glibc defines this symbol as three integers: size in bits, count and offset.
        let [bits, _, offset] =
            unsafe { *Library::global().symbol::<*const [u32; 3]>("_thread_db_pthread_start_routine")? };
        // SAFETY: pthread_self has no preconditions.
        let record = unsafe { libc::pthread_self() } as usize;
        let list = robust_list(current())?;
        let usable = bits == usize::BITS && list.wrapping_sub(record) < 4096 && read_word(list).is_some();
        usable.then(|| Self { offset_from_list: (record + offset as usize).wrapping_sub(list) })
    }

    /// Who started `thread`.
    pub fn starter(&self, thread: ThreadId) -> Starter {
        match robust_list(thread) {
            None => Starter::Nobody,
            Some(0) => Starter::NotYetKnown,
            Some(list) => read_word(list.wrapping_add(self.offset_from_list))
                .and_then(library::file_of)
                .map_or(Starter::Nobody, Starter::File),
        }
    }
}

fn robust_list(thread: ThreadId) -> Option<usize> {
    let (mut head, mut length) = (0usize, 0usize);
    // SAFETY: both pointers are valid places for a pointer-sized result.
    let status = unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut head, &raw mut length) };
    (status == 0).then_some(head)
}

/// Reads through the kernel, because the thread may end and unmap its record at any moment.
fn read_word(address: usize) -> Option<usize> {
    let mut word = 0usize;
    let local = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: size_of::<usize>() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: size_of::<usize>() };
    // SAFETY: `local` covers `word`, and the kernel checks the remote address.
    let copied = unsafe { libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0) };
    (copied == size_of::<usize>() as isize).then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_traced_to_the_file_that_started_it() {
        let starter = std::thread::spawn(|| StartRoutines::new().unwrap().starter(current())).join().unwrap();
        assert_eq!(starter, Starter::File(library::own_file().unwrap()));
        let main_thread = std::process::id() as ThreadId;
        assert_eq!(StartRoutines::new().unwrap().starter(main_thread), Starter::Nobody);
    }
}
