//! A GPU's one sampler over time: which plan has it, and how it is started, rested and restarted.

use super::armed::{Armed, USUAL_INTERVAL_NS};
use super::counting::{Counting, Resting};
use super::outage::Outage;
use super::plan::{Method, Plan};
use super::run::StreamRun;
use super::totals::Totals;
use super::triggered::{BUFFER_BYTES, TriggeredRun};
use crate::model::error::{Error, ErrorKind, Result};
use crate::sys::cupti::TriggeredSampler;
use crate::sys::process::monotonic_ns;
use std::sync::Arc;

/// Each launch waits for an interval, so falling behind never raises it beyond this.
const LONGEST_INTERVAL_NS: u64 = 10_000_000;

/// The sampler, as the pacer's thread owns it.
pub struct Hardware {
    device_index: usize,
    run: Option<Box<dyn Counting>>,
    /// Free while there is a run.
    resting: Resting,
    /// Raised each time that decoding falls behind for good.
    least_interval_ns: u64,
    pub outage: Outage,
}

impl Hardware {
    /// It takes nothing until it is asked to.
    pub fn new(device_index: usize) -> Self {
        Self {
            device_index,
            run: None,
            resting: Resting::Free,
            least_interval_ns: 0,
            outage: Outage::default(),
        }
    }

    /// Whether the sampler can be had for `plan`.
    pub fn probe(plan: &Plan, device_index: usize) -> Result<()> {
        match plan.method {
            Method::Stream | Method::FreeStream => Armed::probe(plan, device_index),
            Method::Triggered { .. } => {
                TriggeredSampler::take(plan.chip.cupti.nvpw()?, device_index, 1 << 20).map(drop)
            }
        }
    }

    /// The run, of whichever plan.
    pub fn run(&self) -> Option<&dyn Counting> {
        self.run.as_deref()
    }

    /// The same, to be changed.
    pub fn run_mut(&mut self) -> Option<&mut Box<dyn Counting>> {
        self.run.as_mut()
    }

    /// The run, if it counts `plan`.
    pub fn run_of(&mut self, plan: &Plan) -> Option<&mut Box<dyn Counting>> {
        self.run.as_mut().filter(|run| run.plan().is_like(plan))
    }

    /// Why a plan that has no run gets no values.
    pub fn why_not_sampling(&self) -> Error {
        self.outage.reason().unwrap_or_else(|| match self.run {
            Some(_) => other_set(),
            None => Error::lost("the sampler was not running at this launch's time; run it again"),
        })
    }

    /// Makes the sampler run for `plan`.
    pub fn sample_for(&mut self, plan: &Arc<Plan>) -> Result<()> {
        if self.run_of(plan).is_some() {
            return Ok(());
        }
        self.outage.admit_start(monotonic_ns())?;
        self.start(plan)
    }

    /// Stops sampling, but keeps the sampler.
    pub fn rest(&mut self) {
        self.stop(&other_set());
    }

    /// Ends a run that has failed. A stream that fell behind starts again with a longer interval; after any
    /// other failure, a later gate tries again.
    pub fn recover(&mut self, reason: &Error) {
        let Some((plan, interval_ns)) = self.run().map(|run| (Arc::clone(run.plan()), run.interval_ns()))
        else {
            return;
        };
        log::warn!("restarting the sampler: {reason}");
        self.stop(reason);
        self.outage.begin(reason.clone());
        if let Some(interval_ns) = interval_ns
            && reason.kind() == ErrorKind::Lost
            && self.least_interval_ns < LONGEST_INTERVAL_NS
        {
            let longer_ns = (interval_ns * 3 / 2).next_multiple_of(4000);
            self.least_interval_ns = longer_ns.clamp(USUAL_INTERVAL_NS, LONGEST_INTERVAL_NS);
            let _ = self.start(&plan);
        }
    }

    fn start(&mut self, plan: &Arc<Plan>) -> Result<()> {
        let began_ns = monotonic_ns();
        self.rest();
        let run = match plan.method {
            Method::Stream | Method::FreeStream => self.start_stream(plan),
            Method::Triggered { .. } => self.start_triggered(plan),
        };
        let outcome = run.map(|run| self.run = Some(run));
        self.outage.note_start(&outcome, began_ns, monotonic_ns());
        outcome
    }

    fn start_stream(&mut self, plan: &Arc<Plan>) -> Result<Box<dyn Counting>> {
        let armed = match std::mem::replace(&mut self.resting, Resting::Free) {
            Resting::Armed(armed)
                if Arc::ptr_eq(&armed.plan, plan) && armed.interval_ns >= self.least_interval_ns =>
            {
                *armed
            }
            other => {
                drop(other);
                Armed::new(Arc::clone(plan), self.device_index, self.least_interval_ns)?
            }
        };
        Ok(Box::new(StreamRun::start(armed)?))
    }

    fn start_triggered(&mut self, plan: &Arc<Plan>) -> Result<Box<dyn Counting>> {
        let kept = match std::mem::replace(&mut self.resting, Resting::Free) {
            Resting::Triggered(sampler) => Some(sampler),
            Resting::Armed(_) | Resting::Free => None,
        };
        let totals = Totals::new(plan, self.device_index)?;
        Ok(Box::new(match kept {
            Some(sampler) => TriggeredRun::start(plan, totals, sampler)?,
            None => {
                let sampler =
                    TriggeredSampler::take(plan.chip.cupti.nvpw()?, self.device_index, BUFFER_BYTES)?;
                TriggeredRun::start(plan, totals, sampler)?.proven()?
            }
        }))
    }

    fn stop(&mut self, reason: &Error) {
        if let Some(run) = self.run.take() {
            self.resting = run.stop(reason);
        }
    }
}

/// Why a set gets no values while another has the sampler.
pub fn other_set() -> Error {
    Error::lost(
        "the GPU's one sampler was counting another set of counters; begin them together, or one after the other",
    )
}
