//! NVIDIA GPU counters, from CUPTI's PM sampling. `docs/nvidia.md` explains the method.
//!
//! The sampler reads the whole device and knows nothing of kernels, so the [`pacer`] leaves gaps between
//! commands. Samples come either as a [`stream`], from which the [`cutter`] gives each launch its own, or
//! one for each window, [`triggered`] in those gaps.

mod rule;

mod terms;

mod catalog;

mod plan;

mod defaults;

mod totals;

mod calibration;

mod cutter;

mod armed;

mod clock;

mod evaluator;

mod stream;

mod backlog;

mod work;

mod outage;

mod counting;

mod run;

mod triggered;

mod hardware;

mod pacer;

mod engine;

mod schedule;

pub use armed::requested_interval_ns;

use super::timer::Timer;
use super::{Backend, Collector, Purpose, Schedule};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::sys::cuda;
use crate::sys::cupti::{Chip, Cupti};
use catalog::Catalog;
use engine::Engine;
use plan::{NEEDS_GAPS, Plan};
use schedule::JointPasses;
use std::sync::{Arc, OnceLock};

/// One NVIDIA GPU, or one chip's catalogue with no GPU.
pub struct Nvidia {
    uuid: [u8; 16],
    /// Nothing is loaded until a counter is asked for.
    loaded: OnceLock<Result<Loaded>>,
}

struct Loaded {
    catalog: Catalog,
    /// An error if there is only a chip's name.
    engine: Result<Arc<Engine>>,
}

impl Nvidia {
    /// The GPU with this UUID.
    pub fn device(uuid: [u8; 16]) -> Self {
        Self { uuid, loaded: OnceLock::new() }
    }

    /// What a GPU with this chip would offer.
    pub fn chip(name: &str) -> Result<Self> {
        let cupti = Cupti::get()?;
        let chips = cupti.supported_chips()?;
        let chip = chips.iter().find(|chip| chip.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            Error::unknown(format!("CUPTI knows no chip called '{name}'; use one of {}", chips.join(", ")))
        })?;
        let catalog = Catalog::new(Chip { cupti, name: chip.clone(), availability: None })?;
        let loaded =
            Loaded { catalog, engine: Err(Error::unavailable("a chip's name is no device; run on the GPU")) };
        Ok(Self { uuid: [0; 16], loaded: OnceLock::from(Ok(loaded)) })
    }

    fn loaded(&self) -> Result<&Loaded> {
        let load = || {
            let index = cuda::device_index(self.uuid)?;
            let cupti = Cupti::get()?;
            let name = cupti.chip_name(index)?;
            // This fails while the sampler cannot be had. The catalogue works without it, and a probe finds the reason.
            let availability = cupti.availability(index).ok();
            let was_had = availability.is_some();
            let catalog = Catalog::new(Chip { cupti, name, availability })?;
            Ok(Loaded { catalog, engine: Ok(Engine::new(index, was_had)) })
        };
        let loaded = self.loaded.get_or_init(load).as_ref().map_err(Error::clone)?;
        loaded.engine.as_ref().map_or(Ok(()), |engine| engine.refuse_after_fork()).map(|()| loaded)
    }
}

impl Backend for Nvidia {
    fn catalog(&self) -> Result<Vec<Counter>> {
        self.loaded()?.catalog.all()
    }

    fn find(&self, name: &str) -> Result<Counter> {
        Ok(self.loaded()?.catalog.find(name)?.counter)
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        Ok(self.loaded()?.catalog.find_id(id)?.counter)
    }

    fn probe(&self, counter: &Counter) -> Result<()> {
        let Loaded { catalog, engine } = self.loaded()?;
        let alone = std::slice::from_ref(counter);
        if catalog.passes_alone(&counter.name)? > 1 || catalog.find(&counter.name)?.rule.is_extreme {
            catalog.chip.cupti.keeps_units()?;
        }
        let plan = || match catalog.chip.cupti.nvpw() {
            Ok(_) => Ok(Plan::for_each_pass(catalog, alone)?.swap_remove(0)),
            Err(_) => Plan::new(catalog, alone, Purpose::Launches),
        };
        if catalog.chip.cupti.nvpw().is_err() {
            plan()?;
        }
        engine.as_ref().map_or(Ok(()), |engine| engine.probe(plan))
    }

    fn probe_for(&self, counter: &Counter, purpose: Purpose) -> Result<()> {
        let streams = || plan::fits_stream(&self.loaded()?.catalog, std::slice::from_ref(counter));
        if purpose == Purpose::FreeLaunches && !streams()? {
            Err(Error::unavailable(NEEDS_GAPS))
        } else {
            Ok(())
        }
    }

    fn default_names(&self) -> Vec<String> {
        self.loaded().map_or(Vec::new(), |loaded| defaults::names(&loaded.catalog))
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        self.loaded()
            .map_or(vec![(0..counters.len()).collect()], |loaded| plan::split(&loaded.catalog, counters))
    }

    fn passes_alone(&self, counter: &Counter) -> usize {
        self.loaded().and_then(|loaded| loaded.catalog.passes_alone(&counter.name)).unwrap_or(1)
    }

    fn schedule(&self, counters: &[Counter]) -> Result<Option<Arc<dyn Schedule>>> {
        let Loaded { catalog, engine } = self.loaded()?;
        if counters.is_empty() || catalog.chip.cupti.nvpw().is_err() {
            return Ok(None);
        }
        let plans = Plan::for_each_pass(catalog, counters)?;
        Ok((plans.len() > 1).then(|| Arc::new(JointPasses::new(engine.clone(), plans)) as _))
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        self.open_for(counters, Purpose::Windows)
    }

    fn open_for(&self, counters: &[Counter], purpose: Purpose) -> Result<Arc<dyn Collector>> {
        if counters.is_empty() {
            return Ok(Arc::new(Timer::default()));
        }
        let Loaded { catalog, engine } = self.loaded()?;
        let plan = Plan::new(catalog, counters, purpose)?;
        engine.clone()?.open(plan)
    }
}
