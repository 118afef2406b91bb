//! Handing the program's enqueue calls to the session, one at a time for each queue.

use super::command::{QueuedCommand, Target};
use super::queues::{self, Facts};
use super::quirks::Blocking;
use super::quirks::nvidia::UncheckedLaunch;
use super::request::Request;
use super::{reentry, waits, window_ends};
use crate::frontend::hsa::presence;
use crate::session::phase::Phase;
use crate::session::{Session, Work};
use crate::sys::guard;
use crate::sys::opencl::{self, Code, Queue, Runtime, WaitList};
use opencl_sys::cl_command_queue;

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

/// Makes the call for a command that is no launch, unless the runtime cannot be asked about its queue. It
/// fails if a blocking call turns out to have failed after all.
///
/// # Safety
/// `request` must be valid for the entry point that it came from.
pub unsafe fn submit_other(session: &'static Session, request: &mut Request<'_>) -> Result<(), Code> {
    let queue = (request.runtime, request.queue);
    // SAFETY: the caller vouches for the request.
    let submit =
        || unsafe { with_target(session, queue, |target| target.submit(request, Work::Other, None)) };
    // Not even a bug of ours may let a blocking call return early.
    let _ = guard::boundary(|| reentry::as_library(submit));
    request.blocked_on.take().map_or(Ok(()), |command| reentry::as_program(|| command.wait()))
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
        if quirks.runs_on_hsa && presence::is_tool() {
            if Phase::current(&self.session.settings).range.is_some() {
                self.session.warn(
                    "AMD's OpenCL runtime launches from a thread of its own, so its kernels are in no range; \
                     use clpmu_pause and clpmu_resume, each after a clFinish"
                        .into(),
                );
            }
            return;
        }
        let must_block = request.is_blocking && quirks.blocking == Blocking::Unknown;
        let patience = if must_block { None } else { queues::patience(&quirks) };
        let (entry, previous) = self.state.enqueueing.enter(patience);
        let (wait, checked) = (request.wait, queue.check(request.wait).map_err(opencl::explain));
        let window_ends =
            if checked.is_ok() { window_ends::behind(wait, queue, &quirks) } else { Vec::new() };
        let number = match work {
            Work::Launch { .. } => *self.state.number.get_or_init(|| self.session.number_queue()),
            Work::Other => 0,
        };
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
