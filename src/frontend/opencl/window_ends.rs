//! Commands whose event the program holds, and whose window has yet to end.
//!
//! Our read comes just after such an event completes. Whoever learns of the completion in between may exit,
//! or start other work. So a thread that learns of it makes the read itself, and a command that waits for
//! the event waits for the read too.

use super::host_calls::Calls;
use super::placement::Site;
use super::quirks::Quirks;
use crate::backend::perf::waiters;
use crate::sys::opencl::{Event, Queue, WaitList};
use crate::sys::sync::lock;
use opencl_sys::cl_event;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

/// By the address of the program's event.
static PENDING: Mutex<BTreeMap<usize, Arc<WindowEnd>>> = Mutex::new(BTreeMap::new());

/// Our command behind one of the program's.
pub struct WindowEnd {
    /// The program's event. Holding it keeps its address from being reused.
    pub command: Event,
    pub site: Site,
    calls: Weak<Calls>,
    /// Not if they read what a driver's own command leaves.
    can_run_early: bool,
    /// Completes once the calls have run. It is set only if it depends on nothing but the program's command:
    /// another thread's command in between could be waiting for anything.
    pub done: OnceLock<Event>,
}

/// Takes an entry out when it is dropped.
struct Registration(usize);

impl Drop for Registration {
    fn drop(&mut self) {
        let _entry = lock(&PENDING).remove(&self.0);
    }
}

impl WindowEnd {
    /// Notes that `calls` follow `command`, until they have run in their own command.
    pub fn register(command: Event, site: Site, calls: &Arc<Calls>, can_run_early: bool) -> Arc<Self> {
        let key = command.raw() as usize;
        let end = Arc::new(Self {
            command,
            site,
            calls: Arc::downgrade(calls),
            can_run_early,
            done: OnceLock::new(),
        });
        lock(&PENDING).insert(key, Arc::clone(&end));
        let registration = Registration(key);
        let _ = calls.follow_with(vec![Box::new(move |_| drop(registration))]);
        end
    }

    /// The one behind `event`, if there is one.
    pub fn of(event: cl_event) -> Option<Arc<Self>> {
        lock(&PENDING).get(&(event as usize)).cloned()
    }

    /// Sees to it that the window has ended. The program's command must have completed.
    pub fn finish(&self) {
        // Long enough for any driver's command, and short enough that a stuck one does not hang the program.
        const PATIENCE: Duration = Duration::from_millis(500);
        let (Some(calls), started) = (self.calls.upgrade(), Instant::now()) else { return };
        if self.can_run_early {
            calls.run_early();
        }
        while !calls.have_run() && started.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    }
}

/// What a command of `queue` must wait for besides `wait`, to stay out of the windows of those events.
pub fn behind(wait: WaitList<'_>, queue: Queue, quirks: &Quirks) -> Vec<Event> {
    let is_in_order = |end: &WindowEnd| end.site.queue.key() == queue.key() && !queue.is_out_of_order();
    let ends =
        wait.handles().iter().filter_map(|&event| WindowEnd::of(event)).filter(|end| !is_in_order(end));
    if quirks.hangs_on_deferred_commands {
        ends.filter(|end| end.command.outcome() == Some(Ok(()))).for_each(|end| end.finish());
        return Vec::new();
    }
    ends.filter_map(|end| end.done.get().cloned()).collect()
}

/// Ends the windows of those of `events` that have one. They have all completed.
pub fn finish(events: &[cl_event]) {
    events.iter().filter_map(|&event| WindowEnd::of(event)).for_each(|end| end.finish());
}

/// Before a wait for `events`. Where callbacks have moved behind our command, this waits for that command,
/// so that they are as far along as the program would have found them.
pub fn await_moved_callbacks(events: &[cl_event]) {
    for end in events.iter().filter_map(|&event| WindowEnd::of(event)) {
        if end.site.quirks.callbacks_delay_commands && end.command.outcome().is_none() {
            end.done.get().inspect(|done| _ = waiters::during(|| done.wait()));
        }
    }
}
