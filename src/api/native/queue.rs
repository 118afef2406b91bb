//! What stands behind a queue handle, and the queue of a caller who has none.

use super::abi::clpmu_queue;
use super::boundary::bad_handle;
use crate::api::handles::Handles;
use crate::backend::{Immediate, Position};
use crate::device::Profiler;
use crate::model::error::Result;
use std::sync::Arc;

/// Every queue that C holds.
pub static QUEUES: Handles<Box<dyn QueueSource>> = Handles::new();

/// A stream of work of some API.
pub trait QueueSource: Send + Sync {
    /// Lets `place` use the present end of the queue for counters of `profiler`, then submits that.
    fn submit(
        &self,
        profiler: &Profiler,
        place: &mut dyn FnMut(&mut dyn Position) -> Result<()>,
    ) -> Result<()>;

    /// What finds the commands of such queues that have failed, if that takes asking.
    fn failure_check(&self) -> Option<fn()> {
        None
    }
}

/// The queue behind `handle`. Null means now.
pub fn source_of(handle: *const clpmu_queue) -> Result<Arc<Box<dyn QueueSource>>> {
    if handle.is_null() {
        return Ok(Arc::new(Box::new(Now)));
    }
    QUEUES.get(handle).map(|(queue, _)| queue).ok_or_else(|| bad_handle("queue"))
}

/// The calling thread as a queue.
struct Now;

impl QueueSource for Now {
    fn submit(&self, _: &Profiler, place: &mut dyn FnMut(&mut dyn Position) -> Result<()>) -> Result<()> {
        Immediate::run(place)
    }
}
