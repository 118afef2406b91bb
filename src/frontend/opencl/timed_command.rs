//! One of the program's commands with nothing of ours around it, and no lock held: it is at most timed.

use super::queues::Facts;
use super::reentry;
use super::request::{Kind, Request};
use crate::backend::Position;
use crate::model::error::{Error, Result};
use crate::session::{Command, Enqueued, StampReceiver};
use crate::sys::opencl::Event;
use crate::sys::process::monotonic_ns;
use std::ops::Range;
use std::ptr::null_mut;

/// An enqueue call that is made as it came, but for a place for its event.
pub struct TimedCommand<'a, 'r> {
    facts: &'a Facts,
    request: &'a mut Request<'r>,
    wants_stamps: bool,
    /// The command's event, and the time of its enqueue call.
    enqueued: Option<(Event, Range<u64>)>,
}

impl<'a, 'r> TimedCommand<'a, 'r> {
    pub fn new(facts: &'a Facts, request: &'a mut Request<'r>) -> Self {
        Self { facts, request, wants_stamps: false, enqueued: None }
    }
}

impl Command for TimedCommand<'_, '_> {
    fn before(&mut self) -> Result<&mut dyn Position> {
        Err(Error::state("nothing can be put ahead of a command that is only timed"))
    }

    fn enqueue(&mut self) -> Enqueued {
        let (request, mut raw) = (&mut *self.request, null_mut());
        let (place, called_ns) =
            if self.wants_stamps { (&raw mut raw, monotonic_ns()) } else { (request.event, 0) };
        // The runtime may run the program's callbacks or native kernels inside such a call.
        let runs_program = request.is_blocking || request.kind == Kind::Open;
        let mut call = || (request.call)(request.wait, place, request.is_blocking);
        if !(if runs_program { reentry::as_program(call) } else { call() }) {
            return Enqueued::Refused;
        }
        if !raw.is_null() {
            // SAFETY: the runtime has just given us this reference.
            self.enqueued = Some((unsafe { request.share_event(raw) }, called_ns..monotonic_ns()));
        }
        Enqueued::Yes
    }

    fn after(&mut self) -> &mut dyn Position {
        unreachable!("no window is open, as nothing could be put ahead")
    }

    fn ask_for_stamps(&mut self) -> bool {
        self.wants_stamps = self.request.is_stamped(self.facts);
        self.wants_stamps
    }

    fn when_stamped(&mut self, is_first: bool, receiver: StampReceiver) {
        if let Some((event, call_ns)) = self.enqueued.take() {
            self.facts.await_stamps((event, call_ns), is_first, receiver);
        }
    }
}
