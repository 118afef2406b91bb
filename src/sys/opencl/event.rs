//! OpenCL events and wait lists.

use super::runtime::{Code, Runtime, call, query};
use opencl_sys::*;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};

/// One reference to an event.
pub struct Event {
    runtime: Runtime,
    raw: cl_event,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// Takes over a reference.
    ///
    /// # Safety
    /// `raw` must be an event of `runtime`, and the caller must own the reference.
    pub unsafe fn adopt(runtime: Runtime, raw: cl_event) -> Self {
        Self { runtime, raw }
    }

    /// Adds a reference to someone else's event.
    ///
    /// # Safety
    /// `raw` must be an event of `runtime`.
    pub unsafe fn retain(runtime: Runtime, raw: cl_event) -> Self {
        let event = Self { runtime, raw };
        event.share();
        event
    }

    /// Adds a reference, which the caller must release.
    pub fn share(&self) -> cl_event {
        // SAFETY: we hold a reference, so the event is alive.
        insist(|| unsafe { call!(self.runtime, clRetainEvent(self.raw)) });
        self.raw
    }

    /// The handle, without a reference.
    pub fn raw(&self) -> cl_event {
        self.raw
    }

    /// Whether the command succeeded, once it is known to have finished. If the runtime fails the
    /// question, the command may well be running, so that gives `None` too.
    pub fn outcome(&self) -> Option<Result<(), Code>> {
        match status(self.runtime, self.raw) {
            Ok(CL_COMPLETE) => Some(Ok(())),
            Ok(CL_RUNNING..) | Err(_) => None,
            Ok(code) => Some(Err(code)),
        }
    }

    /// Whether all of `events` finish in time.
    pub fn all_finish(events: &[Self], patience: Duration) -> bool {
        /// Most waits are shorter than this, and a sleep would lengthen them.
        const SPIN: Duration = Duration::from_millis(2);
        let started = Instant::now();
        while events.iter().any(|event| event.outcome().is_none()) {
            match started.elapsed() {
                waited if waited >= patience => return false,
                waited if waited < SPIN => std::thread::yield_now(),
                _ => std::thread::sleep(Duration::from_micros(100)),
            }
        }
        true
    }

    /// Whether the command has yet to be submitted to its device.
    pub fn is_queued(&self) -> bool {
        status(self.runtime, self.raw) == Ok(CL_QUEUED)
    }

    /// When a completed command started and ended, on the device's clock.
    pub fn stamps(&self) -> Result<std::ops::Range<u64>, Code> {
        Ok(self.stamp(CL_PROFILING_COMMAND_START)?..self.stamp(CL_PROFILING_COMMAND_END)?)
    }

    /// One of a completed command's times on the device's clock.
    pub fn stamp(&self, name: cl_profiling_info) -> Result<u64, Code> {
        // SAFETY: we hold a reference, and the buffer has `size` bytes.
        query(0u64, |size, into, needed| unsafe {
            call!(self.runtime, clGetEventProfilingInfo(self.raw, name, size, into, needed))
        })
    }

    /// Whether anyone but us may hold a reference.
    pub fn is_shared(&self) -> bool {
        !info::<cl_uint>(self.runtime, self.raw, CL_EVENT_REFERENCE_COUNT, 0).is_ok_and(|count| count <= 1)
    }

    /// Waits for the command.
    pub fn wait(&self) -> Result<(), Code> {
        // SAFETY: the list is this one event, which we keep alive.
        unsafe { call!(self.runtime, clWaitForEvents(1, &self.raw)) }
    }

    /// Completes a user event. Completing it twice does nothing.
    pub fn complete(&self) {
        // SAFETY: we hold a reference, so the event is alive.
        insist(|| unsafe { call!(self.runtime, clSetUserEventStatus(self.raw, CL_COMPLETE)) });
    }

    /// A wait list of this one event.
    pub fn as_list(&self) -> WaitList<'_> {
        WaitList(std::slice::from_ref(&self.raw))
    }

    pub(super) fn runtime(&self) -> Runtime {
        self.runtime
    }
}

