//! What the pacer needs of a running sampler, whichever way that takes its samples.

use super::armed::Armed;
use super::plan::Plan;
use super::work::{Bracket, Stamped};
use crate::backend::{Delivery, Gate};
use crate::model::error::{Error, Result};
use crate::sys::cupti::TriggeredSampler;
use std::ops::Range;
use std::sync::Arc;

/// Why the GPU is left idle before a gate opens.
#[derive(Clone, Copy)]
pub enum Gap {
    /// A window between gates is to begin.
    Begin,
    /// The clocks are to be calibrated by the next command.
    Wide,
    /// The last command was not measured.
    AfterUnmeasured,
    /// It was a measured launch.
    Usual,
}

/// A sampler that is not running. It is kept, since taking it is slow.
pub enum Resting {
    Free,
    Armed(Box<Armed>),
    Triggered(TriggeredSampler),
}

/// A running sampler, and the launches and windows that wait for its samples.
pub trait Counting {
    /// What it counts.
    fn plan(&self) -> &Arc<Plan>;

    /// Whether finished work still waits for samples.
    fn owes_results(&self) -> bool;

    /// Whether a window between gates is open.
    fn has_brackets(&self) -> bool;

    /// How long `gap` must last.
    fn gap_ns(&self, _gap: Gap) -> u64 {
        0
    }

    /// Takes note of a command that may start from now on. With `is_alone`, no other is unfinished.
    fn release(&mut self, _command: &mut Stamped, _is_alone: bool) {}

    /// Takes a command that was seen to have finished at host time `seen_ns`.
    fn finished(&mut self, command: Stamped, stamps: Range<u64>, seen_ns: u64, gated: bool);

    /// Opens a window whose gate opens now, after [`Gap::Begin`].
    fn begin(&mut self, bracket: Arc<Bracket>, now_ns: u64);

    /// Ends a window whose gate has been reached now. The gate holds the queue until the result is out.
    /// It gives the delivery back if it has no such window.
    fn end(
        &mut self,
        bracket: &Arc<Bracket>,
        delivery: Delivery,
        gate: Box<dyn Gate>,
    ) -> Option<(Delivery, Box<dyn Gate>)>;

    /// Takes in the samples that have come, and delivers what they complete. After an error it must be stopped.
    ///
    /// No command that has not been given to [`Self::finished`] started before `unknown_from_ns`, or
    /// ended before `polled_ns`.
    fn absorb(&mut self, unknown_from_ns: u64, polled_ns: u64, hurried: bool) -> Result<()>;

    /// The longest time between two samples so far, if they come by the clock.
    fn interval_ns(&self) -> Option<u64> {
        None
    }

    /// Ends the run. Whatever still waits is lost, for `reason`.
    fn stop(self: Box<Self>, reason: &Error) -> Resting;
}
