//! Putting what a back end asks for on an OpenCL queue: host calls, gates and time stamps.
//!
//! An event callback alone cannot run a call between two commands: most runtimes start the next one first.

use super::event_views::{Gate, Progress, Stamp};
use super::failure::Failure;
use super::flushes;
use super::in_flight::{self, Call, Calls, Command, OpeningCall};
use crate::backend;
use crate::backend::passthrough::CommandPlace;
use crate::model::error::Result;
use crate::sys::opencl::{Code, Device, Event, Queue, WaitList};
use std::sync::atomic::{self, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};

/// Whether a placement on an out-of-order queue also orders the commands around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ordering {
    /// It runs after all earlier commands and before all later ones.
    Fenced,
    /// It waits only for its wait list.
    Loose,
}

/// How a placement stands to the rest of its queue.
#[derive(Clone, Copy)]
pub struct Site {
    pub queue: Queue,
    pub device: Device,
    pub lane: u64,
    pub ordering: Ordering,
}

impl Site {
    /// The site of a command that the program asked for: after all earlier work, and before all later work.
    pub fn fenced(queue: Queue, device: Device) -> Self {
        Self { queue, device, lane: queue.key() as u64, ordering: Ordering::Fenced }
    }

    /// Keeps the commands on either side of the present end of the queue apart.
    pub fn fence(self) -> Result<(), Code> {
        if self.queue.is_out_of_order() && self.ordering == Ordering::Fenced {
            track(self.queue.barrier(WaitList::EMPTY)?, None);
        }
        Ok(())
    }
}

/// What is known of the one command that follows a placement.
pub struct Next {
    pub previous: Option<Previous>,
    pub may_delay: bool,
}

/// The launch right before a placement. Knowing it saves a command.
#[cfg_attr(not(feature = "interpose"), expect(dead_code))]
pub enum Previous {
    /// Its event, for a launch that is measured by its stamps.
    Event(Event),
    /// The calls that end its window, and their command.
    End(Weak<Calls>, Event),
}

/// One place in a queue. It gathers what back ends want there, and then enqueues it.
pub struct Placement<'a> {
    site: Site,
    wait: WaitList<'a>,
    next: Option<Next>,
    calls: Vec<Call>,
    /// The calls that were enqueued last.
    submitted: Weak<Calls>,
    /// What the work after this place must wait for.
    gates: Vec<Event>,
    /// What the calls wait for besides `wait`.
    also: Vec<Event>,
    stamp: Option<Arc<OnceLock<Event>>>,
    watched: Option<Arc<OnceLock<Event>>>,
}

static EXTENSION_COMMANDS: AtomicU64 = AtomicU64::new(0);

/// How many commands of AMD's extension have been enqueued. No hook sees them.
#[cfg(feature = "interpose")]
pub fn extension_commands() -> u64 {
    EXTENSION_COMMANDS.load(atomic::Ordering::Relaxed)
}

static GATES_PLACED: AtomicU64 = AtomicU64::new(0);

/// How many gates back ends have put on queues.
#[cfg(feature = "interpose")]
pub fn gates_placed() -> u64 {
    GATES_PLACED.load(atomic::Ordering::Relaxed)
}

