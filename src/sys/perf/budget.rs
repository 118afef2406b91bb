//! Keeping our descriptors out of the program's allowance, which is the numbers below its soft limit.

use crate::sys::fork_safe::ForkSafe;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

/// A program may well need every descriptor of a limit up to this.
const SMALL_LIMIT: u64 = 8192;
/// Of a larger limit, we may use one part in this many.
const SHARE: u64 = 4;

/// How many descriptors we have in the program's table.
static HELD: AtomicU64 = AtomicU64::new(0);
/// Held while the soft limit is raised, so that neither a fork child nor another of our threads sees that.
static RAISING: ForkSafe<()> = ForkSafe::new(());

/// `RLIMIT_NOFILE`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Limit {
    soft: u64,
    hard: u64,
}

impl Limit {
    /// Sets the limit to `new`, if that is given, and returns the one from before in the same step.
    fn exchange(new: Option<Self>) -> Option<Self> {
        let new = new.map(|Self { soft, hard }| libc::rlimit { rlim_cur: soft, rlim_max: hard });
        let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `new` is null or a valid limit, and `old` is a valid place for the result.
        let status = unsafe { libc::prlimit(0, libc::RLIMIT_NOFILE, new, &mut old) };
        (status == 0).then_some(Self { soft: old.rlim_cur, hard: old.rlim_max })
    }

    /// Whether the program could miss `count` descriptors.
    fn is_strained_by(self, count: u64) -> bool {
        self.soft <= SMALL_LIMIT || count > self.soft / SHARE
    }

    /// How many numbers lie between the soft limit and the hard one.
    fn room_above(self) -> u64 {
        self.hard.saturating_sub(self.soft)
    }
}

/// Whether the program's table can take `count` more descriptors without the program missing them.
pub fn has_room_for(count: usize) -> bool {
    let total = HELD.load(Ordering::Relaxed) + count as u64;
    let _not_raised = RAISING.lock();
    Limit::exchange(None).is_none_or(|limit| !limit.is_strained_by(total) || limit.room_above() >= total)
}

/// How many descriptors any one table of this process can hold.
pub fn table_size() -> usize {
    let _not_raised = RAISING.lock();
    Limit::exchange(None).and_then(|limit| limit.soft.try_into().ok()).unwrap_or(usize::MAX)
}

/// One descriptor's place in the count of those that we have in the program's table.
pub struct Entry(());

impl Drop for Entry {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Moves `fd`, which the caller owns, out of the program's way. Gives its new number.
pub fn settle(fd: RawFd) -> (RawFd, Entry) {
    let held = HELD.fetch_add(1, Ordering::Relaxed) + 1;
    let _raising = RAISING.lock();
    let moved = Limit::exchange(None).and_then(|limit| {
        let goes_above = limit.is_strained_by(held) && limit.room_above() > 0;
        goes_above.then(|| move_above(fd, limit, held)).flatten().or_else(|| move_high(fd, limit))
    });
    (moved.unwrap_or(fd), Entry(()))
}

/// The kernel checks the limit only as it gives a number out, so it is raised for just that moment.
fn move_above(fd: RawFd, limit: Limit, held: u64) -> Option<RawFd> {
    // The program may have opened a few files up there before it lowered its limit.
    const SLACK: u64 = 64;
    let floor = RawFd::try_from(limit.soft).ok()?;
    let raised = Limit { soft: limit.hard.min(limit.soft + held + SLACK), ..limit };
    let before = Limit::exchange(Some(raised))?;
    let moved = move_to(fd, floor);
    // If another thread has set a limit of its own meanwhile, that one must stand.
    let meanwhile = Limit::exchange(Some(before)).filter(|&meanwhile| meanwhile != raised);
    if meanwhile.is_some() {
        Limit::exchange(meanwhile);
    }
    moved
}

/// Leaves the low numbers, which a program that closes every descriptor reuses first.
fn move_high(fd: RawFd, limit: Limit) -> Option<RawFd> {
    let floors = std::iter::successors(Some((limit.soft / 2).min(512) as RawFd), |floor| Some(floor / 2));
    floors.take_while(|&floor| fd < floor).find_map(|floor| move_to(fd, floor))
}

/// Moves `fd` to the first free number from `floor` on.
fn move_to(fd: RawFd, floor: RawFd) -> Option<RawFd> {
    // SAFETY: we own `fd`, and close it only once it has been duplicated. Unlike libc's `close`, the bare
    // system call is no cancellation point.
    unsafe {
        let moved = libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, floor);
        (moved >= 0).then(|| {
            libc::syscall(libc::SYS_close, fd);
            moved
        })
    }
}
