//! Handing the program's enqueue calls to the session, one at a time for each queue.

use super::command::{QueuedCommand, Target};
use super::queues::{self, Facts};
use super::quirks::Blocking;
use super::quirks::nvidia::UncheckedLaunch;
use super::request::Request;
use super::timed_command::TimedCommand;
use super::{host_waits, reentry, waits, window_ends};
use crate::frontend::hsa::presence;
use crate::session::phase::Phase;
use crate::session::{Session, Work};
use crate::sys::guard;
use crate::sys::opencl::{self, Code, Queue, Runtime, WaitList};
use opencl_sys::cl_command_queue;
use std::cell::Cell;

/// Runs `body` with what is known of `queue`. It fails, without running it, if the runtime cannot be asked.
///
/// # Safety
/// `queue` must be null or a queue of `runtime`.
pub unsafe fn with_target<T>(
    session: &'static Session,
    (runtime, queue): (Runtime, cl_command_queue),
    body: impl FnOnce(&Target<'_>) -> T,
) -> Result<T, Code> {
    // SAFETY: the caller vouches for the queue.
    let ask = || unsafe { Queue::new(runtime, queue) };
    let state = match queues::known(queue as usize) {
        Some(state) => state,
        None => ask().map(|queue| queues::get(queue.key()))?,
    };
    Ok(body(&Target { session, facts: state.facts(session, ask)?, state: &state }))
}

/// Makes `call`, whose `work` needs no kernel to describe it, unless the runtime cannot be asked about its
/// queue. It fails if a blocking call turns out to have failed after all.
///
/// # Safety
/// `request` must be valid for the entry point that it came from.
pub unsafe fn submit_other(
    session: &'static Session,
    request: &mut Request<'_>,
    call: &'static str,
    work: Work<'_>,
) -> Result<(), Code> {
    let (is_blocking, mut outcome, was_taken) = (request.is_blocking, Ok(()), Cell::new(false));
    let make = &mut |wait: WaitList<'_>, event, is_blocking| {
        was_taken.set((request.call)(wait, event, is_blocking));
        was_taken.get()
    };
    let mut request = Request { call: make, blocked_on: None, ..*request };
    let mut submit_and_wait = || {
        let queue = (request.runtime, request.queue);
        // SAFETY: the caller vouches for the request.
        let submit =
            || unsafe { with_target(session, queue, |target| target.submit(&mut request, work, None)) };
        // Not even a bug of ours may let a blocking call return early.
        let _ = guard::boundary(|| reentry::as_library(submit));
        outcome = request.blocked_on.take().map_or(Ok(()), |command| reentry::as_program(|| command.wait()));
        was_taken.get()
    };
    if is_blocking {
        reentry::as_library(|| host_waits::record(call, submit_and_wait));
    } else {
        submit_and_wait();
    }
    outcome
}

impl Target<'_> {
    /// Makes the call, with whatever the session wants around it. If it wants nothing, the hook makes the call.
    ///
    /// # Safety
    /// `request` must be valid for the entry point that it came from.
    pub unsafe fn submit(
        &self,
        request: &mut Request<'_>,
        work: Work<'_>,
        unchecked: Option<&UncheckedLaunch>,
    ) {
        let Facts { queue, quirks, counted, .. } = *self.facts;
        let is_left_to_hsa = quirks.runs_on_hsa && presence::is_tool();
        let is_launch = matches!(work, Work::Launch { .. });
        if is_left_to_hsa && is_launch {
            if Phase::current(&self.session.settings).range.is_some() {
                self.session.warn(
                    "AMD's OpenCL runtime launches from a thread of its own, so its kernels are in no range; \
                     use clpmu_pause and clpmu_resume, each after a clFinish"
                        .into(),
                );
            }
            return;
        }
        let number = match work {
            Work::Other => 0,
            _ => *self.state.number.get_or_init(|| self.session.number_queue()),
        };
        // A launch that has no stamps is timed by a window, as if it were counted.
        let needs_window = is_launch && !request.is_stamped(self.facts);
        if is_left_to_hsa || (self.session.settings.is_time_only && !needs_window) {
            return counted.submit(number, work, &mut TimedCommand::new(self.facts, request));
        }
        let must_block = request.is_blocking && quirks.blocking == Blocking::Unknown;
        let patience = if must_block { None } else { queues::patience(&quirks) };
        let (entry, previous) = self.state.enqueueing.enter(patience);
        let (wait, checked) = (request.wait, queue.check(request.wait).map_err(opencl::explain));
        let window_ends =
            if checked.is_ok() { window_ends::behind(wait, queue, &quirks) } else { Vec::new() };
        wait.with(&window_ends, |wait| {
            let mut command = QueuedCommand::new(self, request, wait, (entry, previous), unchecked);
            if let Err(reason) = checked {
                command.put_nothing_ahead(reason);
            }
            waits::enqueue_on(queue.key() as _, || {
                counted.submit(number, work, &mut command);
                command.finish();
            });
        });
    }

    /// Makes the call for a marker or a barrier, which does no work.
    pub fn submit_marker(&self, wait: WaitList<'_>, is_barrier: bool, call: impl FnOnce(WaitList<'_>)) {
        let _entry = self.state.enqueueing.enter(queues::patience(&self.facts.quirks));
        if is_barrier {
            self.state.note_barrier();
        }
        wait.with(&window_ends::behind(wait, self.facts.queue, &self.facts.quirks), call);
    }
}
