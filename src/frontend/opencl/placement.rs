//! A position on an OpenCL queue: it gathers what back ends want done there, and then enqueues it.

use super::event_views::{EventSlot, Gate, Stamp, Unfinished};
use super::host_calls::Calls;
use super::in_flight::{self, Command};
use super::quirks::{Quirks, nvidia};
use super::user_events;
use crate::backend::{self, CommandPlace, HostCall, Native, NextCommand, Position};
use crate::model::error::Result;
use crate::sys::opencl::{self, Code, Event, Queue, WaitList};
use std::sync::Arc;

/// A queue, and how our commands stand to the rest of it.
#[derive(Clone, Copy)]
pub struct Site {
    pub queue: Queue,
    pub quirks: Quirks,
    pub lane: u64,
    /// Whether they run after all earlier commands and before all later ones. On an out-of-order queue that
    /// takes barriers. If not, they wait only for their wait lists.
    pub is_ordered: bool,
}

/// A command of ours that runs host calls.
pub struct CallsCommand {
    pub calls: Arc<Calls>,
    /// The last event that it put on the queue.
    pub event: Event,
    /// If a user event completes as soon as the calls have run, that one.
    pub gate: Option<Event>,
}

impl Site {
    /// A site whose commands are in order with all others of `queue`.
    pub fn ordered(queue: Queue, quirks: Quirks) -> Self {
        Self { queue, quirks, lane: queue.key() as u64, is_ordered: true }
    }

    /// Keeps the commands on either side of the present end of the queue apart.
    pub fn fence(&self) -> Result<(), Code> {
        if self.queue.is_out_of_order() && self.is_ordered {
            self.guard(&self.queue.barrier(WaitList::EMPTY)?, WaitList::EMPTY);
        }
        Ok(())
    }

    /// Holds the event of a command that waits for `wait`, on a runtime that would crash if it failed unheld.
    pub fn guard(&self, event: &Event, wait: WaitList<'_>) {
        if self.quirks.frees_failed_events_early {
            self.track(event, None, wait);
        }
    }

    /// Enqueues a command that runs `calls`, behind `wait`. `prepare` sees them before they can run.
    /// If it fails, they are dropped.
    pub fn enqueue_calls(
        &self,
        calls: Vec<HostCall>,
        wait: WaitList<'_>,
        prepare: impl FnOnce(&Arc<Calls>),
    ) -> Result<CallsCommand, Code> {
        self.fence()?;
        let gate = (!self.quirks.runs_native_kernels).then(|| self.queue.user_event()).transpose()?;
        let calls = Calls::new(calls, gate.clone());
        prepare(&calls);
        let event = match &gate {
            Some(gate) => self.enqueue_callback(&calls, gate, wait),
            None => {
                self.queue.native_kernel(&calls, wait).inspect(|event| self.track(event, Some(&calls), wait))
            }
        };
        let event = event.inspect_err(|_| calls.abandon())?;
        self.fence().map(|()| CallsCommand { calls, event, gate })
    }

    /// With no native kernels, a marker's callback runs the calls while `gate` holds back what follows. A
    /// callback alone would not do, since most runtimes start the next command first.
    fn enqueue_callback(&self, calls: &Arc<Calls>, gate: &Event, wait: WaitList<'_>) -> Result<Event, Code> {
        // The marker does not take the wait list itself: if that failed, it might never call back, and the
        // gate would hold the queue for ever.
        let is_apart = !wait.is_empty() && self.is_ordered;
        let waited = is_apart.then(|| self.queue.barrier(wait)).transpose()?;
        if let Some(waited) = &waited {
            calls.require(waited.clone());
            self.track(waited, Some(calls), wait);
        }
        let marker = self.queue.marker(if is_apart { WaitList::EMPTY } else { wait })?;
        self.track(&marker, Some(calls), WaitList::EMPTY);
        marker.when_complete(calls)?;
        // A runtime may run a batch only when all of it can run, so the marker must be in an earlier one.
        self.queue.flush()?;
        self.hold_queue(&Vec::from_iter([gate.clone()].into_iter().chain(waited)))
    }

    /// Enqueues a command that completes after `events`, and that later commands wait for if they are ordered.
    fn hold_queue(&self, events: &[Event]) -> Result<Event, Code> {
        WaitList::EMPTY.with(events, |wait| {
            let held = if self.is_ordered { self.queue.barrier(wait) } else { self.queue.marker(wait) };
            held.inspect(|held| self.guard(held, wait))
        })
    }

    fn track(&self, event: &Event, calls: Option<&Arc<Calls>>, wait: WaitList<'_>) {
        // In practice a command fails only because a user event that it depends on does.
        let may_fail_early =
            self.quirks.frees_failed_events_early && !wait.is_empty() && user_events::any_open();
        let waits_for = if may_fail_early { self.queue.retain_events(wait) } else { Vec::new() };
        in_flight::track(Command { calls: calls.cloned(), waits_for, ..Command::new(event.clone()) });
    }
}

