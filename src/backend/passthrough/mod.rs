//! Counters of AMD's own OpenCL runtime, through its version of the extension that we serve.

mod catalog;
mod plan;
mod registers;
mod window;

pub use plan::READ_MODE_VARIABLE;

use super::timer::Timer;
use super::{Backend, Collector, first_fit, too_many_passes};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::sys::opencl::Device;
use crate::sys::opencl::amd::Extension;
use catalog::Catalog;
use plan::Plan;
use registers::Registers;
use std::sync::Arc;
use window::DriverCollector;

/// A GPU under AMD's OpenCL runtime.
pub struct Passthrough {
    extension: Extension,
    catalog: Catalog,
    registers: Arc<Registers>,
}

impl Passthrough {
    /// Fails if the driver cannot count on `device`, which is called `name`. It makes no counter yet.
    pub fn new(device: Device, name: &str) -> Result<Self> {
        let extension = Extension::of(device).ok_or_else(|| {
            Error::unavailable("this OpenCL driver has no counters of its own; use the one from AMD's ROCm")
        })?;
        Ok(Self {
            extension,
            catalog: Catalog::of(name, extension.links_clpmu())?,
            registers: Arc::default(),
        })
    }

    fn plan<'a>(&self, counters: impl IntoIterator<Item = &'a Counter>) -> Result<Plan> {
        let events = counters.into_iter().map(|counter| self.catalog.events(&counter.name));
        Ok(Plan::new(self.catalog.chip(), &events.collect::<Result<Vec<_>>>()?))
    }
}

impl Backend for Passthrough {
    fn catalog(&self) -> Result<Vec<Counter>> {
        Ok(self.catalog.all())
    }

    fn find(&self, name: &str) -> Result<Counter> {
        self.catalog.find(name)
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        self.catalog.find_id(id)
    }

    fn block_name(&self, block: u64) -> String {
        self.catalog.block_name(block).unwrap_or_else(|| format!("{block:#x}"))
    }

    /// By the tables alone: trying it would reprogram the registers under any open window.
    fn probe(&self, counter: &Counter) -> Result<()> {
        self.catalog.events(&counter.name).map(drop)
    }

    fn default_names(&self) -> Vec<String> {
        self.catalog.default_names()
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        first_fit(counters.len(), |group| {
            self.plan(group.iter().map(|&index| &counters[index])).is_ok_and(|plan| plan.fits())
        })
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        if counters.is_empty() {
            return Ok(Arc::new(Timer::default()));
        }
        let plan = self.plan(counters)?;
        if !plan.fits() {
            return Err(too_many_passes(counters, &self.passes(counters)));
        }
        Ok(Arc::new(DriverCollector {
            extension: self.extension,
            plan,
            registers: Arc::clone(&self.registers),
        }))
    }
}
