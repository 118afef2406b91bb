//! `perf_event_open` and its descriptors.

mod registers;

use super::process::{self, Origin};
use super::threads::ThreadId;
use perf_event_open_sys::{bindings as abi, ioctls};
use registers::Registers;
use std::io;
use std::os::fd::RawFd;

/// What the kernel needs to know to count one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// `perf_event_attr.type`.
    pub kind: u32,
    /// `config`, `config1` and `config2`.
    pub config: [u64; 3],
    /// Leave out user space.
    pub exclude_user: bool,
    /// Leave out the kernel and the hypervisor.
    pub exclude_kernel: bool,
}

/// Words that precede the values in a group read: their number, time enabled and time running.
pub const GROUP_HEADER_WORDS: usize = 3;

/// Events on one thread that the kernel schedules together and reads in one call.
pub struct Group {
    origin: Origin,
    thread: ThreadId,
    inherit: bool,
    /// The leader comes first.
    members: Vec<Descriptor>,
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
            wants_registers: false,
            registers: None,
        }
    }

    /// An empty group of core events on the calling thread, which then reads them with no system call
    /// where the kernel lets it. Only for machines with one kind of core: on another kind the read traps.
    pub fn with_user_reads() -> Self {
        Self { wants_registers: true, ..Self::new(super::threads::current(), false) }
    }

    /// Adds an event. All must be added before [`Self::enable`]: a member that joins a running group
    /// of another PMU silently undercounts.
    pub fn add(&mut self, encoding: &Encoding) -> io::Result<()> {
        let mut attr = attributes(encoding);
        attr.read_format = u64::from(
            abi::PERF_FORMAT_GROUP
                | abi::PERF_FORMAT_TOTAL_TIME_ENABLED
                | abi::PERF_FORMAT_TOTAL_TIME_RUNNING,
        );
        if self.wants_registers {
            registers::request(&mut attr);
        }
        attr.set_disabled(self.members.is_empty().into());
        attr.set_inherit(self.inherit.into());
        attr.set_inherit_thread(self.inherit.into());
        let leader = self.members.first().map_or(-1, |leader| leader.fd);
        self.members.push(Descriptor::open(&mut attr, self.thread, leader)?);
        Ok(())
    }

    /// Starts counting.
    pub fn enable(&mut self) -> io::Result<()> {
        if self.wants_registers {
            self.registers = Registers::map(self.members.iter().map(|member| member.fd));
        }
        // SAFETY: the descriptor is an open perf event, and this request takes no pointer.
        check(unsafe { ioctls::ENABLE(self.leader()?.fd, 0) }).map(drop)
    }

    /// How many words [`Self::read`] fills.
    #[inline]
    pub fn words(&self) -> usize {
        GROUP_HEADER_WORDS + self.members.len()
    }

    /// Fills `words` with the header and then one value for each member. The first word may be left as it is.
    ///
    /// In a fork child, where the descriptors still count the parent, it fails with `ESTALE`.
    /// It is inlined because each return that follows a system call is mispredicted.
    #[inline(always)]
    pub fn read(&self, words: &mut [u64]) -> io::Result<()> {
        if !self.origin.is_here() {
            return Err(io::Error::from_raw_os_error(libc::ESTALE));
        }
        if self.read_registers(words) {
            return Ok(());
        }
        let filled = read_words(self.leader()?.fd, words);
        if self.is_whole(filled, words) { Ok(()) } else { self.read_again(filled, words) }
    }

    /// As [`Self::read`] if that needs no system call. Otherwise it gives false, and `words` are undefined.
    #[inline(always)]
    pub fn read_registers(&self, words: &mut [u64]) -> bool {
        let Some(registers) = &self.registers else { return false };
        // SAFETY: this is the process that made the group.
        self.origin.is_here() && unsafe { registers.read(words) }
    }

    #[inline(always)]
    fn is_whole(&self, filled: isize, words: &[u64]) -> bool {
        filled == size_of_val(words) as isize && words.first() == Some(&(self.members.len() as u64))
    }

    #[cold]
    fn read_again(&self, mut filled: isize, words: &mut [u64]) -> io::Result<()> {
        const ATTEMPTS: usize = 1000;
        for _ in 0..ATTEMPTS {
            // ECHILD: a thread is inheriting or dropping the group at this moment.
            if !matches!(-filled as i32, libc::ECHILD | libc::EINTR) {
                break;
            }
            std::thread::yield_now();
            filled = read_words(self.leader()?.fd, words);
        }
        match filled {
            _ if self.is_whole(filled, words) => Ok(()),
            0.. => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Err(io::Error::from_raw_os_error(-filled as i32)),
        }
    }

    #[inline(always)]
    fn leader(&self) -> io::Result<&Descriptor> {
        self.members.first().ok_or_else(|| io::ErrorKind::InvalidInput.into())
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

fn attributes(encoding: &Encoding) -> abi::perf_event_attr {
    let size = size_of::<abi::perf_event_attr>() as u32;
    let mut attr = abi::perf_event_attr { size, type_: encoding.kind, ..Default::default() };
    [attr.config, attr.config1, attr.config2] = encoding.config;
    attr.set_exclude_user(encoding.exclude_user.into());
    attr.set_exclude_kernel(encoding.exclude_kernel.into());
    attr.set_exclude_hv((encoding.exclude_kernel || encoding.exclude_user).into());
    attr
}

/// An open event. The host may close it behind our back, so it remembers the kernel's id for it.
struct Descriptor {
    fd: RawFd,
    id: u64,
}

impl Descriptor {
    fn open(attr: &mut abi::perf_event_attr, thread: ThreadId, leader: RawFd) -> io::Result<Self> {
        let flags = abi::PERF_FLAG_FD_CLOEXEC.into();
        let fd = loop {
            // SAFETY: `attr` is a whole structure whose `size` field is right.
            match check(unsafe { perf_event_open_sys::perf_event_open(attr, thread, -1, leader, flags) }) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => break move_high(outcome?),
            }
        };
        event_id(fd).map(|id| Self { fd, id }).inspect_err(|_| {
            // SAFETY: we opened `fd` just now, and nothing else holds it.
            unsafe { libc::close(fd) };
        })
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if event_id(self.fd).is_ok_and(|id| id == self.id) {
            // SAFETY: the descriptor is still the event that we opened.
            unsafe { libc::close(self.fd) };
        }
    }
}

/// Moves `fd` out of the low numbers. A host that closes every descriptor reuses those first, and our
/// next read would take its data.
fn move_high(fd: RawFd) -> RawFd {
    let floor = (process::descriptor_limit() / 2).min(512) as RawFd;
    if fd >= floor {
        return fd;
    }
    // SAFETY: we own `fd`, and close it only once it has been duplicated.
    unsafe {
        match libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, floor) {
            -1 => fd,
            high => {
                libc::close(fd);
                high
            }
        }
    }
}

fn event_id(fd: RawFd) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: `id` is a valid place for the result; any other kind of file refuses the request.
    check(unsafe { ioctls::ID(fd, &mut id) }).map(|_| id)
}

fn check(status: i32) -> io::Result<i32> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
