//! Reading a group's counter registers from user space, guided by the page that the kernel keeps for each.

use super::MEMBER_WORDS;
use crate::sys::process::Origin;
use perf_event_open_sys::bindings as abi;
use std::os::fd::RawFd;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

/// Bits of the page's `capabilities`.
const CAN_READ_REGISTER: u64 = 1 << 2;
const CAN_READ_CLOCK: u64 = 1 << 3;
const CLOCK_IS_SHORT: u64 = 1 << 5;

/// One field of a page, which the kernel may change between any two instructions.
macro_rules! field {
    ($page:expr, $($name:ident).+) => {{
        let page = $page.0.as_ptr();
        // SAFETY: the page is mapped, as the caller of `Registers::read` vouches, and the field is an integer.
        unsafe { (&raw const (*page).$($name).+).read_volatile() }
    }};
}

/// Asks for user-space access, where that is not the default.
pub fn request(attr: &mut abi::perf_event_attr) {
    if cfg!(target_arch = "aarch64") {
        const LONG: u64 = 1 << 0;
        const USER_ACCESS: u64 = 1 << 1;
        let config1: u64 = attr.config1;
        // A long count may be two chained registers, for which the kernel refuses the request.
        attr.config1 = if config1 & LONG == 0 { config1 | USER_ACCESS } else { config1 };
    }
}

/// The pages of one group, for the thread that it counts.
pub struct Registers {
    origin: Origin,
    owner: usize,
    leader: Page,
    followers: Vec<Page>,
}

// SAFETY: the pages are only read, and only by the thread that owns them.
unsafe impl Send for Registers {}
// SAFETY: as above.
unsafe impl Sync for Registers {}

impl Registers {
    /// Maps the events' pages, leader first. They must count the calling thread and not be enabled yet.
    pub fn map(mut events: impl Iterator<Item = RawFd>) -> Option<Box<Self>> {
        let owner = cpu::thread()?;
        let leader = Page::map(events.next()?)?;
        let mut registers = Self { origin: Origin::here(), owner, leader, followers: Vec::new() };
        for event in events {
            registers.followers.push(Page::map(event)?);
        }
        Some(Box::new(registers))
    }

    /// Fills `words` as a group read would, but for the number and the ids. False if the kernel has to be asked.
    ///
    /// # Safety
    /// This must be the process that mapped the pages: a fork child does not have them.
    #[inline(always)]
    pub unsafe fn read(&self, words: &mut [u64]) -> bool {
        let [_, enabled, running, first, _, rest @ ..] = words else { return false };
        // Another thread would read its own processor's registers.
        if cpu::thread() != Some(self.owner) {
            return false;
        }
        let leader = self.leader;
        // The leader's page changes whenever the group is scheduled, so it guards the followers too.
        loop {
            let sequence = leader.sequence();
            let Some(elapsed) = leader.time_since_update() else { return false };
            *enabled = field!(leader, time_enabled).wrapping_add(elapsed);
            *running = field!(leader, time_running).wrapping_add(elapsed);
            let Some(count) = leader.count() else { return false };
            *first = count;
            if !rest.is_empty() && self.read_followers(rest).is_none() {
                return false;
            }
            if leader.sequence() == sequence {
                return true;
            }
        }
    }

    #[inline(always)]
    fn read_followers(&self, words: &mut [u64]) -> Option<()> {
        for (page, word) in self.followers.iter().zip(words.iter_mut().step_by(MEMBER_WORDS)) {
            *word = loop {
                let sequence = page.sequence();
                let count = page.count()?;
                if page.sequence() == sequence {
                    break count;
                }
            };
        }
        Some(())
    }
}

