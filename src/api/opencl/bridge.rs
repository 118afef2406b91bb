//! An OpenCL queue as a queue of the native API.

use super::failure::Failure;
use super::objects::refuse_after_fork;
use super::placement::{Placement, Site};
use crate::api::native::queue::QueueSource;
use crate::backend;
use crate::backend::perf::Coverage;
use crate::device::{self, Profiler};
use crate::model::error::{Error, Result};
use crate::sys::opencl::{Code, OwnedQueue, WaitList};

/// Places windows as AMD's Begin and End do.
pub struct BridgedQueue(pub OwnedQueue);

impl QueueSource for BridgedQueue {
    fn submit(
        &self,
        profiler: &Profiler,
        place: &mut dyn FnMut(&mut dyn backend::Queue) -> Result<()>,
    ) -> Result<()> {
        refuse_after_fork()?;
        let refused = |code: Code| Failure::from(code).reason;
        let queue = self.0.get();
        let device = queue.device().map_err(refused)?;
        // Threads that the caller chose can be counted in the order of any queue.
        let is_chosen =
            matches!(profiler.backend().coverage(), Some(Coverage::Named(..) | Coverage::Process));
        if !is_chosen && !std::ptr::eq(profiler, &*device::for_opencl_device(device).map_err(refused)?) {
            return Err(Error::invalid("the group is of another device; create it for the queue's"));
        }
        let mut placement = Placement::new(Site::fenced(queue, device), WaitList::EMPTY, None);
        place(&mut placement)?;
        // The native API's waits do not know of OpenCL, so the commands must be on their way.
        placement.submit_as_command().and_then(|_| queue.flush()).map_err(refused)
    }

    fn failure_check(&self) -> Option<fn()> {
        Some(super::in_flight::sweep)
    }
}

impl Drop for BridgedQueue {
    fn drop(&mut self) {
        // The events that we hold would keep the queue alive.
        super::release_finished();
    }
}