impl backend::Queue for Placement<'_> {
    fn lane(&self) -> u64 {
        self.site.lane
    }

    fn call(&mut self, call: Call) {
        self.calls.push(call);
    }

    fn opening_call(&mut self, call: OpeningCall) {
        let end = match &self.next {
            Some(Next { previous: Some(Previous::End(calls, command)), .. }) if self.wait.is_empty() => {
                // The calls of a command that has failed wait for ever.
                calls.upgrade().filter(|_| command.outcome().is_none())
            }
            _ => None,
        };
        let joined = match end {
            Some(end) => end.follow_with(call),
            None => Err(call),
        };
        if let Err(call) = joined {
            self.call(Box::new(|| call(false)));
        }
    }

    fn gate(&mut self) -> Result<Box<dyn backend::Gate>> {
        let mut place = || {
            let (reached, open) = (self.reached()?, self.site.queue.user_event()?);
            self.gates.push(open.clone());
            GATES_PLACED.fetch_add(1, atomic::Ordering::Relaxed);
            // A failure in the wait list must reach the event that the caller gets.
            self.gates.extend(reached.as_ref().filter(|_| self.next.is_none()).cloned());
            Ok(Box::new(Gate { reached, open }) as _)
        };
        place().map_err(|code: Code| Failure::from(code).reason)
    }

    fn stamp(&mut self) -> Option<Box<dyn backend::Stamp>> {
        let stamped = self.next.is_some() && self.site.queue.has_profiling();
        stamped.then(|| Box::new(Stamp(Arc::clone(self.stamp.get_or_insert_default()))) as _)
    }

    fn progress(&mut self) -> Option<Arc<dyn backend::Progress>> {
        self.next
            .is_some()
            .then(|| Arc::new(Progress(Arc::downgrade(self.watched.get_or_insert_default()))) as _)
    }

    fn commands(&mut self) -> Option<&mut dyn CommandPlace> {
        // With no fences, only a wait for its event could put the program's command behind the driver's.
        (!self.is_loose()).then_some(self)
    }

    fn may_delay(&self) -> bool {
        self.next.as_ref().is_none_or(|next| next.may_delay)
    }
}

impl CommandPlace for Placement<'_> {
    fn command(&mut self, enqueue: &dyn Fn(Queue, WaitList<'_>) -> Result<Event, Code>) -> Result<Event> {
        let mut place = || {
            self.submit_calls()?;
            self.site.fence()?;
            let done = track(enqueue(self.site.queue, self.wait)?, None);
            self.site.fence().map(|()| done)
        };
        place().map_err(|code| Failure::from(code).reason)
    }
}

impl<'a> Placement<'a> {
    /// The present end of a queue, behind `wait`.
    pub fn new(site: Site, wait: WaitList<'a>, next: Option<Next>) -> Self {
        Self {
            site,
            wait,
            next,
            calls: Vec::new(),
            submitted: Weak::new(),
            gates: Vec::new(),
            also: Vec::new(),
            stamp: None,
            watched: None,
        }
    }

    /// Enqueues everything as a command of AMD's extension.
    pub fn submit_as_command(mut self) -> Result<Event, Code> {
        EXTENSION_COMMANDS.fetch_add(1, atomic::Ordering::Relaxed);
        self.submit()?.map_or_else(|| Ok(track(self.site.queue.marker(self.wait)?, None)), Ok)
    }

    /// Enqueues everything. The event, if there was anything, completes when later work may start.
    pub fn submit(&mut self) -> Result<Option<Event>, Code> {
        let called = self.submit_calls()?;
        if self.gates.is_empty() {
            return Ok(called);
        }
        let gates: Vec<&Event> = self.gates.iter().chain(&called).collect();
        Ok(Some(track(WaitList::EMPTY.with(&gates, |list| self.hold(list))?, None)))
    }

    /// Has the host calls wait for `events` too.
    #[cfg(feature = "interpose")]
    pub fn wait_also(&mut self, events: Vec<Event>) {
        self.also = events;
    }

    /// Enqueues everything ahead of the one command, and gives what that command must wait for.
    #[cfg(feature = "interpose")]
    pub fn submit_ahead(&mut self) -> Result<Vec<Event>, Code> {
        let called = self.submit_calls()?.filter(|_| self.site.queue.is_out_of_order());
        self.gates.extend(called);
        Ok(std::mem::take(&mut self.gates))
    }

    /// Where the one command's event is wanted for its stamps, if it is.
    #[cfg(feature = "interpose")]
    pub fn stamp_slot(&self) -> Option<&OnceLock<Event>> {
        self.stamp.as_deref()
    }