impl Drop for Registers {
    fn drop(&mut self) {
        // In a fork child the addresses are free, and may be someone else's by now.
        if self.origin.is_here() {
            for page in self.followers.iter().chain([&self.leader]) {
                // SAFETY: we mapped the page, and nothing uses it after this.
                unsafe { libc::munmap(page.0.as_ptr().cast(), size_of::<abi::perf_event_mmap_page>()) };
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Page(NonNull<abi::perf_event_mmap_page>);

impl Page {
    fn map(fd: RawFd) -> Option<Self> {
        let length = size_of::<abi::perf_event_mmap_page>();
        // SAFETY: this makes a new mapping, at an address of the kernel's choice.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, fd, 0) };
        let page = Self(NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED)?);
        // The first touch is a page fault, which must not land in a window.
        let _version = field!(page, version);
        Some(page)
    }

    /// If it is the same before and after a read, the kernel left the page alone meanwhile.
    #[inline(always)]
    fn sequence(self) -> u32 {
        compiler_fence(Ordering::SeqCst);
        let sequence = field!(self, lock);
        compiler_fence(Ordering::SeqCst);
        sequence
    }

    /// `None` while the event has no register, or user space may not read it.
    #[inline(always)]
    fn count(self) -> Option<u64> {
        let register = field!(self, index).checked_sub(1)?;
        if field!(self, __bindgen_anon_1.capabilities) & CAN_READ_REGISTER == 0 {
            return None;
        }
        // SAFETY: the page says that this thread may read this register.
        let raw = unsafe { cpu::counter(register) }?;
        Some(widen(field!(self, offset), raw, field!(self, pmc_width)))
    }

    /// Without this the page's times are stale, and a multiplexed count could not be scaled.
    #[inline(always)]
    fn time_since_update(self) -> Option<u64> {
        let capabilities = field!(self, __bindgen_anon_1.capabilities);
        if capabilities & CAN_READ_CLOCK == 0 {
            return None;
        }
        let mut ticks = cpu::clock();
        if capabilities & CLOCK_IS_SHORT != 0 {
            let base = field!(self, time_cycles);
            ticks = base.wrapping_add(ticks.wrapping_sub(base) & field!(self, time_mask));
        }
        let scaled =
            (u128::from(ticks) * u128::from(field!(self, time_mult))) >> (field!(self, time_shift) & 63);
        Some(field!(self, time_offset).wrapping_add(scaled as u64))
    }
}

/// The 64-bit count. The kernel starts a register below zero and moves `offset` whenever it wraps.
#[inline(always)]
fn widen(offset: i64, raw: u64, width: u16) -> u64 {
    let unused = 64u32.wrapping_sub(width.into());
    offset.wrapping_add((raw as i64).wrapping_shl(unused).wrapping_shr(unused)) as u64
}

#[cfg(target_arch = "x86_64")]
mod cpu {
    use std::arch::asm;

    #[inline(always)]
    pub fn thread() -> Option<usize> {
        let pointer;
        // SAFETY: the ABI keeps the thread pointer in the first word of the thread's segment.
        unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags)) };
        Some(pointer)
    }

    #[inline(always)]
    pub fn clock() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() }
    }

    /// # Safety
    /// The kernel must have opened `register` to this thread.
    #[inline(always)]
    pub unsafe fn counter(register: u32) -> Option<u64> {
        let (low, high): (u32, u32);
        // SAFETY: the caller vouches for the register. The fence lets earlier instructions finish.
        unsafe {
            asm!("lfence", "rdpmc", in("ecx") register, out("eax") low, out("edx") high,
                options(nostack, preserves_flags));
        }
        Some(u64::from(high) << 32 | u64::from(low))
    }
}

#[cfg(target_arch = "aarch64")]
mod cpu {
    use std::arch::asm;

    #[inline(always)]
    pub fn thread() -> Option<usize> {
        let pointer;
        // SAFETY: user space can always read its thread pointer.
        unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, preserves_flags)) };
        Some(pointer)
    }

    /// The barrier also lets earlier instructions finish before the counters are read.
    #[inline(always)]
    pub fn clock() -> u64 {
        let ticks;
        // SAFETY: Linux lets user space read the virtual timer.
        unsafe { asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
        ticks
    }

    /// # Safety
    /// The kernel must have opened `register` to this thread.
    #[inline(always)]
    pub unsafe fn counter(register: u32) -> Option<u64> {
        let value;
        // A register's number is part of the instruction, and the selector register is not open to us.
        macro_rules! read {
            ($($number:literal)*) => {
                match register {
                    $($number => asm!(concat!("mrs {}, pmevcntr", $number, "_el0"), out(reg) value,
                        options(nostack, preserves_flags)),)*
                    31 => asm!("mrs {}, pmccntr_el0", out(reg) value, options(nostack, preserves_flags)),
                    _ => return None,
                }
            };
        }
        // SAFETY: the caller vouches for the register.
        unsafe { read!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30) };
        Some(value)
    }
}

/// Other processors have no owner for the pages, and so always ask the kernel.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod cpu {
    pub fn thread() -> Option<usize> {
        None
    }

    pub fn clock() -> u64 {
        0
    }

    pub unsafe fn counter(_register: u32) -> Option<u64> {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_goes_on_across_the_registers_wrap() {
        for width in [32, 48, 64] {
            let top = u64::MAX >> (64 - width);
            assert_eq!(widen(1 << 40, top - 4, width), (1 << 40) - 5);
            assert_eq!(widen(1 << 40, 3, width), (1 << 40) + 3);
        }
    }

    #[test]
    fn bits_above_the_width_are_ignored() {
        assert_eq!(widen(10, 0xabcd_0000_0005, 32), 15);
    }
}
