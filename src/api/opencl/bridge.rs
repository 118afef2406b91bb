//! An OpenCL queue as a queue of the native API.

use super::failure::Failure;
use super::objects::refuse_after_fork;
use crate::api::native::queue::QueueSource;
use crate::backend;
use crate::device::{self, Profiler};
use crate::frontend::opencl::{amd_commands, cleanup, in_flight};
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Code, OwnedQueue, WaitList};

/// Places windows as AMD's Begin and End do.
pub struct BridgedQueue(pub OwnedQueue);

impl QueueSource for BridgedQueue {
    fn submit(
        &self,
        profiler: &Profiler,
        place: &mut dyn FnMut(&mut dyn backend::Position) -> Result<()>,
    ) -> Result<()> {
        refuse_after_fork()?;
        let refused = |code: Code| Failure::from(code).reason;
        let queue = self.0.get();
        let device = queue.device().map_err(refused)?;
        if !profiler.capabilities().any_queue
            && !std::ptr::eq(profiler, &*device::for_opencl_device(device).map_err(refused)?)
        {
            return Err(Error::invalid("the group is of another device; create it for the queue's"));
        }
        let site = amd_commands::site(queue, device).map_err(refused)?;
        amd_commands::submit(site, WaitList::EMPTY, |position| place(position).map_err(Failure::from))
            .map_err(|failure| failure.reason)?;
        // The native API's waits do not know of OpenCL, so the commands must be on their way.
        queue.flush().map_err(refused)
    }

    fn failure_check(&self) -> Option<fn()> {
        Some(in_flight::sweep)
    }
}

impl Drop for BridgedQueue {
    fn drop(&mut self) {
        // The events that we hold would keep the queue alive.
        cleanup::release_when_finished();
    }
}
