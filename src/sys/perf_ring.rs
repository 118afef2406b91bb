//! perf_event sampling: a timer on a thread's CPU time, and the ring that the kernel writes samples to.

use super::process::Origin;
use super::threads::ThreadId;
use perf_event_open_sys::{bindings as abi, ioctls};
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

/// Where one thread was at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time_ns: u64,
    /// The instruction pointer, in user space.
    pub address: u64,
    /// The thread.
    pub thread: u32,
    /// The processor that it ran on.
    pub cpu: u32,
}

/// What a ring holds.
pub enum Record {
    /// One sample.
    Sample(Sample),
    /// The kernel left samples out, because the ring was full or they came too fast.
    Gap,
}

/// A sample's header, address, process and thread, time and processor.
const SAMPLE_BYTES: usize = 40;
/// Small enough for the locked memory that every user may have for each processor.
const RING_BYTES: usize = 64 << 10;

/// How many samples a ring holds at least.
pub const RING_SAMPLES: usize = RING_BYTES / SAMPLE_BYTES;

/// How many processors the machine can have.
pub fn processors() -> u32 {
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as u32
}

/// A sampling timer. The host may close it behind our back, so it remembers the kernel's id for it.
pub struct Timer {
    fd: RawFd,
    id: u64,
}

impl Timer {
    /// A stopped timer on `thread`. With `cpu` it fires only there, and also follows the threads that
    /// `thread` starts: the kernel gives no ring to an inherited event on every processor.
    pub fn open(thread: ThreadId, cpu: Option<u32>, period_ns: u32) -> io::Result<Self> {
        let mut attr = abi::perf_event_attr {
            size: size_of::<abi::perf_event_attr>() as u32,
            type_: abi::PERF_TYPE_SOFTWARE,
            config: abi::PERF_COUNT_SW_CPU_CLOCK.into(),
            sample_type: (abi::PERF_SAMPLE_IP
                | abi::PERF_SAMPLE_TID
                | abi::PERF_SAMPLE_TIME
                | abi::PERF_SAMPLE_CPU)
                .into(),
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attr.sample_period = period_ns.into();
        attr.set_disabled(1);
        attr.set_use_clockid(1);
        attr.set_exclude_kernel(1);
        attr.set_exclude_hv(1);
        attr.set_inherit(cpu.is_some().into());
        attr.set_inherit_thread(cpu.is_some().into());
        let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), abi::PERF_FLAG_FD_CLOEXEC.into());
        // SAFETY: `attr` is a whole structure whose `size` field is right.
        let fd = check(unsafe { perf_event_open_sys::perf_event_open(&mut attr, thread, cpu, -1, flags) })?;
        event_id(fd).map(|id| Self { fd, id }).inspect_err(|_| {
            // SAFETY: we opened `fd` just now, and nothing else holds it.
            unsafe { libc::close(fd) };
        })
    }

    /// Starts or stops it.
    pub fn set_running(&self, running: bool) -> io::Result<()> {
        let fd = self.descriptor()?;
        // SAFETY: the descriptor is our event, and these requests take no pointer.
        check(unsafe { if running { ioctls::ENABLE(fd, 0) } else { ioctls::DISABLE(fd, 0) } }).map(drop)
    }

    /// Sends its samples to the ring of `owner`, which is on the same processor.
    pub fn share_ring_of(&self, owner: &Self) -> io::Result<()> {
        // SAFETY: both descriptors are our events, and this request takes no pointer.
        check(unsafe { ioctls::SET_OUTPUT(self.descriptor()?, owner.descriptor()?) }).map(drop)
    }

    fn descriptor(&self) -> io::Result<RawFd> {
        if event_id(self.fd)? == self.id {
            Ok(self.fd)
        } else {
            Err(io::Error::from_raw_os_error(libc::EBADF))
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        if let Ok(fd) = self.descriptor() {
            // SAFETY: the descriptor is still the event that we opened.
            unsafe { libc::close(fd) };
        }
    }
}

/// A page of positions, and after it the samples.
pub struct Ring {
    control: *mut abi::perf_event_mmap_page,
    page_bytes: usize,
    data_bytes: usize,
    /// A fork child does not inherit the mapping, and may have other memory at its address.
    origin: Origin,
}

// SAFETY: the mapping belongs to no thread, and reading it takes `&mut self`.
unsafe impl Send for Ring {}

impl Ring {
    /// Gives `timer` a ring.
    pub fn of(timer: &Timer) -> io::Result<Self> {
        // SAFETY: sysconf has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (data_bytes, fd) = (RING_BYTES.max(page_bytes), timer.descriptor()?);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this makes a new mapping, at an address that the kernel chooses.
        match unsafe {
            libc::mmap(std::ptr::null_mut(), page_bytes + data_bytes, access, libc::MAP_SHARED, fd, 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { control: start.cast(), page_bytes, data_bytes, origin: Origin::here() }),
        }
    }

    /// Takes everything out, oldest first.
    pub fn drain(&mut self, mut each: impl FnMut(Record)) {
        if !self.origin.is_here() {
            return;
        }
        // SAFETY: both words are aligned and mapped, and the kernel too accesses them atomically.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.control).data_head),
                AtomicU64::from_ptr(&raw mut (*self.control).data_tail),
            )
        };
        let (start, end) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let mut at = start;
        while at < end {
            let [a, b, c, d, _, _, low, high] = self.word(at).to_ne_bytes();
            match u32::from_ne_bytes([a, b, c, d]) {
                abi::PERF_RECORD_SAMPLE => each(Record::Sample(Sample {
                    address: self.word(at + 8),
                    thread: halves(self.word(at + 16))[1],
                    time_ns: self.word(at + 24),
                    cpu: halves(self.word(at + 32))[0],
                })),
                abi::PERF_RECORD_LOST | abi::PERF_RECORD_THROTTLE => each(Record::Gap),
                _ => {}
            }
            at += u64::from(u16::from_ne_bytes([low, high]).max(8));
        }
        tail.store(end, Ordering::Release);
        // The kernel reports a loss only with the next sample, and there may be none.
        if (end - start) as usize + SAMPLE_BYTES >= self.data_bytes {
            each(Record::Gap);
        }
    }

    /// Records are made of whole words, so no word wraps around.
    fn word(&self, position: u64) -> u64 {
        let offset = self.page_bytes + ((position % self.data_bytes as u64) as usize & !7);
        // SAFETY: the offset is aligned and inside the mapping.
        unsafe { self.control.byte_add(offset).cast::<u64>().read_volatile() }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.origin.is_here() {
            // SAFETY: this is the mapping that we made, and nothing points into it.
            unsafe { libc::munmap(self.control.cast(), self.page_bytes + self.data_bytes) };
        }
    }
}

fn halves(word: u64) -> [u32; 2] {
    let [a, b, c, d, e, f, g, h] = word.to_ne_bytes();
    [u32::from_ne_bytes([a, b, c, d]), u32::from_ne_bytes([e, f, g, h])]
}

fn event_id(fd: RawFd) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: `id` is a valid place for the result; any other kind of file refuses the request.
    check(unsafe { ioctls::ID(fd, &mut id) }).map(|_| id)
}

fn check(status: i32) -> io::Result<i32> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(status) }
}
