//! The part of a queue's state that only the session needs.

use super::{QUEUES, QueueState, are_several};
use crate::backend::Progress;
use crate::device;
use crate::frontend::opencl::already_running::AlreadyRunning;
use crate::frontend::opencl::event_views::Unfinished;
use crate::frontend::opencl::quirks::Quirks;
use crate::frontend::opencl::stamps::{Awaited, DeviceClock};
use crate::session::{DeviceSession, Session, StampReceiver, Work};
use crate::sys::opencl::{Code, Device, Event, Queue, WaitList};
use crate::sys::sync::lock;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

#[derive(Default)]
pub(super) struct Counted {
    facts: OnceLock<Facts>,
    /// The latest command that no back end knows of, because this was the program's only queue.
    unreported: Mutex<Option<Unreported>>,
    /// Locked while another queue's thread uses this one, which keeps the program from releasing it.
    is_gone: Mutex<bool>,
}

/// What does not change about a queue.
pub struct Facts {
    pub queue: Queue,
    pub device: Device,
    pub quirks: Quirks,
    pub counted: &'static DeviceSession,
    clock: &'static DeviceClock,
}

enum Unreported {
    Event(Event),
    /// On a runtime whose events cannot be asked about later.
    Progress(Arc<dyn Progress>),
}

impl QueueState {
    /// Asks the runtime the first time.
    pub fn facts(
        &self,
        session: &'static Session,
        queue: impl FnOnce() -> Result<Queue, Code>,
    ) -> Result<&Facts, Code> {
        if let Some(facts) = self.counted.facts.get() {
            return Ok(facts);
        }
        let queue = queue()?;
        let device = queue.device()?;
        let (quirks, counted) = (Quirks::of(device)?, session.device(&device::for_opencl_device(device)?));
        self.note_quirks(&quirks);
        Ok(self.counted.facts.get_or_init(|| Facts {
            queue,
            device,
            quirks,
            counted,
            clock: DeviceClock::of(device),
        }))
    }

    /// Keeps the event of a command that no back end was told of, in case a second queue is made while it runs.
    pub fn note_unreported(&self, facts: &Facts, event: Event) {
        let unreported = if facts.quirks.locks_busy_events {
            Unreported::Progress(progress_of(&event, facts))
        } else {
            Unreported::Event(event)
        };
        let _earlier = lock(&self.counted.unreported).replace(unreported);
        if are_several() {
            self.report_unreported();
        }
    }
}

/// Puts a marker behind the work of each other queue of `own`'s device.
pub fn mark_ends(own: &Facts) -> Vec<Event> {
    let states = Vec::from_iter(QUEUES.lock().values().cloned());
    let mark = |state: &Arc<QueueState>| {
        let is_beside =
            |facts: &&Facts| std::ptr::eq(facts.counted, own.counted) && !std::ptr::eq(*facts, own);
        let queue = state.counted.facts.get().filter(is_beside)?.queue;
        let _alive = Some(lock(&state.counted.is_gone)).filter(|is_gone| !**is_gone)?;
        queue.marker(WaitList::EMPTY).ok().filter(|_| queue.flush().is_ok())
    };
    states.iter().filter_map(mark).collect()
}

impl Counted {
    pub fn note_gone(&self) {
        *lock(&self.is_gone) = true;
    }

    pub fn report_unreported(&self) {
        let (unreported, Some(facts)) = (lock(&self.unreported).take(), self.facts.get()) else { return };
        let progress = match unreported {
            Some(Unreported::Event(event)) if event.outcome().is_none() => progress_of(&event, facts),
            Some(Unreported::Progress(progress)) if !progress.is_over() => progress,
            _ => return,
        };
        facts.report_running(facts.queue.key() as u64, progress);
    }
}

impl Facts {
    /// Whether the queue's commands can be timed by their own stamps.
    pub fn has_stamps(&self) -> bool {
        (self.queue.has_profiling() || self.quirks.stamps_unasked) && self.quirks.has_usable_stamps()
    }

    /// Gives `receiver` the stamps of the command that has this event, and was enqueued during `call_ns`.
    pub fn await_stamps(
        &self,
        (event, call_ns): (Event, Range<u64>),
        is_first: bool,
        receiver: StampReceiver,
    ) {
        Awaited { clock: self.clock, call_ns, is_first, quirks: self.quirks, receiver }.watch(event);
    }

    /// Tells the back end of work that may be running from now until `progress` says that it is over.
    pub fn report_running(&self, lane: u64, progress: Arc<dyn Progress>) {
        self.counted.submit(
            0,
            Work::Other,
            &mut AlreadyRunning { lane, queue: self.queue.key() as u64, progress },
        );
    }
}

fn progress_of(event: &Event, facts: &Facts) -> Arc<dyn Progress> {
    let unfinished = Unfinished::default();
    let progress = unfinished.progress();
    unfinished.until(event, &facts.quirks);
    progress
}
