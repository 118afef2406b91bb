//! OpenCL command queues, and the commands that we put on them.

use super::device::Device;
use super::event::{Event, WaitList};
use super::runtime::{Code, Runtime, call, query};
use crate::sys::sanitizer;
use opencl_sys::*;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};
use std::sync::Arc;

/// Work for the runtime to run on a thread of its choice.
pub trait HostWork: Send + Sync + 'static {
    /// Does the work.
    fn run(&self);
}

/// A queue that the program keeps alive.
#[derive(Clone, Copy)]
pub struct Queue {
    runtime: Runtime,
    raw: cl_command_queue,
    properties: cl_command_queue_properties,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

impl Queue {
    /// # Safety
    /// `raw` must be null, or a queue of `runtime` for as long as the result is used.
    pub unsafe fn new(runtime: Runtime, raw: cl_command_queue) -> Result<Self, Code> {
        if raw.is_null() {
            return Err(CL_INVALID_COMMAND_QUEUE);
        }
        let queue = Self { runtime, raw, properties: 0 };
        Ok(Self { properties: queue.info(CL_QUEUE_PROPERTIES, 0)?, ..queue })
    }

    /// A number that tells this queue from the other live ones.
    pub fn key(self) -> usize {
        self.raw as usize
    }

    /// Whether commands may overtake each other.
    pub fn is_out_of_order(self) -> bool {
        self.properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
    }

    /// Whether its commands get time stamps.
    pub fn has_profiling(self) -> bool {
        self.properties & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// Whether only kernels can put commands on it.
    pub fn is_on_device(self) -> bool {
        self.properties & CL_QUEUE_ON_DEVICE != 0
    }

    /// The device that runs its commands.
    pub fn device(self) -> Result<Device, Code> {
        let raw = self.info(CL_QUEUE_DEVICE, null_mut())?;
        // SAFETY: a queue keeps its device alive.
        Ok(unsafe { Device::new(self.runtime, raw) })
    }

    /// Fails if a command on this queue cannot wait for `wait`.
    pub fn check(self, wait: WaitList<'_>) -> Result<(), Code> {
        if wait.is_empty() { Ok(()) } else { wait.check(self.runtime, self.context()?) }
    }

    /// Whether every event of `wait` is known to be that of one of this queue's commands.
    pub fn owns_all(self, wait: WaitList<'_>) -> bool {
        wait.are_all_of(self.runtime, self.raw)
    }

    /// A reference to each event of `wait`, which has passed [`Self::check`].
    pub fn retain_events(self, wait: WaitList<'_>) -> Vec<Event> {
        wait.retain(self.runtime)
    }

    /// A new queue of the same context and device. It is out of order if that is wanted and the device has such queues.
    pub fn sibling(self, is_unordered: bool) -> Result<OwnedQueue, Code> {
        let offered = if is_unordered { self.device()?.queue_properties()? } else { 0 };
        self.sibling_with(offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    /// A new in-order queue of the same context and device, whose commands get time stamps.
    pub fn stamped_sibling(self) -> Result<OwnedQueue, Code> {
        self.sibling_with(CL_QUEUE_PROFILING_ENABLE)
    }

    fn sibling_with(self, properties: cl_command_queue_properties) -> Result<OwnedQueue, Code> {
        let create = self.runtime.table().clCreateCommandQueue.ok_or(CL_INVALID_OPERATION)?;
        let (context, device) = (self.context()?, self.device()?);
        let mut code = CL_SUCCESS;
        // SAFETY: the queue keeps its context and device alive.
        let raw = unsafe { create(context, device.raw(), properties, &mut code) };
        if raw.is_null() { Err(code) } else { Ok(OwnedQueue(Self { raw, properties, ..self })) }
    }

    /// A new user event of the queue's context.
    pub fn user_event(self) -> Result<Event, Code> {
        let create = self.runtime.table().clCreateUserEvent.ok_or(CL_INVALID_OPERATION)?;
        let mut code = CL_SUCCESS;
        // SAFETY: the queue keeps its context alive, and a non-null result is a reference that we own.
        unsafe {
            let raw = create(self.context()?, &mut code);
            if raw.is_null() { Err(code) } else { Ok(Event::adopt(self.runtime, raw)) }
        }
    }

    /// Enqueues a marker.
    pub fn marker(self, wait: WaitList<'_>) -> Result<Event, Code> {
        // SAFETY: `enqueue` passes a valid wait list and a place for the event.
        self.enqueue(wait, |count, list, event| unsafe {
            call!(self.runtime, clEnqueueMarkerWithWaitList(self.raw, count, list, event))
        })
    }

    /// Enqueues a barrier.
    pub fn barrier(self, wait: WaitList<'_>) -> Result<Event, Code> {
        // SAFETY: `enqueue` passes a valid wait list and a place for the event.
        self.enqueue(wait, |count, list, event| unsafe {
            call!(self.runtime, clEnqueueBarrierWithWaitList(self.raw, count, list, event))
        })
    }

    /// Enqueues `work` as a native kernel. If that command fails, one reference to `work` is leaked:
    /// runtimes do not say when they are done with a failed command.
    pub fn native_kernel<T: HostWork>(self, work: &Arc<T>, wait: WaitList<'_>) -> Result<Event, Code> {
        unsafe extern "C" fn entry<T: HostWork>(arguments: *mut c_void) {
            // SAFETY: the runtime passes its copy of the one pointer below, and calls this at most once.
            unsafe { run_lent(arguments.cast::<*const T>().read_unaligned()) }
        }
        lend(work, |mut work| {
            let (arguments, size) = ((&raw mut work).cast(), size_of::<*const T>());
            // SAFETY: the runtime copies the arguments during the call; the rest is as for `marker`.
            self.enqueue(wait, |count, list, event| unsafe {
                let entry = Some(entry::<T> as unsafe extern "C" fn(_));
                call!(
                    self.runtime,
                    clEnqueueNativeKernel(
                        self.raw,
                        entry,
                        arguments,
                        size,
                        0,
                        null(),
                        null_mut(),
                        count,
                        list,
                        event
                    )
                )
            })
        })
    }

    /// Submits what has been enqueued.
    pub fn flush(self) -> Result<(), Code> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.runtime, clFlush(self.raw)) }
    }

