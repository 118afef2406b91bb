//! Leaving out the context switches that clpmu itself causes when a keeper holds the events.
//!
//! A thread sleeps while the keeper reads for it. If that thread is counted, each window would have a context
//! switch too many. So the sleeps are added up, and each snapshot carries the sum in a last, extra word.

use crate::backend::perf::event::Event;
use crate::backend::perf::tally::Count;
use crate::sys::threads;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

/// The context switches that a set's threads have made while they waited for a keeper.
pub struct OwnSwitches {
    total: AtomicU64,
    /// The set's events that count context switches.
    events: Vec<usize>,
    /// For each of the set's threads, whether its events are stopped, and so miss its sleeps.
    is_stopped: Vec<AtomicBool>,
}

impl OwnSwitches {
    /// `None` if none of `events` counts context switches.
    pub fn new(events: &[Event], threads: usize) -> Option<Self> {
        let is_affected = |&index: &usize| events[index].encoding.is_context_switches();
        let events = Vec::from_iter((0..events.len()).filter(is_affected));
        let is_stopped = (0..threads).map(|_| AtomicBool::new(false)).collect();
        (!events.is_empty()).then(|| Self { total: AtomicU64::new(0), events, is_stopped })
    }

    /// Runs `hand_over` for a caller that the set covers, and adds the switches that it took. `thread` is the
    /// caller's place in the set, unless it is covered by inheritance.
    pub fn during<R>(&self, thread: Option<usize>, hand_over: impl FnOnce() -> R) -> R {
        if thread.is_some_and(|thread| self.is_stopped[thread].load(Ordering::Relaxed)) {
            return hand_over();
        }
        let before = threads::context_switches();
        let outcome = hand_over();
        self.total.fetch_add(threads::context_switches().saturating_sub(before), Ordering::Relaxed);
        outcome
    }

    /// Notes that a thread's events have been stopped or resumed.
    pub fn set_stopped(&self, thread: usize, is_stopped: bool) {
        self.is_stopped[thread].store(is_stopped, Ordering::Relaxed);
    }

    /// Writes the sum so far into the snapshot's extra word.
    pub fn stamp(&self, snapshot: &mut [u64]) {
        if let Some(last) = snapshot.last_mut() {
            *last = self.total.load(Ordering::Relaxed);
        }
    }

    /// What `event` counted between two snapshots, without our own share.
    pub fn deduct(&self, event: usize, count: Count, before: &[u64], after: &[u64]) -> Count {
        match (count, before.last(), after.last()) {
            (Count::Exact(count), Some(&before), Some(&after)) if self.events.contains(&event) => {
                Count::Exact(count.saturating_sub(after.saturating_sub(before)))
            }
            _ => count,
        }
    }
}
