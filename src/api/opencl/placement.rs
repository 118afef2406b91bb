//! Putting what a back end asks for on an OpenCL queue: host calls, gates and time stamps.
//!
//! An event callback alone cannot run a call between two commands: most runtimes start the next one first.

use super::failure::Failure;
use super::in_flight::{self, Call, Calls, Command};
use crate::backend;
use crate::backend::passthrough::CommandPlace;
use crate::error::{Error, Result};
use crate::sys::opencl::{Code, Device, Event, Queue, WaitList};
use std::ops::Range;
use std::sync::atomic::{self, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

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
    /// The event of the command before it, which saves a marker.
    pub previous: Option<Event>,
    pub may_delay: bool,
}

/// One place in a queue. It gathers what back ends want there, and then enqueues it.
pub struct Placement<'a> {
    site: Site,
    wait: WaitList<'a>,
    next: Option<Next>,
    calls: Vec<Call>,
    /// What the work after this place must wait for.
    gates: Vec<Event>,
    stamp: Option<Arc<OnceLock<Event>>>,
}

static EXTENSION_COMMANDS: AtomicU64 = AtomicU64::new(0);

/// How many commands of AMD's extension have been enqueued. No hook sees them.
#[cfg(feature = "interpose")]
pub fn extension_commands() -> u64 {
    EXTENSION_COMMANDS.load(atomic::Ordering::Relaxed)
}

impl backend::Queue for Placement<'_> {
    fn lane(&self) -> u64 {
        self.site.lane
    }

    fn call(&mut self, call: Call) {
        self.calls.push(call);
    }

    fn gate(&mut self) -> Result<Box<dyn backend::Gate>> {
        let mut place = || {
            let (reached, open) = (self.reached()?, self.site.queue.user_event()?);
            self.gates.push(open.clone());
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
        Self { site, wait, next, calls: Vec::new(), gates: Vec::new(), stamp: None }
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

    /// An event that completes with the work before this place, unless there is none to wait for.
    fn reached(&mut self) -> Result<Option<Event>, Code> {
        let queue = self.site.queue;
        match &self.next {
            Some(_) if queue.is_out_of_order() && self.wait.is_empty() => return Ok(None),
            Some(Next { previous: Some(previous), .. }) if self.wait.is_empty() => {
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
        self.site.fence()?;
        let done = if self.site.device.runs_native_kernels() {
            let calls = Calls::new(calls, None);
            track(self.site.queue.native_kernel(&calls, self.wait)?, Some(calls))
        } else {
            self.submit_by_callback(calls)?
        };
        self.site.fence()?;
        Ok(Some(done))
    }

    /// A marker's callback runs the calls, while a user event holds back what follows.
    fn submit_by_callback(&self, calls: Vec<Call>) -> Result<Event, Code> {
        let (queue, wait) = (self.site.queue, self.wait);
        let gate = queue.user_event()?;
        let calls = Calls::new(calls, Some(gate.clone()));
        let enqueue = || {
            // The marker does not take the wait list itself: if that failed, rusticl would never call
            // back, and the gate would wedge the queue.
            let apart = !wait.is_empty() && !self.is_loose();
            let waited =
                if apart { Some(track(queue.barrier(wait)?, Some(Arc::clone(&calls)))) } else { None };
            let marker = queue.marker(if apart { WaitList::EMPTY } else { wait })?;
            track(marker, Some(Arc::clone(&calls))).when_complete(&calls)?;
            // rusticl runs a batch only when all of it can run, so the marker must be in an earlier one.
            queue.flush()?;
            let events: Vec<&Event> = [&gate].into_iter().chain(&waited).collect();
            WaitList::EMPTY.with(&events, |list| self.hold(list))
        };
        enqueue().map(|done| track(done, None)).inspect_err(|_| calls.abandon())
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
    in_flight::track(Command { event: event.clone(), calls });
    event
}

struct Gate {
    reached: Option<Event>,
    open: Event,
}

impl backend::Gate for Gate {
    fn is_reached(&mut self) -> bool {
        self.reached.as_ref().is_none_or(|reached| reached.outcome().is_some())
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open.complete();
    }
}

/// The placement holds the other reference until the command has been enqueued, or refused.
struct Stamp(Arc<OnceLock<Event>>);

impl backend::Stamp for Stamp {
    fn poll(&mut self) -> Poll<Result<Range<u64>>> {
        let abandoned = Arc::get_mut(&mut self.0).is_some();
        let outcome = match self.0.get() {
            Some(event) => event.outcome().map(|outcome| outcome.and_then(|()| event.stamps())),
            None => abandoned.then_some(Err(opencl_sys::CL_INVALID_EVENT)),
        };
        let failed = |code| Error::lost(format!("the command failed with OpenCL error {code}"));
        outcome.map_or(Poll::Pending, |stamps| Poll::Ready(stamps.map_err(failed)))
    }
}
