//! The catalogue of a chip that need not be in this machine.

use super::derived;
use super::named::Named;
use super::names::Names;
use super::selector::Selector;
use super::topology::{Copies, Topology};
use crate::backend::{Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::model::metric::Derived;
use std::sync::Arc;

/// Says what a GPU of one chip can count, and counts nothing. It needs neither the runtime nor aqlprofile.
pub struct AbsentGpu(Names);

impl AbsentGpu {
    /// For the chip called `name`, such as `gfx942`.
    pub fn new(name: &str) -> Result<Self> {
        Names::of(name).map(Self).map_err(|unsupported| Error::invalid(unsupported.message()))
    }

    fn describe(&self, selector: Selector, named: Option<&Named>) -> Counter {
        let copies = self.0.chip.copies(selector.block);
        let has_one_instance =
            matches!(copies, Copies::PerDie(1) | Copies::PerEngine | Copies::PerPairOfUnits);
        self.0.describe(selector, named, if has_one_instance { 1 } else { u32::MAX })
    }
}

impl Backend for AbsentGpu {
    fn catalog(&self) -> Result<Vec<Counter>> {
        Ok(self.0.counters().map(|named| self.describe(Selector::of(named), Some(named))).collect())
    }

    fn find(&self, name: &str) -> Result<Counter> {
        self.0.look_up(name).map(|(selector, named)| self.describe(selector, named))
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        Ok(self.describe(self.0.locate(id)?, None))
    }

    fn metric_names(&self) -> Vec<String> {
        self.0.metric_names()
    }

    fn metric(&self, name: &str) -> Option<Result<Derived>> {
        derived::metric(&self.0, name, &|| Ok(Topology::placeholder(self.0.chip)))
    }

    fn conditions(&self) -> Vec<Result<String>> {
        self.0.conditions()
    }

    fn probe(&self, counter: &Counter) -> Result<()> {
        self.0.parse(&counter.name)?.check(self.0.chip)
    }

    fn default_names(&self) -> Vec<String> {
        self.0.default_names()
    }

    /// Only aqlprofile knows how many registers a block has.
    fn knows_passes(&self) -> bool {
        false
    }

    fn open(&self, _: &[Counter]) -> Result<Arc<dyn Collector>> {
        Err(Error::unavailable("this is only a chip's catalogue; count on a GPU of this machine"))
    }
}