    /// Where the one command's event is wanted, for its stamps or its progress.
    #[cfg(feature = "interpose")]
    pub fn event_slot(&self) -> Option<&OnceLock<Event>> {
        self.stamp_slot().or(self.watched.as_deref())
    }

    /// The slot, if it is for progress. The command counts as over once that is dropped.
    #[cfg(feature = "interpose")]
    pub fn watched(self) -> Option<Arc<OnceLock<Event>>> {
        self.watched
    }

    /// What the next launch can build on, if this placement ended a window with host calls.
    #[cfg(feature = "interpose")]
    pub fn into_previous(self, command: Event) -> Option<Previous> {
        let is_usable = !self.site.queue.is_out_of_order() && self.submitted.strong_count() > 0;
        is_usable.then(|| Previous::End(self.submitted, command))
    }

    /// An event that completes with the work before this place, unless there is none to wait for.
    fn reached(&mut self) -> Result<Option<Event>, Code> {
        let queue = self.site.queue;
        match &self.next {
            Some(_) if queue.is_out_of_order() && self.wait.is_empty() => return Ok(None),
            Some(Next { previous: Some(Previous::Event(previous)), .. }) if self.wait.is_empty() => {
                return Ok(Some(previous.clone()));
            }
            Some(_) => {}
            None => self.site.fence()?,
        }
        Ok(Some(track(queue.marker(self.wait)?, None)))
    }

    fn submit_calls(&mut self) -> Result<Option<Event>, Code> {
        if self.calls.is_empty() {
            return Ok(None);
        }
        let calls = std::mem::take(&mut self.calls);
        let (wait, also) = (self.wait, std::mem::take(&mut self.also));
        self.site.fence()?;
        let done = wait.with(&Vec::from_iter(&also), |wait| {
            if !self.site.device.runs_native_kernels() {
                return self.submit_by_callback(calls, wait);
            }
            let calls = Calls::new(calls, None);
            self.submitted = Arc::downgrade(&calls);
            Ok(track(self.site.queue.native_kernel(&calls, wait)?, Some(calls)))
        })?;
        self.site.fence()?;
        Ok(Some(done))
    }

    /// A marker's callback runs the calls, while a user event holds back what follows.
    fn submit_by_callback(&mut self, calls: Vec<Call>, wait: WaitList<'_>) -> Result<Event, Code> {
        let queue = self.site.queue;
        let gate = queue.user_event()?;
        let calls = Calls::new(calls, Some(gate.clone()));
        self.submitted = Arc::downgrade(&calls);
        let enqueue = || {
            // The marker does not take the wait list itself: if that failed, rusticl would never call
            // back, and the gate would wedge the queue.
            let apart = !wait.is_empty() && !self.is_loose();
            let waited = apart.then(|| queue.barrier(wait)).transpose()?;
            let waited =
                waited.map(|event| calls.precondition.get_or_init(|| track(event, Some(Arc::clone(&calls)))));
            let marker = queue.marker(if apart { WaitList::EMPTY } else { wait })?;
            track(marker, Some(Arc::clone(&calls))).when_complete(&calls)?;
            // rusticl runs a batch only when all of it can run, so the marker must be in an earlier one.
            queue.flush()?;
            let events: Vec<&Event> = [&gate].into_iter().chain(waited).collect();
            WaitList::EMPTY.with(&events, |list| self.hold(list))
        };
        flushes::during(enqueue).map(|done| track(done, None)).inspect_err(|_| calls.abandon())
    }

    fn hold(&self, wait: WaitList<'_>) -> Result<Event, Code> {
        if self.is_loose() { self.site.queue.marker(wait) } else { self.site.queue.barrier(wait) }
    }

    fn is_loose(&self) -> bool {
        self.site.ordering == Ordering::Loose
    }
}

/// Holds the event of one of our commands until that has finished.
pub fn track(event: Event, calls: Option<Arc<Calls>>) -> Event {
    in_flight::track(Command { event: event.clone(), calls, _watched: None });
    event
}