/// What is known of the one command that follows a placement, and what back ends have asked about it.
#[derive(Default)]
pub struct Next {
    /// The event of the command right before it, if we have that. It saves a marker.
    pub previous: Option<Event>,
    pub may_delay: bool,
    /// Whether it can run beside another lane's window, on the threads that this counts.
    pub may_overlap: bool,
    pub is_stamped: bool,
    /// Set if a back end wants its times.
    pub stamp_slot: Option<EventSlot>,
    /// Set if a back end wants to know when it is over.
    pub unfinished: Option<Unfinished>,
}

impl NextCommand for Next {
    fn stamp(&mut self) -> Option<Box<dyn backend::Stamp>> {
        self.is_stamped
            .then(|| Box::new(Stamp::new(Arc::clone(self.stamp_slot.get_or_insert_default()))) as _)
    }

    fn progress(&mut self) -> Option<Arc<dyn backend::Progress>> {
        self.may_overlap.then(|| self.unfinished.get_or_insert_default().progress())
    }

    fn may_delay(&self) -> bool {
        self.may_delay
    }
}

/// One place in a queue.
pub struct Placement<'a> {
    site: Site,
    wait: WaitList<'a>,
    /// Set if the place is ahead of exactly one command.
    pub next: Option<Next>,
    /// The host calls that have not been enqueued.
    pub calls: Vec<HostCall>,
    /// What the work after this place must wait for.
    pub gates: Vec<Event>,
    /// Whether a driver's own command has been enqueued here.
    pub has_native_commands: bool,
}

impl<'a> Placement<'a> {
    /// The present end of a queue, behind `wait`.
    pub fn new(site: Site, wait: WaitList<'a>, next: Option<Next>) -> Self {
        Self { site, wait, next, calls: Vec::new(), gates: Vec::new(), has_native_commands: false }
    }

    /// Enqueues everything. The event, if there was anything, completes when later work may start.
    pub fn submit(&mut self) -> Result<Option<Event>, Code> {
        let called = self.submit_calls()?;
        if self.gates.is_empty() {
            return Ok(called);
        }
        self.gates.extend(called);
        self.site.hold_queue(&self.gates).map(Some)
    }

    fn submit_calls(&mut self) -> Result<Option<Event>, Code> {
        let calls = Some(std::mem::take(&mut self.calls)).filter(|calls| !calls.is_empty());
        calls.map(|calls| Ok(self.site.enqueue_calls(calls, self.wait, |_| ())?.event)).transpose()
    }

    /// The events that finish with the work before this place.
    fn work_ahead(&mut self) -> Result<Vec<Event>, Code> {
        let (site, queue) = (self.site, self.site.queue);
        let marker = |wait| queue.marker(wait).inspect(|marker| site.guard(marker, wait));
        let Some(next) = &self.next else {
            site.fence()?;
            let reached = marker(self.wait)?;
            // A failure in the wait list must reach the event that the caller gets.
            self.gates.push(reached.clone());
            return Ok(vec![reached]);
        };
        // No command of ours takes the wait list: it would go on holding the queue if the runtime refused
        // the program's command.
        let mut ahead = queue.retain_events(self.wait);
        if !queue.is_out_of_order() {
            ahead.push(next.previous.clone().map_or_else(|| marker(WaitList::EMPTY), Ok)?);
        }
        Ok(ahead)
    }
}

impl Position for Placement<'_> {
    fn lane(&self) -> u64 {
        self.site.lane
    }

    fn queue(&self) -> u64 {
        self.site.queue.key() as u64
    }

    fn call(&mut self, call: HostCall) {
        self.calls.push(call);
    }

    fn hold(&mut self) -> Result<Box<dyn backend::Gate>> {
        let ahead = self.work_ahead().map_err(opencl::explain)?;
        let user_event = self.site.queue.user_event().map_err(opencl::explain)?;
        self.gates.push(user_event.clone());
        nvidia::note_gate();
        Ok(Box::new(Gate::new(ahead, user_event)))
    }

    fn next_command(&mut self) -> Option<&mut dyn NextCommand> {
        self.next.as_mut().map(|next| next as _)
    }

    fn native(&mut self) -> Native<'_> {
        // With no barriers, only a wait for its event could put the program's command behind the driver's.
        if self.site.is_ordered { Native::Commands(self) } else { Native::None }
    }
}

impl CommandPlace for Placement<'_> {
    fn command(&mut self, enqueue: &dyn Fn(Queue, WaitList<'_>) -> Result<Event, Code>) -> Result<Event> {
        self.has_native_commands = true;
        let mut place = || {
            self.submit_calls()?;
            self.site.fence()?;
            let done = enqueue(self.site.queue, self.wait)?;
            self.site.guard(&done, self.wait);
            self.site.fence().map(|()| done)
        };
        place().map_err(opencl::explain)
    }
}