    /// Waits for what has been enqueued.
    pub fn finish(self) -> Result<(), Code> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.runtime, clFinish(self.raw)) }
    }

    pub(super) fn raw(self) -> cl_command_queue {
        self.raw
    }

    pub(super) fn enqueue(
        self,
        wait: WaitList<'_>,
        command: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> Result<(), Code>,
    ) -> Result<Event, Code> {
        let (count, list) = wait.as_raw();
        let mut event = null_mut();
        command(count, list, &mut event)?;
        // SAFETY: a successful enqueue gives one reference to its event.
        Ok(unsafe { Event::adopt(self.runtime, event) })
    }

    pub(super) fn context(self) -> Result<cl_context, Code> {
        self.info(CL_QUEUE_CONTEXT, null_mut())
    }

    fn info<T: Copy>(self, name: cl_command_queue_info, initial: T) -> Result<T, Code> {
        // SAFETY: the queue is alive, and the buffer has `size` bytes.
        query(initial, |size, into, needed| unsafe {
            call!(self.runtime, clGetCommandQueueInfo(self.raw, name, size, into, needed))
        })
    }
}

/// One reference to a queue.
pub struct OwnedQueue(Queue);

impl OwnedQueue {
    /// Adds a reference.
    pub fn retain(queue: Queue) -> Result<Self, Code> {
        // SAFETY: the queue is alive.
        unsafe { call!(queue.runtime, clRetainCommandQueue(queue.raw)) }.map(|()| Self(queue))
    }

    /// The queue, for use while this lives.
    pub fn get(&self) -> Queue {
        self.0
    }
}

impl Drop for OwnedQueue {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that we hold.
        let _ = unsafe { call!(self.0.runtime, clReleaseCommandQueue(self.0.raw)) };
    }
}

impl Event {
    /// Runs `work` once the event has completed. It leaks as [`Queue::native_kernel`] does.
    pub fn when_complete<T: HostWork>(&self, work: &Arc<T>) -> Result<(), Code> {
        unsafe extern "C" fn entry<T: HostWork>(_: cl_event, _: cl_int, work: *mut c_void) {
            // SAFETY: the runtime passes back the pointer below, and calls this at most once.
            unsafe { run_lent(work.cast_const().cast::<T>()) }
        }
        // SAFETY: we hold a reference to the event, and `entry` matches what `work` points to.
        lend(work, |work| unsafe {
            call!(
                self.runtime(),
                clSetEventCallback(self.raw(), CL_COMPLETE, Some(entry::<T>), work.cast_mut().cast())
            )
        })
    }
}

/// Gives the runtime a reference to `work`, and takes it back if `hand_over` fails.
fn lend<T, R>(work: &Arc<T>, hand_over: impl FnOnce(*const T) -> Result<R, Code>) -> Result<R, Code> {
    let lent = Arc::into_raw(Arc::clone(work));
    // SAFETY: the runtime refused the reference, so it is still ours.
    hand_over(lent).inspect_err(|_| drop(unsafe { Arc::from_raw(lent) }))
}

/// # Safety
/// `lent` must come from [`lend`], and be passed here only once.
unsafe fn run_lent<T: HostWork>(lent: *const T) {
    // SAFETY: the caller hands back the reference.
    let work = unsafe { Arc::from_raw(lent) };
    // A panic must not unwind into the runtime. The work that it drops reports itself as lost.
    let _ = catch_unwind(AssertUnwindSafe(|| sanitizer::run_as(true, move || work.run())));
}
