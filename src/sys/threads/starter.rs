//! Which library started a thread.

use super::{ThreadId, current};
use crate::sys::library::{self, Library};
use std::io;
use std::path::PathBuf;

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
        let list = robust_list(current()).ok()?;
        let usable = bits == usize::BITS && list.wrapping_sub(record) < 4096 && read_word(list).is_ok();
        usable.then(|| Self { offset_from_list: (record + offset as usize).wrapping_sub(list) })
    }

    /// Who started `thread`. A failure to find out is an error, since it may be one of a pool.
    pub fn starter(&self, thread: ThreadId) -> io::Result<Starter> {
        if thread == std::process::id() as ThreadId {
            return Ok(Starter::Nobody);
        }
        let routine = match robust_list(thread) {
            Ok(0) => return Ok(Starter::NotYetKnown),
            list => list.and_then(|list| read_word(list.wrapping_add(self.offset_from_list))),
        };
        match routine {
            Ok(address) => Ok(library::file_of(address).map_or(Starter::Nobody, Starter::File)),
            Err(error) if matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EFAULT)) => {
                Ok(Starter::Nobody)
            }
            Err(error) => Err(error),
        }
    }
}

fn robust_list(thread: ThreadId) -> io::Result<usize> {
    let (mut head, mut length) = (0usize, 0usize);
    // SAFETY: both pointers are valid places for a pointer-sized result.
    let status = unsafe { libc::syscall(libc::SYS_get_robust_list, thread, &raw mut head, &raw mut length) };
    if status == 0 { Ok(head) } else { Err(io::Error::last_os_error()) }
}

/// Reads through the kernel, because the thread may end and unmap its record at any moment.
fn read_word(address: usize) -> io::Result<usize> {
    let mut word = 0usize;
    let local = libc::iovec { iov_base: (&raw mut word).cast(), iov_len: size_of::<usize>() };
    let remote = libc::iovec { iov_base: address as *mut _, iov_len: size_of::<usize>() };
    // SAFETY: `local` covers `word`, and the kernel checks the remote address.
    match unsafe { libc::process_vm_readv(current(), &local, 1, &remote, 1, 0) } {
        -1 => Err(io::Error::last_os_error()),
        copied if copied == size_of::<usize>() as isize => Ok(word),
        _ => Err(io::Error::from_raw_os_error(libc::EFAULT)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_traced_to_the_file_that_started_it() {
        let starter = std::thread::spawn(|| StartRoutines::new().unwrap().starter(current())).join().unwrap();
        assert_eq!(starter.unwrap(), Starter::File(library::own_file().unwrap()));
        let main_thread = std::process::id() as ThreadId;
        assert_eq!(StartRoutines::new().unwrap().starter(main_thread).unwrap(), Starter::Nobody);
    }
}
