//! What callers hand to the pacer.

use super::backlog::Place;
use super::plan::Plan;
use crate::backend::{Delivery, Gate, Stamp};
use crate::model::counter::Measurement;
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

/// How many launches get a wide gap when sampling starts, in free-running mode too.
pub const CALIBRATION_LAUNCHES: u32 = 4;

/// Something for the pacer to do.
pub enum Request {
    /// Set up the sampler for this plan now, unless it is busy with another, and say how that went.
    Prepare(Arc<Plan>, Sender<Result<()>>),
    /// Say when everything that has finished has been delivered.
    Flush(Sender<()>),
    /// Let work go on once the gate has been reached and its step allows it.
    Held(Box<dyn Gate>, Arc<Plan>, Step),
    /// A command that nothing holds back.
    Free(Arc<Plan>, Stamped),
}

/// What lies behind a gate.
pub enum Step {
    /// One command. With `wide` it gets a gap that is large enough to calibrate the clocks by.
    Command { stamped: Stamped, wide: bool },
    /// The start of a window around any work.
    Begin(Arc<Bracket>),
    /// An end of one.
    End(Arc<Bracket>, Delivery),
}

/// A command whose own time stamps can be had.
pub struct Stamped {
    pub stamp: Box<dyn Stamp>,
    pub lane: u64,
    /// The host time before which it cannot have started.
    pub not_before: u64,
    /// Only a kernel that is measured has one.
    pub launch: Option<Launch>,
    pub is_kernel: bool,
    /// A triggered run's window for it, once it has been let go.
    pub window: Option<Arc<Bracket>>,
    pub _place: Place,
}

/// Identifies a window that is bounded by two gates, or by two triggers. It may end again for as long as someone holds it.
#[derive(Default)]
pub struct Bracket {
    /// Why it could not begin.
    pub failure: Mutex<Option<Error>>,
}

/// Where a launch's result meets its receiver. Either may come first.
#[derive(Default)]
pub struct Meeting(Mutex<(Option<Result<Measurement>>, Option<Delivery>)>);

impl Meeting {
    /// Brings the receiver.
    pub fn receive(&self, delivery: Delivery) {
        self.meet(None, Some(delivery));
    }

    fn meet(&self, result: Option<Result<Measurement>>, delivery: Option<Delivery>) {
        let mut waiting = lock(&self.0);
        match (result.or(waiting.0.take()), delivery.or(waiting.1.take())) {
            (Some(result), Some(delivery)) => {
                drop(waiting);
                // A receiver that panicked again while the pacer unwinds would abort the host.
                let _ = catch_unwind(AssertUnwindSafe(|| delivery.deliver(result)));
            }
            one => *waiting = one,
        }
    }
}

/// The pacer's end of a [`Meeting`]. If it is dropped unused, the receiver learns of a loss.
/// The default has no receiver.
#[derive(Default)]
pub struct Launch(Option<Arc<Meeting>>);

impl Launch {
    /// The end that will bring `meeting` its result.
    pub fn new(meeting: &Arc<Meeting>) -> Self {
        Self(Some(Arc::clone(meeting)))
    }

    /// Brings the result.
    pub fn finish(mut self, result: Result<Measurement>) {
        if let Some(meeting) = self.0.take() {
            meeting.meet(Some(result), None);
        }
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        if let Some(meeting) = self.0.take() {
            let reason = "the sampler's thread ended before this launch's samples came; \
                          unless the program was exiting, please report it";
            meeting.meet(Some(Err(Error::lost(reason))), None);
        }
    }
}
