//! A lock to hold around a call into a runtime.
//!
//! Such a call can block, or run the program's callbacks, so no thread waits for this lock without limit. One
//! that gives up goes ahead, and both learn that they were not alone.

use crate::sys::sync::lock;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

/// How long other threads wait for the one that is entering. `None` is for a call that is known to block: nobody
/// waits for it, and it waits for nobody.
pub type Patience = Option<Duration>;

/// The lock also passes a `T` from each thread that was alone to the next.
pub struct PatientLock<T> {
    state: Mutex<State<T>>,
    released: Condvar,
}

struct State<T> {
    /// An address that stands for the thread which has the lock, and how long to wait for it.
    holder: Option<(usize, Patience)>,
    waiting: u32,
    /// How many threads have entered, with the lock or without.
    inside: u32,
    entries: u64,
    left_behind: Option<T>,
}

/// One thread's time inside.
pub struct Entry<'a, T> {
    lock: &'a PatientLock<T>,
    is_holder: bool,
    number: u64,
    /// Whether no other thread was inside when this one entered.
    pub entered_alone: bool,
    /// What to leave for the next entry. It is dropped instead if this one was not alone.
    pub handover: Option<T>,
}

impl<T> Default for PatientLock<T> {
    fn default() -> Self {
        let state = State { holder: None, waiting: 0, inside: 0, entries: 0, left_behind: None };
        Self { state: Mutex::new(state), released: Condvar::new() }
    }
}

impl<T> PatientLock<T> {
    /// Waits for the thread that has the lock, and takes it if that one leaves in time. It gives what the
    /// previous entry left too.
    pub fn enter(&self, patience: Patience) -> (Entry<'_, T>, Option<T>) {
        thread_local!(static THREAD: u8 = const { 0 });
        let thread = THREAD.with(|thread| std::ptr::from_ref(thread).addr());
        let mut state = lock(&self.state);
        while let Some((holder, Some(limit))) = state.holder
            && holder != thread
            && patience.is_some()
        {
            let (entries, timeout);
            (state.waiting, entries) = (state.waiting + 1, state.entries);
            (state, timeout) =
                self.released.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
            if timeout.timed_out() && state.entries == entries {
                // Nobody waits for this holder again.
                state.holder = state.holder.map(|(holder, _)| (holder, None));
                self.released.notify_all();
            }
        }
        let is_holder = state.holder.is_none() && patience.is_some();
        if is_holder {
            state.holder = Some((thread, patience));
        }
        state.inside += 1;
        state.entries += 1;
        let entry = Entry {
            lock: self,
            is_holder,
            number: state.entries,
            entered_alone: state.inside == 1,
            handover: None,
        };
        (entry, state.left_behind.take())
    }
}

impl<T> Entry<'_, T> {
    /// Whether no other thread has been inside at any time since this one entered.
    pub fn is_alone(&self) -> bool {
        self.entered_alone && lock(&self.lock.state).entries == self.number
    }
}

impl<T> Drop for Entry<'_, T> {
    fn drop(&mut self) {
        let mut state = lock(&self.lock.state);
        state.inside -= 1;
        if self.entered_alone && state.entries == self.number {
            state.left_behind = self.handover.take();
        }
        if self.is_holder {
            state.holder = None;
            if state.waiting > 0 {
                self.lock.released.notify_one();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_gives_up_goes_ahead_and_nothing_is_handed_over() {
        let lock = PatientLock::default();
        let (mut stuck, _) = lock.enter(Some(Duration::from_millis(1)));
        let other = || lock.enter(Some(Duration::MAX)).0.entered_alone;
        assert!(stuck.is_alone() && !std::thread::scope(|scope| scope.spawn(other).join().unwrap()));
        assert!(!stuck.is_alone());
        stuck.handover = Some("stale");
        drop(stuck);
        lock.enter(Some(Duration::MAX)).0.handover = Some("fresh");
        assert_eq!(lock.enter(None).1, Some("fresh"));
    }

    #[test]
    fn a_callback_can_enter_from_inside_the_call() {
        let lock = PatientLock::<()>::default();
        let _outer = lock.enter(Some(Duration::MAX));
        assert!(!lock.enter(Some(Duration::MAX)).0.entered_alone);
    }
}