impl Clone for Event {
    fn clone(&self) -> Self {
        Self { runtime: self.runtime, raw: self.share() }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // A failure is not retried: a leak is safer than a second release.
        // SAFETY: this gives up the reference that we hold.
        let _ = unsafe { call!(self.runtime, clReleaseEvent(self.raw)) };
    }
}

/// Events that a command waits for. Someone else keeps them alive.
#[derive(Clone, Copy)]
pub struct WaitList<'a>(&'a [cl_event]);

impl<'a> WaitList<'a> {
    /// No events.
    pub const EMPTY: Self = Self(&[]);

    /// Checks a wait list as a caller passes it.
    ///
    /// # Safety
    /// `events` must be null or point to `count` handles, each null or an event, that outlive the result.
    pub unsafe fn from_raw(count: cl_uint, events: *const cl_event) -> Result<Self, Code> {
        let events = match (count, events.is_null()) {
            (0, true) => &[][..],
            (0, false) | (_, true) => return Err(CL_INVALID_EVENT_WAIT_LIST),
            // SAFETY: the caller vouches for the list.
            _ => unsafe { std::slice::from_raw_parts(events, count as usize) },
        };
        if events.contains(&null_mut()) { Err(CL_INVALID_EVENT_WAIT_LIST) } else { Ok(Self(events)) }
    }

    /// Calls `body` with these events and `more`.
    pub fn with<R>(self, more: &[Event], body: impl FnOnce(WaitList<'_>) -> R) -> R {
        if more.is_empty() {
            return body(self);
        }
        let events: Vec<cl_event> =
            self.0.iter().copied().chain(more.iter().map(|event| event.raw)).collect();
        body(WaitList(&events))
    }

    /// Whether there is nothing to wait for.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// The events.
    pub fn handles(self) -> &'a [cl_event] {
        self.0
    }

    /// The count and pointer that OpenCL takes.
    pub fn as_raw(self) -> (cl_uint, *const cl_event) {
        (self.0.len() as cl_uint, if self.0.is_empty() { null() } else { self.0.as_ptr() })
    }

    /// Fails if an event is not valid, or not of `context`.
    pub(super) fn check(self, runtime: Runtime, context: cl_context) -> Result<(), Code> {
        for &event in self.0 {
            let owner =
                info(runtime, event, CL_EVENT_CONTEXT, null_mut()).map_err(|_| CL_INVALID_EVENT_WAIT_LIST)?;
            if owner != context {
                return Err(CL_INVALID_CONTEXT);
            }
        }
        Ok(())
    }

    pub(super) fn are_all_of(self, runtime: Runtime, queue: cl_command_queue) -> bool {
        self.0.iter().all(|&event| info(runtime, event, CL_EVENT_COMMAND_QUEUE, null_mut()) == Ok(queue))
    }

    /// A reference to each event.
    pub(super) fn retain(self, runtime: Runtime) -> Vec<Event> {
        // SAFETY: whoever made the list keeps its events alive.
        self.0.iter().map(|&raw| unsafe { Event::retain(runtime, raw) }).collect()
    }
}

/// Repeats a call that we cannot do without, while the runtime says that it is short of memory.
fn insist(attempt: impl Fn() -> Result<(), Code>) {
    const ATTEMPTS: usize = 16;
    for _ in 0..ATTEMPTS {
        match attempt() {
            Err(CL_OUT_OF_HOST_MEMORY | CL_OUT_OF_RESOURCES) => std::thread::yield_now(),
            _ => return,
        }
    }
}

fn status(runtime: Runtime, event: cl_event) -> Result<cl_int, Code> {
    info(runtime, event, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_QUEUED)
}

fn info<T: Copy>(runtime: Runtime, event: cl_event, name: cl_event_info, initial: T) -> Result<T, Code> {
    // SAFETY: callers in this file pass a live event, and the buffer has `size` bytes.
    query(initial, |size, into, needed| unsafe {
        call!(runtime, clGetEventInfo(event, name, size, into, needed))
    })
}
