//! What runs at the same time on some threads, so that windows which count other work are marked.

use crate::backend::Progress;
use crate::sys::sync::lock;
use spin::mutex::SpinMutex;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// Where a window or a command is.
#[derive(Clone, Copy)]
pub struct Place {
    pub lane: u64,
    pub queue: u64,
}

/// What a window is around, which decides what counts as other work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// One launch. Anything in another lane is other work.
    Launch,
    /// All that a queue does between a Begin and an End. Anything on another queue is other work.
    Queue,
}

impl Place {
    fn key(self, extent: Extent) -> u64 {
        if extent == Extent::Launch { self.lane } else { self.queue }
    }
}

/// The open windows, and the unmeasured work that has started.
#[derive(Default)]
pub struct Activity {
    /// For each [`Extent`]. Those for launches leave out the windows of queues, which are no work themselves.
    counts: SpinMutex<[Counts; 2]>,
    /// Oldest first. Work is dropped from here once it is found to be over.
    unmeasured: Mutex<VecDeque<(Place, Arc<dyn Progress>)>>,
    /// The length of that list, which is nearly always 0.
    unmeasured_count: AtomicUsize,
}

/// The state at one moment, as windows of one extent see it.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub open_windows: u32,
    /// The lane or queue of all the open windows, unless there are several.
    only_key: Option<u64>,
    /// How often other work has run beside a window.
    pub overlaps: u64,
    /// How many windows and unmeasured commands have started.
    pub starts: u64,
}

impl Counts {
    fn start(&mut self, key: u64) {
        self.starts += 1;
        self.overlaps += u64::from(self.open_windows > 0 && self.only_key != Some(key));
    }

    fn open(&mut self, key: u64) {
        self.start(key);
        self.only_key = Some(key).filter(|&key| self.open_windows == 0 || self.only_key == Some(key));
        self.open_windows += 1;
    }
}

/// The extents whose counts include a window of `extent`.
fn seen_by(extent: Extent) -> &'static [Extent] {
    &[Extent::Launch, Extent::Queue][extent as usize..]
}

impl Activity {
    /// Opens a window, and returns the state before it.
    pub fn open_window(&self, place: Place, extent: Extent) -> Counts {
        let mut counts = self.counts.lock();
        let before = counts[extent as usize];
        seen_by(extent).iter().for_each(|&view| counts[view as usize].open(place.key(view)));
        drop(counts);
        if self.is_other_work_running(place, extent) {
            self.counts.lock()[extent as usize].overlaps += 1;
        }
        before
    }

    /// Closes a window.
    pub fn close_window(&self, extent: Extent) {
        self.counts.lock()[extent as usize..].iter_mut().for_each(|counts| counts.open_windows -= 1);
    }

    /// Notes that unmeasured work is starting.
    pub fn start_unmeasured(&self, place: Place, progress: Arc<dyn Progress>) {
        // This keeps the list short even if no window ever opens.
        self.oldest_running();
        // In the opposite order to `open_window`, so that at least one of the two sees the other.
        let mut unmeasured = lock(&self.unmeasured);
        unmeasured.push_back((place, progress));
        self.unmeasured_count.store(unmeasured.len(), Ordering::SeqCst);
        drop(unmeasured);
        let mut counts = self.counts.lock();
        [Extent::Launch, Extent::Queue]
            .into_iter()
            .for_each(|view| counts[view as usize].start(place.key(view)));
    }

    /// Notes that work has run whose window never opened.
    pub fn note_unseen(&self) {
        self.counts.lock().iter_mut().for_each(|counts| counts.starts += 1);
    }

    /// The present state.
    pub fn now(&self, extent: Extent) -> Counts {
        self.counts.lock()[extent as usize]
    }

    /// Whether unmeasured work is running that is other work to a window at `place`.
    fn is_other_work_running(&self, place: Place, extent: Extent) -> bool {
        let is_other = |other: Place| other.key(extent) != place.key(extent);
        // Work ahead of the window in its own lane is over, so the oldest entry nearly always decides.
        self.oldest_running().is_some_and(|oldest| {
            let all = || lock(&self.unmeasured).clone();
            is_other(oldest) || all().iter().any(|(other, progress)| is_other(*other) && !progress.is_over())
        })
    }

    /// Drops the oldest entries for as long as they are over, so the cost for each command does not grow with
    /// their number.
    fn oldest_running(&self) -> Option<Place> {
        while self.unmeasured_count.load(Ordering::SeqCst) > 0 {
            let (place, progress) = lock(&self.unmeasured).front().cloned()?;
            // The runtime is not asked under our lock.
            if !progress.is_over() {
                return Some(place);
            }
            let mut unmeasured = lock(&self.unmeasured);
            unmeasured.pop_front_if(|(_, first)| Arc::ptr_eq(first, &progress));
            self.unmeasured_count.store(unmeasured.len(), Ordering::SeqCst);
        }
        None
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

    fn in_lane(lane: u64) -> Place {
        Place { lane, queue: 0 }
    }

    fn is_overlapped(activity: &Activity, lane: u64) -> bool {
        let before = activity.open_window(in_lane(lane), Extent::Launch);
        activity.close_window(Extent::Launch);
        activity.now(Extent::Launch).overlaps != before.overlaps
    }

    #[test]
    fn a_queues_window_and_the_launches_inside_it_do_not_overlap() {
        let activity = Activity::default();
        let before = activity.open_window(in_lane(0), Extent::Queue);
        assert!(!is_overlapped(&activity, 1) && !is_overlapped(&activity, 2));
        assert_eq!(activity.now(Extent::Queue).overlaps, before.overlaps);
        activity.open_window(Place { lane: 3, queue: 3 }, Extent::Launch);
        assert_ne!(activity.now(Extent::Queue).overlaps, before.overlaps);
    }

    #[test]
    fn only_running_work_of_another_lane_overlaps() {
        let (activity, works) = (Activity::default(), [(); 2].map(|()| Arc::new(Work::default())));
        activity.start_unmeasured(in_lane(1), works[0].clone());
        assert!(!is_overlapped(&activity, 1) && is_overlapped(&activity, 2));
        activity.start_unmeasured(in_lane(2), works[1].clone());
        assert!(is_overlapped(&activity, 1));
        works.iter().for_each(|work| work.is_over.store(true, Ordering::Relaxed));
        assert!(!is_overlapped(&activity, 3));
    }

    #[test]
    fn the_questions_grow_in_step_with_the_pending_work() {
        let (activity, work) = (Activity::default(), Arc::new(Work::default()));
        for lane in 1..=1000 {
            activity.start_unmeasured(in_lane(lane), work.clone());
            assert!(is_overlapped(&activity, 0));
        }
        assert!(work.questions.load(Ordering::Relaxed) <= 2000);
    }
}
