//! What we remember of each of the program's queues.

#[cfg(feature = "interpose")]
mod counted;

#[cfg(feature = "interpose")]
pub use counted::{Facts, mark_ends};

use super::host_calls::Calls;
use super::quirks::Quirks;
use super::turns::Turns;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Event, OwnedQueue, Queue};
use crate::sys::patient_lock::{Patience, PatientLock};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

const CPU_PATIENCE: Duration = Duration::from_secs(1);

/// By address.
static QUEUES: ForkSafe<BTreeMap<usize, Arc<QueueState>>> = ForkSafe::new(BTreeMap::new());
static QUEUES_SEEN: AtomicU64 = AtomicU64::new(0);

/// One queue.
#[derive(Default)]
pub struct QueueState {
    /// How many references the program has beyond the first.
    extra_references: AtomicU32,
    #[cfg(feature = "interpose")]
    counted: counted::Counted,
    /// See [`finish`].
    locks_finish: AtomicBool,
    /// The small number by which reports know it. It gets one at its first launch or transfer.
    pub number: OnceLock<u32>,
    /// Keeps other threads' commands from landing between one of the program's and ours around it.
    pub enqueueing: PatientLock<Previous>,
    pub(super) turns: Arc<Turns>,
    pub(super) barriers: Arc<Barriers>,
    own_queue: OnceLock<Arc<OwnedQueue>>,
}

/// How many barriers a queue has been given, and how many of them are known to have completed.
#[derive(Default)]
pub(super) struct Barriers {
    pub enqueued: AtomicU64,
    pub completed: AtomicU64,
}

/// The command at the very end of a queue, which the next one can build on.
pub enum Previous {
    /// The program's, if it is measured by its stamps.
    Stamped(Event),
    /// Ours, which ends a window: its calls and its event.
    WindowEnd(Weak<Calls>, Event),
}

/// Whether the program has had more than one queue.
pub fn are_several() -> bool {
    QUEUES_SEEN.load(Ordering::SeqCst) > 1
}

/// A lane for one command, which may run beside any other.
pub fn own_lane() -> u64 {
    // Odd, so that it is no queue's address.
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(2, Ordering::Relaxed)
}

/// The queue at this address, if it is known.
pub fn known(queue: usize) -> Option<Arc<QueueState>> {
    QUEUES.lock().get(&queue).cloned()
}

/// The queue at this address, which is noted if it is new.
pub fn get(queue: usize) -> Arc<QueueState> {
    known(queue).unwrap_or_else(|| {
        let mut queues = QUEUES.lock();
        let is_new = !queues.contains_key(&queue);
        let state = Arc::clone(queues.entry(queue).or_default());
        let is_second = is_new && QUEUES_SEEN.fetch_add(1, Ordering::SeqCst) == 1;
        let earlier: Vec<_> = if is_second { queues.values().cloned().collect() } else { Vec::new() };
        drop(queues);
        earlier.iter().for_each(|state| state.report_unreported());
        state
    })
}

/// Notes that the program has made a queue. An earlier one may have had its address.
pub fn note_made(queue: usize) {
    let _earlier = QUEUES.lock().remove(&queue);
    get(queue);
}

/// Notes that the program has added a reference.
pub fn note_retained(queue: usize) {
    known(queue).inspect(|state| _ = state.extra_references.fetch_add(1, Ordering::Relaxed));
}

/// Notes that the program is giving up a reference, and says whether that may be its last.
pub fn note_released(queue: usize) -> bool {
    let Some(state) = known(queue) else { return true };
    let fewer = |extra: u32| extra.checked_sub(1);
    let is_last = state.extra_references.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fewer).is_err();
    if is_last {
        QUEUES.lock().remove(&queue);
        #[cfg(feature = "interpose")]
        state.counted.note_gone();
        state.report_unreported();
    }
    is_last
}

/// Runs `body`, which is the program's `clFinish`.
///
/// Where that skips flushed commands, we leave an unflushed one behind each flush of ours. The lock keeps the
/// call from coming between the two.
pub fn finish<T>(queue: usize, body: impl FnOnce() -> T) -> T {
    let state = known(queue).filter(|state| state.locks_finish.load(Ordering::Relaxed));
    let _entry = state.as_ref().map(|state| state.enqueueing.enter(Some(CPU_PATIENCE)));
    body()
}

impl QueueState {
    /// Notes what its driver needs of `clFinish`.
    pub(super) fn note_quirks(&self, quirks: &Quirks) {
        self.locks_finish.store(quirks.finish_skips_flushed, Ordering::Relaxed);
    }

    /// Notes a command after which an out-of-order queue starts no other until it has completed.
    pub fn note_barrier(&self) {
        self.barriers.enqueued.fetch_add(1, Ordering::Relaxed);
    }

    /// Tells the session's back end of a command that it does not know of, if that may still be running.
    fn report_unreported(&self) {
        #[cfg(feature = "interpose")]
        self.counted.report_unreported();
    }

    /// A queue of our own beside this one, which is made on first use.
    pub(super) fn own_queue(&self, queue: Queue, quirks: &Quirks) -> Result<&Arc<OwnedQueue>, Code> {
        match self.own_queue.get() {
            Some(known) => Ok(known),
            None => queue
                .sibling(!quirks.crashes_on_unordered_failures)
                .map(|made| self.own_queue.get_or_init(|| made.into())),
        }
    }
}

/// How long other threads wait for an enqueue call on a device with these quirks.
pub fn patience(quirks: &Quirks) -> Patience {
    // A GPU's first launch opens its sampler, and can wait 2 s for the work ahead.
    Some(if quirks.is_cpu { CPU_PATIENCE } else { Duration::from_secs(4) })
}
