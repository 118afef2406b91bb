//! What runs at the same time on some threads, so that windows which count other work are marked.

use crate::backend::Progress;
use crate::sys::sync::lock;
use spin::mutex::SpinMutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The open windows, and the unmeasured work that has started.
#[derive(Default)]
pub struct Activity {
    counts: SpinMutex<Counts>,
    /// Each with its lane, oldest first. Work is dropped from here once it is found to be over.
    unmeasured: Mutex<VecDeque<(u64, Arc<dyn Progress>)>>,
    /// The length of that list, which is nearly always 0.
    unmeasured_count: AtomicUsize,
}

/// The state at one moment.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub open_windows: u32,
    /// The lane of all the open windows, unless there are several.
    only_lane: Option<u64>,
    /// How often something has run beside a window of another lane.
    pub overlaps: u64,
    /// How many windows and unmeasured commands have started.
    pub starts: u64,
}

impl Counts {
    fn start(&mut self, lane: u64) {
        self.starts += 1;
        self.overlaps += u64::from(self.open_windows > 0 && self.only_lane != Some(lane));
    }
}

impl Activity {
    /// Opens a window, and returns the state before it.
    pub fn open_window(&self, lane: u64) -> Counts {
        let mut counts = self.counts.lock();
        let before = *counts;
        counts.start(lane);
        counts.only_lane =
            Some(lane).filter(|&lane| before.open_windows == 0 || before.only_lane == Some(lane));
        counts.open_windows += 1;
        drop(counts);
        if self.is_running_outside(Some(lane)) {
            self.counts.lock().overlaps += 1;
        }
        before
    }

    /// Closes a window.
    pub fn close_window(&self) {
        self.counts.lock().open_windows -= 1;
    }

    /// Notes that unmeasured work is starting.
    pub fn start_unmeasured(&self, lane: u64, progress: Arc<dyn Progress>) {
        // This drops the oldest entries that are over, so that the list stays short with no window at all.
        self.is_running_outside(None);
        // In the opposite order to `open_window`, so that at least one of the two sees the other.
        let mut unmeasured = lock(&self.unmeasured);
        unmeasured.push_back((lane, progress));
        self.unmeasured_count.store(unmeasured.len(), Ordering::SeqCst);
        drop(unmeasured);
        self.counts.lock().start(lane);
    }

    /// Notes that work has run whose window never opened.
    pub fn note_unseen(&self) {
        self.counts.lock().starts += 1;
    }

    /// The present state.
    pub fn now(&self) -> Counts {
        *self.counts.lock()
    }

    /// Whether unmeasured work is running in any lane but `lane`. It stops at the first that is, and drops
    /// what is over on the way, so the cost for each command does not grow with their number.
    fn is_running_outside(&self, lane: Option<u64>) -> bool {
        while self.unmeasured_count.load(Ordering::SeqCst) > 0 {
            let oldest = lock(&self.unmeasured).front().cloned();
            let Some((own_lane, progress)) = oldest else { break };
            // The runtime is not asked under our lock.
            if !progress.is_over() {
                return Some(own_lane) != lane || self.is_running_behind_oldest(own_lane);
            }
            let mut unmeasured = lock(&self.unmeasured);
            unmeasured.pop_front_if(|(_, first)| Arc::ptr_eq(first, &progress));
            self.unmeasured_count.store(unmeasured.len(), Ordering::SeqCst);
        }
        false
    }

    /// The rare case in which the oldest entry is of the asking window's own lane, and not known to be over.
    fn is_running_behind_oldest(&self, lane: u64) -> bool {
        let all = lock(&self.unmeasured).clone();
        all.iter().any(|(other, progress)| *other != lane && !progress.is_over())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::AtomicBool;

    #[derive(Default)]
    struct Work {
        is_over: AtomicBool,
        questions: AtomicUsize,
    }

    impl Progress for Work {
        fn is_over(&self) -> bool {
            self.questions.fetch_add(1, Ordering::Relaxed);
            self.is_over.load(Ordering::Relaxed)
        }
    }

    fn is_overlapped(activity: &Activity, lane: u64) -> bool {
        let before = activity.open_window(lane);
        activity.close_window();
        activity.now().overlaps != before.overlaps
    }

    #[test]
    fn only_running_work_of_another_lane_overlaps() {
        let (activity, works) = (Activity::default(), [(); 2].map(|()| Arc::new(Work::default())));
        activity.start_unmeasured(1, works[0].clone());
        assert!(!is_overlapped(&activity, 1) && is_overlapped(&activity, 2));
        activity.start_unmeasured(2, works[1].clone());
        assert!(is_overlapped(&activity, 1));
        works.iter().for_each(|work| work.is_over.store(true, Ordering::Relaxed));
        assert!(!is_overlapped(&activity, 3));
    }

    #[test]
    fn the_questions_grow_in_step_with_the_pending_work() {
        let (activity, work) = (Activity::default(), Arc::new(Work::default()));
        for lane in 1..=1000 {
            activity.start_unmeasured(lane, work.clone());
            assert!(is_overlapped(&activity, 0));
        }
        assert!(work.questions.load(Ordering::Relaxed) <= 2000);
    }
}
