//! OpenCL events as back ends see them.

use super::host_calls::Opener;
use super::in_flight::{self, Command};
use super::quirks::Quirks;
use crate::backend;
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Event, HostWork};
use crate::sys::process::monotonic_ns;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

/// A user event that holds the queue, and the events of the work before it.
pub struct Gate {
    ahead: Vec<Event>,
    has_failed: bool,
    _open: Opener,
}

impl Gate {
    pub fn new(ahead: Vec<Event>, user_event: Event) -> Self {
        Self { ahead, has_failed: false, _open: Opener(user_event) }
    }
}

impl backend::Gate for Gate {
    fn is_reached(&mut self) -> bool {
        while let Some(outcome) = self.ahead.last().and_then(Event::outcome) {
            self.has_failed |= outcome.is_err();
            self.ahead.pop();
        }
        self.ahead.is_empty()
    }

    fn has_failed(&self) -> bool {
        self.has_failed
    }
}

/// Where a command's event is put once it has been enqueued.
pub type EventSlot = Arc<OnceLock<Event>>;

/// The times of a command. The front end holds the slot too, until the command is enqueued or refused.
pub struct Stamp {
    slot: EventSlot,
    made_ns: u64,
}

impl Stamp {
    pub fn new(slot: EventSlot) -> Self {
        Self { slot, made_ns: monotonic_ns() }
    }
}

impl backend::Stamp for Stamp {
    fn poll(&mut self) -> Poll<Result<Range<u64>>> {
        let was_refused = Arc::get_mut(&mut self.slot).is_some();
        let outcome = match self.slot.get() {
            Some(event) => event.outcome().map(|outcome| outcome.and_then(|()| event.stamps())),
            None => was_refused.then_some(Err(opencl_sys::CL_INVALID_EVENT)),
        };
        outcome.map_or(Poll::Pending, |stamps| {
            let stamps =
                stamps.map_err(|code| Error::lost(format!("the command failed with OpenCL error {code}")));
            Poll::Ready(stamps.and_then(|stamps| possible(stamps, monotonic_ns() - self.made_ns)))
        })
    }

    fn is_queued(&self) -> bool {
        self.slot.get().is_some_and(Event::is_queued)
    }
}

/// Refuses stamps that cannot be those of a command which the host saw come and go within `elapsed_ns`.
pub(super) fn possible(stamps: Range<u64>, elapsed_ns: u64) -> Result<Range<u64>> {
    // Drivers with no clock answer with small constants: rusticl 22 says 2 and 3.
    const EARLIEST_START_NS: u64 = 1000;
    // The two clocks differ a little in rate, and a device's may be coarse.
    let longest_ns = elapsed_ns + elapsed_ns / 16 + 1_000_000;
    match stamps.end.checked_sub(stamps.start) {
        Some(duration_ns) if stamps.start >= EARLIEST_START_NS && duration_ns <= longest_ns => Ok(stamps),
        _ => Err(Error::unavailable(format!(
            "the driver's time stamps, {} and {}, cannot be true; update the driver",
            stamps.start, stamps.end
        ))),
    }
}

/// A command that counts as unfinished for as long as this lives, unless its event says otherwise.
#[derive(Default)]
pub struct Unfinished(Arc<Status>);

#[derive(Default)]
struct Status(OnceLock<Event>);

/// Its only job is to be dropped when the event completes.
impl HostWork for Status {
    fn run(&self) {}
}

impl Unfinished {
    /// What a back end asks.
    pub fn progress(&self) -> Arc<dyn backend::Progress> {
        Arc::new(Progress(Arc::downgrade(&self.0)))
    }

    /// Keeps this alive until `event` has finished.
    pub fn until(self, event: &Event, quirks: &Quirks) {
        // A callback can come late, so it is the second choice, and not used for what is over already.
        let is_over = || !quirks.locks_busy_events && event.outcome().is_some();
        if !quirks.can_poll_from_host_calls() && (is_over() || event.when_complete(&self.0).is_ok()) {
            return;
        }
        self.0.0.get_or_init(|| event.clone());
        in_flight::track(Command { keep: Some(self.0), ..Command::new(event.clone()) });
    }
}

struct Progress(Weak<Status>);

impl backend::Progress for Progress {
    fn is_over(&self) -> bool {
        self.0.upgrade().is_none_or(|status| status.0.get().is_some_and(|event| event.outcome().is_some()))
    }
}

#[test]
fn impossible_stamps_are_refused() {
    const NOW: u64 = 1 << 50;
    assert_eq!(possible(NOW..NOW + 5000, 9000), Ok(NOW..NOW + 5000));
    for (start, end) in [(0, 0), (2, 3), (0, NOW), (NOW, 0), (NOW, NOW - 1), (NOW, 2 * NOW)] {
        assert!(possible(start..end, 9000).is_err(), "{start} to {end}");
    }
}
