//! An open event, whose number the host may close behind our back and give to a file of its own.

use super::{budget, keeper};
use crate::sys::process::Origin;
use crate::sys::threads::ThreadId;
use perf_event_open_sys::{bindings as abi, ioctls};
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicI32, Ordering};

/// A number that every system call refuses.
const FORGOTTEN: RawFd = -1;

pub struct Descriptor {
    fd: AtomicI32,
    /// The kernel gives no two events the same.
    id: u64,
    origin: Origin,
    /// `None` in a keeper's table.
    _entry: Option<budget::Entry>,
}

impl Descriptor {
    pub fn open(
        attr: &mut abi::perf_event_attr,
        thread: ThreadId,
        cpu: Option<u32>,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), abi::PERF_FLAG_FD_CLOEXEC.into());
        let leader = leader.map_or(Ok(-1), Self::verified)?;
        let fd = loop {
            // SAFETY: `attr` is a whole structure whose `size` field is right.
            match check(unsafe { perf_event_open_sys::perf_event_open(attr, thread, cpu, leader, flags) }) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break outcome?,
            }
        };
        let (moved, _entry) = (!keeper::is_current()).then(|| budget::settle(fd)).unzip();
        let fd = moved.unwrap_or(fd);
        // SAFETY: we opened `fd` just now, and nothing else holds it.
        let id = event_id(fd).inspect_err(|_| unsafe { close(fd) })?;
        Ok(Self { fd: fd.into(), id, origin: Origin::here(), _entry })
    }

    /// The kernel's id for the event.
    #[inline(always)]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The number, with no system call and so with no proof that it is still ours.
    #[inline(always)]
    pub fn unverified(&self) -> RawFd {
        self.fd.load(Ordering::Relaxed)
    }

    /// The number, if it is still this event's. Otherwise `EBADF`, and it is never used again.
    pub fn verified(&self) -> io::Result<RawFd> {
        let fd = self.unverified();
        if event_id(fd).is_ok_and(|id| id == self.id) {
            return Ok(fd);
        }
        self.fd.store(FORGOTTEN, Ordering::Relaxed);
        Err(io::Error::from_raw_os_error(libc::EBADF))
    }

    /// Starts or stops the event. A fork child gets `ESTALE`: it would start or stop its parent's.
    pub fn set_running(&self, running: bool) -> io::Result<()> {
        if !self.origin.is_here() {
            return Err(io::Error::from_raw_os_error(libc::ESTALE));
        }
        let fd = self.verified()?;
        // SAFETY: the descriptor is our event, and these requests take no pointer.
        check(unsafe { if running { ioctls::ENABLE(fd, 0) } else { ioctls::DISABLE(fd, 0) } }).map(drop)
    }

    /// Sends the event's samples to the ring of `owner`.
    pub fn set_output(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: both descriptors are our events, and this request takes no pointer.
        check(unsafe { ioctls::SET_OUTPUT(self.verified()?, owner.verified()?) }).map(drop)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Ok(fd) = self.verified() {
            // SAFETY: the descriptor is still the event that we opened.
            unsafe { close(fd) };
        }
    }
}

/// Bypasses libc, where a sanitizer would take a number in a keeper's table for one of the program's.
///
/// # Safety
/// The caller must own `fd`.
unsafe fn close(fd: RawFd) {
    // SAFETY: the caller owns `fd`.
    unsafe { libc::syscall(libc::SYS_close, fd) };
}

fn event_id(fd: RawFd) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: `id` is a valid place for the result; any other kind of file refuses the request.
    check(unsafe { ioctls::ID(fd, &mut id) }).map(|_| id)
}

fn check(status: i32) -> io::Result<i32> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
