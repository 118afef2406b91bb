//! OpenCL events as back ends see them.

use crate::backend;
use crate::model::error::{Error, Result};
use crate::sys::opencl::Event;
use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Poll;

/// A user event that holds the queue, and the event of the work before it.
pub struct Gate {
    pub reached: Option<Event>,
    pub open: Event,
}

impl backend::Gate for Gate {
    fn is_reached(&mut self) -> bool {
        self.reached.as_ref().is_none_or(|reached| reached.outcome().is_some())
    }

    fn has_failed(&self) -> bool {
        self.reached.as_ref().is_some_and(|reached| matches!(reached.outcome(), Some(Err(_))))
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open.complete();
    }
}

/// The placement holds the other reference until the command has been enqueued, or refused.
pub struct Stamp(pub Arc<OnceLock<Event>>);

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

    fn is_queued(&self) -> bool {
        self.0.get().is_some_and(Event::is_queued)
    }
}

/// The slot is empty while the command is being enqueued, and gone once it is known to be over.
pub struct Progress(pub Weak<OnceLock<Event>>);

impl backend::Progress for Progress {
    fn is_over(&self) -> bool {
        self.0.upgrade().is_none_or(|slot| slot.get().is_some_and(|event| event.outcome().is_some()))
    }
}
