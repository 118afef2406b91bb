//! perf_event sampling: a timer on a thread's CPU time, and the ring that the kernel writes samples to.

use super::perf::{Descriptor, Encoding};
use super::process::Origin;
use super::threads::ThreadId;
use perf_event_open_sys::bindings as abi;
use std::io;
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

/// A thread's totals at one of its samples.
#[derive(Clone, Copy)]
pub struct Counts {
    /// Its CPU time, in the system too.
    pub cpu_ns: u64,
    /// Its page faults.
    pub faults: u64,
    /// Whether a page fault gave the sample, and not the timer.
    pub is_of_a_fault: bool,
}

/// What a ring holds.
pub enum Record {
    /// One sample.
    Sample(Sample),
    /// One from [`Timer::open_with_faults`].
    Counted(Sample, Counts),
    /// The kernel left samples out, because the ring was full or they came too fast.
    Gap,
}

/// A sample's header, address, process and thread, time and processor.
const SAMPLE_BYTES: usize = 40;
/// The same with the size of a group and its two counts. A page fault's sample has one more word.
const COUNTED_BYTES: usize = SAMPLE_BYTES + 24;
/// Small enough for the locked memory that every user may have for each processor.
const RING_BYTES: usize = 64 << 10;

/// How many samples a ring holds at least.
pub const RING_SAMPLES: usize = RING_BYTES / SAMPLE_BYTES;

/// One more than the highest number that a processor of this machine can have.
pub fn processors() -> io::Result<u32> {
    // sysconf would hide a failure behind a smaller number, and those processors would go unsampled.
    match std::fs::read_to_string("/sys/devices/system/cpu/possible") {
        Ok(ranges) => {
            let last = ranges.trim().rsplit([',', '-']).next().unwrap_or_default();
            last.parse::<u32>().map(|last| last + 1).map_err(io::Error::other)
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            // SAFETY: sysconf has no preconditions.
            Ok(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as u32)
        }
        Err(error) => Err(error),
    }
}

/// A sampling timer.
pub struct Timer(Descriptor);

impl Timer {
    /// A stopped timer on `thread`. With `cpu` it fires only there, and also follows the threads that
    /// `thread` starts: the kernel gives no ring to an inherited event on every processor.
    pub fn open(thread: ThreadId, cpu: Option<u32>, period_ns: u32) -> io::Result<Self> {
        let mut attr = sampling(abi::PERF_COUNT_SW_CPU_CLOCK, period_ns);
        attr.set_disabled(1);
        attr.set_inherit(cpu.is_some().into());
        attr.set_inherit_thread(cpu.is_some().into());
        Descriptor::open(&mut attr, thread, cpu, None).map(Self)
    }

    /// A stopped timer on `thread`, and an event that runs with it and gives a sample at every so many page faults.
    /// The samples of both have [`Counts`].
    pub fn open_with_faults(thread: ThreadId, period_ns: u32, fault_period: u32) -> io::Result<(Self, Self)> {
        let mut clock = sampling(abi::PERF_COUNT_SW_CPU_CLOCK, period_ns);
        let mut faults = sampling(abi::PERF_COUNT_SW_PAGE_FAULTS, fault_period);
        for attr in [&mut clock, &mut faults] {
            attr.sample_type |= u64::from(abi::PERF_SAMPLE_READ);
            attr.read_format = abi::PERF_FORMAT_GROUP.into();
        }
        clock.set_disabled(1);
        // Only so that its samples differ in length.
        faults.sample_type |= u64::from(abi::PERF_SAMPLE_WEIGHT);
        let clock = Descriptor::open(&mut clock, thread, None, None)?;
        let faults = Descriptor::open(&mut faults, thread, None, Some(&clock))?;
        Ok((Self(clock), Self(faults)))
    }

    /// Starts or stops it.
    pub fn set_running(&self, running: bool) -> io::Result<()> {
        self.0.set_running(running)
    }

    /// Sends its samples to the ring of `owner`, which is on the same processor.
    pub fn share_ring_of(&self, owner: &Self) -> io::Result<()> {
        self.0.set_output(&owner.0)
    }
}

/// A software event that gives a [`Sample`] of user space at every `period` of its count.
fn sampling(event: u32, period: u32) -> abi::perf_event_attr {
    let (kind, config) = (abi::PERF_TYPE_SOFTWARE, [event.into(), 0, 0]);
    let mut attr = Encoding::in_user_space(kind, config).attributes();
    attr.sample_type =
        (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TID | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU).into();
    attr.sample_period = period.into();
    attr.clockid = libc::CLOCK_MONOTONIC;
    attr.set_use_clockid(1);
    attr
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
        let (data_bytes, fd) = (RING_BYTES.max(page_bytes), timer.0.verified()?);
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
            return each(Record::Gap);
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
            let bytes = usize::from(u16::from_ne_bytes([low, high]).max(8));
            match u32::from_ne_bytes([a, b, c, d]) {
                abi::PERF_RECORD_SAMPLE => each(self.sample(at, bytes)),
                abi::PERF_RECORD_LOST | abi::PERF_RECORD_THROTTLE => each(Record::Gap),
                _ => {}
            }
            at += bytes as u64;
        }
        tail.store(end, Ordering::Release);
        // The kernel reports a loss only with the next sample, and there may be none.
        if (end - start) as usize + SAMPLE_BYTES >= self.data_bytes {
            each(Record::Gap);
        }
    }

    fn sample(&self, at: u64, bytes: usize) -> Record {
        let sample = Sample {
            address: self.word(at + 8),
            thread: halves(self.word(at + 16))[1],
            time_ns: self.word(at + 24),
            cpu: halves(self.word(at + 32))[0],
        };
        if bytes < COUNTED_BYTES {
            return Record::Sample(sample);
        }
        let (cpu_ns, faults) = (self.word(at + 48), self.word(at + 56));
        Record::Counted(sample, Counts { cpu_ns, faults, is_of_a_fault: bytes > COUNTED_BYTES })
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
