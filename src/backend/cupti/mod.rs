//! NVIDIA GPU counters, from CUPTI's PM sampling. `docs/nvidia.md` explains the method.
//!
//! The sampler reads the whole device at a fixed interval and knows nothing of kernels. The
//! [`pacer`] leaves gaps between commands, and the [`cutter`] gives each launch its samples.

mod terms;

mod catalog;

mod plan;

mod calibration;

mod cutter;

mod armed;

mod clock;

mod evaluator;

mod stream;

mod backlog;

mod work;

mod outage;

mod run;

mod pacer;

mod engine;

pub use armed::requested_interval_ns;

use super::timer::Timer;
use super::{Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::sys::cuda;
use crate::sys::cupti::Cupti;
use catalog::Catalog;
use engine::Engine;
use plan::Plan;
use std::sync::{Arc, OnceLock};

/// For each role in the default set, the names that chips give it.
const DEFAULTS: &[&[&str]] = &[
    &["dram__bytes_read.sum", "dram__bytes_op_read.sum"],
    &["dram__bytes_write.sum", "dram__bytes_op_write.sum"],
    &["dram__bytes.sum.pct_of_peak_sustained_elapsed"],
    &["sm__inst_executed.sum"],
    &["sm__inst_executed.sum.pct_of_peak_sustained_elapsed"],
    // Beside the instruction counter, `sm__ctas_launched` would double the cost of decoding a busy GPU.
    &["gr__ctas_launched.sum"],
];

/// One NVIDIA GPU, or one chip's catalogue with no GPU.
pub struct Nvidia {
    uuid: [u8; 16],
    /// Nothing is loaded until a counter is asked for.
    loaded: OnceLock<Result<Loaded>>,
}

struct Loaded {
    catalog: Catalog,
    engine: Option<Arc<Engine>>,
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
        let loaded = Loaded { catalog: Catalog::new(cupti, chip)?, engine: None };
        Ok(Self { uuid: [0; 16], loaded: OnceLock::from(Ok(loaded)) })
    }

    fn loaded(&self) -> Result<&Loaded> {
        let load = || {
            let index = cuda::device_index(self.uuid)?;
            let cupti = Cupti::get()?;
            let catalog = Catalog::new(cupti, &cupti.chip_name(index)?)?;
            Ok(Loaded { catalog, engine: Some(Engine::new(index)) })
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
        let plan = Plan::new(catalog, std::slice::from_ref(counter))?;
        engine.as_ref().map_or(Ok(()), |engine| engine.probe(&plan))
    }

    fn default_names(&self) -> Vec<String> {
        let Ok(Loaded { catalog, .. }) = self.loaded() else { return Vec::new() };
        let known = |names: &&[&str]| names.iter().find_map(|name| catalog.find(name).ok());
        let counters: Vec<Counter> = DEFAULTS.iter().filter_map(known).map(|metric| metric.counter).collect();
        let first_pass = plan::split(catalog, &counters).into_iter().next().unwrap_or_default();
        first_pass.into_iter().map(|index| counters[index].name.clone()).collect()
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        self.loaded()
            .map_or(vec![(0..counters.len()).collect()], |loaded| plan::split(&loaded.catalog, counters))
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        if counters.is_empty() {
            return Ok(Arc::new(Timer::default()));
        }
        let Loaded { catalog, engine } = self.loaded()?;
        let plan = Plan::new(catalog, counters)?;
        engine
            .as_ref()
            .ok_or_else(|| Error::unavailable("a chip's name is no device; run on the GPU"))?
            .open(plan)
    }
}
