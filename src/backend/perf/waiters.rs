//! The program's threads, for as long as they wait inside a runtime that has them run kernels meanwhile.
//!
//! A thread that waits in Intel's CPU runtime takes a full share of the work, so the pool alone would give a partial
//! sum. A set therefore has one more place after its threads, which holds the total of all threads' waits.

use super::layout::Layout;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::guard;
use crate::sys::perf::{Encoding, Group, Holder};
use crate::sys::process::Origin;
use crate::sys::sync::lock;
use crate::sys::threads::{self, ThreadId};
use std::cell::Cell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

static ARE_COUNTED: AtomicBool = AtomicBool::new(false);

static REGISTRY: ForkSafe<Registry> = ForkSafe::new(Registry { waiting: Vec::new(), sets: Vec::new() });

struct Registry {
    waiting: Vec<Thread>,
    sets: Vec<(Origin, Weak<Waiters>)>,
}

/// A thread's id, in an allocation that ends with the thread. The id alone could be given to a later thread.
type Thread = Arc<ThreadId>;

thread_local! {
    static OWN: Thread = Arc::new(threads::current());
    static IS_WAITING: Cell<bool> = const { Cell::new(false) };
}

/// Notes that the process uses such a runtime.
pub fn start_counting() {
    ARE_COUNTED.store(true, Ordering::Relaxed);
}

/// Whether calls that wait must go through [`during`].
#[inline]
pub fn are_counted() -> bool {
    ARE_COUNTED.load(Ordering::Relaxed)
}

/// Runs `wait`, a call in which the runtime may run kernels on the calling thread.
#[inline]
pub fn during<T>(wait: impl FnOnce() -> T) -> T {
    struct Leave(Thread);
    impl Drop for Leave {
        fn drop(&mut self) {
            announce(&self.0, false);
        }
    }
    let _leave = (are_counted() && !IS_WAITING.get()).then(|| {
        // An exit handler can wait after the thread's storage has gone.
        let own = OWN.try_with(Arc::clone).unwrap_or_else(|_| Arc::new(threads::current()));
        announce(&own, true);
        Leave(own)
    });
    wait()
}

#[cold]
fn announce(thread: &Thread, is_waiting: bool) {
    IS_WAITING.set(is_waiting);
    let _ = guard::boundary(|| {
        let mut registry = REGISTRY.lock();
        registry.waiting.retain(|other| !Arc::ptr_eq(other, thread));
        registry.waiting.extend(is_waiting.then(|| Arc::clone(thread)));
        registry.sets.retain(|(origin, set)| origin.is_here() && set.strong_count() > 0);
        let sets = Vec::from_iter(registry.sets.iter().filter_map(|(_, set)| set.upgrade()));
        drop(registry);
        sets.iter().for_each(|set| set.switch(&mut lock(&set.state), thread, is_waiting));
    });
}

/// One set's counts of the threads that wait.
pub struct Waiters {
    /// The events of each group.
    groups: Vec<Vec<Encoding>>,
    /// The pool's threads, which the set counts all the time.
    pool: Vec<ThreadId>,
    origin: Origin,
    state: Mutex<State>,
}

struct State {
    /// Each thread that has waited. Its groups stay open for its next wait.
    known: Vec<Waiter>,
    /// The sum of the waits so far, laid out as one thread's groups are.
    total: Box<[u64]>,
    /// Room for one read.
    latest: Box<[u64]>,
    /// The OS error because of which a wait is missing from the total.
    failure: Option<i32>,
}

struct Waiter {
    thread: Weak<ThreadId>,
    groups: Holder<Group>,
    is_counted: bool,
    /// Its last read.
    earlier: Box<[u64]>,
}

