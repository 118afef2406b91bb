//! A set of counters whose raw counts are spread over several passes.

use super::engine::Engine;
use super::plan::{NEEDS_GAPS, Plan};
use super::totals::Totals;
use crate::backend::{Collector, Purpose, Schedule};
use crate::model::counter::Measurement;
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};

/// The passes of one configuration.
pub struct JointPasses {
    /// An error if there is only a chip's name.
    engine: Result<Arc<Engine>>,
    plans: Vec<Plan>,
    /// Made on first use.
    totals: Mutex<Option<Totals>>,
}

impl JointPasses {
    /// `plans` has one for each pass.
    pub fn new(engine: Result<Arc<Engine>>, plans: Vec<Plan>) -> Self {
        Self { engine, plans, totals: Mutex::default() }
    }

    fn engine(&self) -> Result<&Arc<Engine>> {
        let engine = self.engine.as_ref().map_err(Error::clone)?;
        engine.refuse_after_fork().map(|()| engine)
    }
}

impl Schedule for JointPasses {
    fn passes(&self) -> usize {
        self.plans.len()
    }

    fn open(&self, pass: usize, purpose: Purpose) -> Result<Arc<dyn Collector>> {
        if purpose == Purpose::FreeLaunches {
            return Err(Error::unavailable(NEEDS_GAPS));
        }
        self.engine()?.open(self.plans[pass].clone())
    }

    fn combine(&self, passes: &[Measurement]) -> Result<Measurement> {
        let device_index = self.engine()?.device_index;
        match &mut *lock(&self.totals) {
            Some(totals) => totals,
            none => none.insert(Totals::new(&Arc::new(self.plans[0].clone()), device_index)?),
        }
        .combine(passes)
    }
}
