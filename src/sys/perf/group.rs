//! Events that are scheduled and read together.

use super::registers::{self, Registers};
use super::{Descriptor, Encoding, MEMBER_WORDS};
use crate::sys::process::{Origin, monotonic_ns};
use crate::sys::threads::{self, ThreadId};
use perf_event_open_sys::bindings as abi;
use std::io;
use std::os::fd::RawFd;

/// Words that precede the values in a group read: their number, time enabled and time running.
pub const GROUP_HEADER_WORDS: usize = 3;

/// Events on one thread that the kernel schedules together and reads in one call.
pub struct Group {
    origin: Origin,
    thread: ThreadId,
    inherit: bool,
    /// The leader comes first.
    members: Vec<Descriptor>,
    is_pinned: bool,
    wants_registers: bool,
    registers: Option<Box<Registers>>,
}

impl Group {
    /// An empty group. With `inherit` it also counts the threads that `thread` starts later.
    pub fn new(thread: ThreadId, inherit: bool) -> Self {
        Self {
            origin: Origin::here(),
            thread,
            inherit,
            members: Vec::new(),
            is_pinned: false,
            wants_registers: false,
            registers: None,
        }
    }

    /// A group of `encodings` that is counting.
    pub fn start(thread: ThreadId, inherit: bool, encodings: &[Encoding]) -> io::Result<Self> {
        let mut group = Self::new(thread, inherit);
        encodings.iter().try_for_each(|encoding| group.add(encoding))?;
        group.enable().map(|()| group)
    }

    /// An empty group of core events on the calling thread, which then reads them with no system call
    /// where the kernel lets it. Only for machines with one kind of core: on another kind the read traps.
    pub fn with_user_reads() -> Self {
        Self { wants_registers: true, ..Self::new(threads::current(), false) }
    }

    /// Adds an event. All must be added before [`Self::enable`]: a member that joins a running group
    /// of another PMU silently undercounts.
    pub fn add(&mut self, encoding: &Encoding) -> io::Result<()> {
        let mut attr = encoding.attributes();
        attr.read_format = u64::from(
            abi::PERF_FORMAT_GROUP
                | abi::PERF_FORMAT_ID
                | abi::PERF_FORMAT_TOTAL_TIME_ENABLED
                | abi::PERF_FORMAT_TOTAL_TIME_RUNNING,
        );
        if self.wants_registers {
            registers::request(&mut attr);
        }
        self.is_pinned |= encoding.pinned;
        attr.set_disabled(self.members.is_empty().into());
        attr.set_inherit(self.inherit.into());
        attr.set_inherit_thread(self.inherit.into());
        self.members.push(Descriptor::open(&mut attr, self.thread, None, self.members.first())?);
        Ok(())
    }

    /// Starts counting.
    pub fn enable(&mut self) -> io::Result<()> {
        if self.wants_registers {
            self.registers = Registers::map(self.members.iter().map(Descriptor::unverified));
        }
        self.leader()?.set_running(true)
    }

    /// Stops or resumes counting. The time enabled stands still with the counts, so nothing is scaled.
    pub fn set_running(&self, running: bool) -> io::Result<()> {
        self.leader()?.set_running(running)
    }

    /// Whether the host has left the group's number alone. If not, every later read fails untried.
    pub fn is_open(&self) -> bool {
        self.leader().and_then(Descriptor::verified).is_ok()
    }

    /// How many words [`Self::read`] fills.
    #[inline]
    pub fn words(&self) -> usize {
        GROUP_HEADER_WORDS + MEMBER_WORDS * self.members.len()
    }

    /// Fills `words` with the header and the members. Their number and their ids may be left as they are.
    ///
    /// In a fork child, where the descriptors still count the parent, it fails with `ESTALE`. A pinned group that
    /// once found no registers fails with `ENOSPC`.
    /// It is inlined because each return that follows a system call is mispredicted.
    #[inline(always)]
    pub fn read(&self, words: &mut [u64]) -> io::Result<()> {
        if !self.origin.is_here() {
            return Err(io::Error::from_raw_os_error(libc::ESTALE));
        }
        if self.read_registers(words) {
            return Ok(());
        }
        let leader = self.leader()?;
        let filled = read_words(leader.unverified(), words);
        if is_whole(leader, filled, words) {
            Ok(())
        } else {
            read_again(leader, self.is_pinned, filled, words)
        }
    }

    /// As [`Self::read`] if that needs no system call. Otherwise it gives false, and `words` are undefined.
    #[inline(always)]
    pub fn read_registers(&self, words: &mut [u64]) -> bool {
        let Some(registers) = &self.registers else { return false };
        // SAFETY: this is the process that made the group.
        self.origin.is_here() && unsafe { registers.read(words) }
    }

    #[inline(always)]
    fn leader(&self) -> io::Result<&Descriptor> {
        self.members.first().ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }
}

#[inline(always)]
fn is_whole(leader: &Descriptor, filled: isize, words: &[u64]) -> bool {
    filled == size_of_val(words) as isize && words.get(GROUP_HEADER_WORDS + 1) == Some(&leader.id())
}

#[cold]
fn read_again(leader: &Descriptor, is_pinned: bool, mut filled: isize, words: &mut [u64]) -> io::Result<()> {
    // On a busy machine one yield can take a whole time slice, so the patience is a time.
    const PATIENCE_NS: u64 = 25_000_000;
    const FEWEST_ATTEMPTS: usize = 10;
    let (fd, deadline) = (leader.verified()?, monotonic_ns() + PATIENCE_NS);
    for _ in (0..).take_while(|&attempt| attempt < FEWEST_ATTEMPTS || monotonic_ns() < deadline) {
        // ECHILD: a thread is inheriting or dropping the group at this moment.
        if !matches!(-filled as i32, libc::ECHILD | libc::EINTR) {
            break;
        }
        std::thread::yield_now();
        filled = read_words(fd, words);
    }
    match filled {
        _ if is_whole(leader, filled, words) => Ok(()),
        0 if is_pinned => Err(io::Error::from_raw_os_error(libc::ENOSPC)),
        // A member leaves its group when its descriptor is closed.
        0.. => Err(io::Error::from_raw_os_error(libc::EBADF)),
        _ => Err(io::Error::from_raw_os_error(-filled as i32)),
    }
}

/// `read(2)`, giving the bytes or the negated error. Unlike libc's, it is no cancellation point.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn read_words(fd: RawFd, words: &mut [u64]) -> isize {
    let filled;
    // SAFETY: the buffer is writable for the length given, and the kernel changes only these registers.
    unsafe {
        std::arch::asm!(
            "syscall",
            inlateout("rax") libc::SYS_read as isize => filled,
            in("rdi") fd as isize, in("rsi") words.as_mut_ptr(), in("rdx") size_of_val(words),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    filled
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn read_words(fd: RawFd, words: &mut [u64]) -> isize {
    // SAFETY: the buffer is writable for the length given.
    match unsafe { libc::syscall(libc::SYS_read, fd, words.as_mut_ptr(), size_of_val(words)) } {
        -1 => -(io::Error::last_os_error().raw_os_error().unwrap_or(libc::EIO) as isize),
        filled => filled as isize,
    }
}