impl Waiters {
    /// Starts to count `layout` on the threads outside `pool` that wait, now or later.
    pub fn open(layout: &Layout, pool: &[ThreadId]) -> Arc<Self> {
        let words = || vec![0; layout.words_per_thread].into();
        let set = Arc::new(Self {
            groups: layout.groups.iter().map(|group| group.encodings.clone()).collect(),
            pool: pool.to_vec(),
            origin: Origin::here(),
            state: Mutex::new(State { known: Vec::new(), total: words(), latest: words(), failure: None }),
        });
        // Held first, so that a thread whose wait ends now is switched off after it was switched on.
        let mut state = lock(&set.state);
        let mut registry = REGISTRY.lock();
        registry.sets.push((set.origin, Arc::downgrade(&set)));
        let waiting = registry.waiting.clone();
        drop(registry);
        waiting.iter().for_each(|thread| set.switch(&mut state, thread, true));
        drop(state);
        set
    }

    /// Fills `words` with the total up to now.
    pub fn read(&self, words: &mut [u64]) -> io::Result<()> {
        if !self.origin.is_here() {
            return Err(io::Error::from_raw_os_error(libc::ESTALE));
        }
        let State { known, total, latest, failure } = &mut *lock(&self.state);
        if let Some(code) = *failure {
            return Err(io::Error::from_raw_os_error(code));
        }
        known
            .iter_mut()
            .filter(|waiter| waiter.is_counted)
            .try_for_each(|waiter| waiter.advance(total, latest))?;
        words.copy_from_slice(total);
        Ok(())
    }

    /// Stops or resumes counting the calling thread, if it is waiting.
    pub fn count_own_thread(&self, is_counted: bool) {
        if IS_WAITING.get() && self.origin.is_here() {
            let id = threads::current();
            let own = REGISTRY.lock().waiting.iter().find(|thread| ***thread == id).cloned();
            own.inspect(|own| self.switch(&mut lock(&self.state), own, is_counted));
        }
    }

    fn switch(&self, state: &mut State, thread: &Thread, is_counted: bool) {
        if !self.pool.contains(thread)
            && state.failure.is_none()
            && let Err(error) = self.try_switch(state, thread, is_counted)
        {
            state.failure = error.raw_os_error().or(Some(libc::EIO));
        }
    }

    fn try_switch(&self, state: &mut State, thread: &Thread, is_counted: bool) -> io::Result<()> {
        let State { known, total, latest, .. } = state;
        let place = match known.iter().position(|waiter| waiter.thread.as_ptr() == Arc::as_ptr(thread)) {
            Some(place) => place,
            None if is_counted => {
                known.retain(|waiter| waiter.thread.strong_count() > 0);
                let (groups, earlier) = (self.open_groups(**thread)?, latest.clone());
                known.push(Waiter { thread: Arc::downgrade(thread), groups, is_counted: false, earlier });
                known.len() - 1
            }
            None => return Ok(()),
        };
        known[place].advance(total, latest)?;
        known[place].is_counted = is_counted;
        Ok(())
    }

    fn open_groups(&self, thread: ThreadId) -> io::Result<Holder<Group>> {
        let mut holder = Holder::with_room_for(1, self.groups.iter().map(Vec::len).sum());
        holder.fill(&[thread], |&thread, opened| {
            self.groups.iter().try_for_each(|encodings| {
                Group::start(thread, false, encodings).map(|group| opened.push(group))
            })
        })?;
        Ok(holder)
    }
}

impl Waiter {
    /// Reads the thread. If it is being counted, what has changed since its last read is added to `total`.
    fn advance(&mut self, total: &mut [u64], latest: &mut [u64]) -> io::Result<()> {
        let mut filled = 0;
        self.groups.visit(0..self.groups.count(), |group| {
            let words = &mut latest[filled..][..group.words()];
            filled += words.len();
            group.read(words)
        })?;
        if self.is_counted {
            for ((total, latest), earlier) in total.iter_mut().zip(&*latest).zip(&self.earlier) {
                *total = total.wrapping_add(latest.wrapping_sub(*earlier));
            }
        }
        self.earlier.copy_from_slice(latest);
        Ok(())
    }
}
