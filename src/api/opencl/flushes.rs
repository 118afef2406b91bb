//! Keeping our flushes from cutting a program's `clFinish` short.
//!
//! rusticl 22 waits only if some command has not been flushed yet. We leave one behind each flush of ours,
//! but another thread's `clFinish` can come in between.

#[cfg(feature = "interpose")]
use crate::sys::opencl::{Code, Queue, WaitList};
use std::sync::atomic::{AtomicU64, Ordering};

static BEGUN: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// Runs `body`, which flushes a queue and then enqueues a command on it.
pub fn during<T>(body: impl FnOnce() -> T) -> T {
    BEGUN.fetch_add(1, Ordering::SeqCst);
    let outcome = body();
    ENDED.fetch_add(1, Ordering::SeqCst);
    outcome
}

/// Runs `finish`, and tells whether one of our flushes was going on meanwhile.
#[cfg(feature = "interpose")]
pub fn cross(finish: impl FnOnce()) -> bool {
    let ended = ENDED.load(Ordering::SeqCst);
    finish();
    BEGUN.load(Ordering::SeqCst) != ended
}

/// Waits for all that is on `queue`. It polls: `clWaitForEvents` would be another such flush.
#[cfg(feature = "interpose")]
pub fn finish_again(queue: Queue) -> Result<(), Code> {
    let marker = queue.marker(WaitList::EMPTY)?;
    queue.finish()?;
    while marker.outcome().is_none() {
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
    Ok(())
}
