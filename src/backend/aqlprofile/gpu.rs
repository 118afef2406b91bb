//! One HSA agent as a source of counters.

use super::chip::{Block, Chip};
use super::collector::{CounterSet, Schedule};
use super::named::DEFAULT_NAMES;
use super::plan::{CLOCK, Plan, Shape};
use super::selector::{Names, Selector};
use crate::backend::{self, Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::Event;
use crate::sys::hsa::{Agent, AqlProfile};
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex, OnceLock};

/// More than any block has.
const MOST_INSTANCES: u32 = 512;

/// An AMD GPU. There is one for each agent, and it is never freed.
pub struct Gpu {
    pub(super) agent: Agent,
    number: usize,
    name: String,
    names: Result<Names>,
    library: OnceLock<AqlProfile>,
    shapes: [OnceLock<Shape>; Block::ALL.len()],
    schedule: Schedule,
}

impl Gpu {
    /// The GPU that `agent` is.
    pub fn of(agent: Agent) -> Result<&'static Self> {
        static KNOWN: Mutex<Vec<&Gpu>> = Mutex::new(Vec::new());
        crate::sys::embedded::claim_gpus()?;
        let mut known = lock(&KNOWN);
        if let Some(gpu) = known.iter().find(|gpu| gpu.agent == agent) {
            return Ok(gpu);
        }
        let chip = agent.name()?;
        let number = agent.runtime().gpus()?.iter().position(|&other| other == agent).unwrap_or(0);
        let gpu: &Self = Box::leak(Box::new(Self {
            agent,
            number,
            name: format!("{chip} (HSA GPU {number})"),
            names: Chip::from_name(&chip).map(Names::of),
            library: OnceLock::new(),
            shapes: [const { OnceLock::new() }; _],
            schedule: Schedule::default(),
        }));
        known.push(gpu);
        Ok(gpu)
    }

    /// Its place among the runtime's GPUs, from 0.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Its chip, and its place among the runtime's GPUs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Reports the loss of the windows that the queue with this number, which is gone, never finished.
    pub fn forget_queue(&self, queue: u64) {
        self.schedule.forget_queue(queue);
    }

    pub(super) fn chip(&self) -> Result<Chip> {
        self.names().map(|names| names.chip)
    }

    pub(super) fn library(&self) -> Result<AqlProfile> {
        self.names()?;
        once_it_works(&self.library, || AqlProfile::load(self.agent))
    }

    fn names(&self) -> Result<&Names> {
        self.names.as_ref().map_err(Error::clone)
    }

    /// aqlprofile has no list of blocks, so each instance is asked for until one is missing. A failure is
    /// not the end of the list: the sum would lack the instances after it.
    fn shape(&self, block: Block) -> Result<Shape> {
        once_it_works(&self.shapes[block.0 as usize], || {
            let library = self.library()?;
            let event = |block_index| Event { block_name: block.0, block_index, counter_id: 0 };
            let mut instances = 0;
            while instances < MOST_INSTANCES && library.has(event(instances))? {
                instances += 1;
            }
            Ok(Shape { instances, registers: if instances == 0 { 0 } else { library.registers(event(0))? } })
        })
    }

    /// For callers that have had `shape` succeed, or that only describe.
    fn known_shape(&self, block: Block) -> Shape {
        self.shape(block).unwrap_or_default()
    }

    fn counter(&self, selector: Selector) -> Result<Counter> {
        Ok(self.names()?.counter(selector, self.shape(selector.block)?.instances))
    }

    /// What `counter` selects, if the GPU has it.
    fn selector(&self, counter: &Counter) -> Result<Selector> {
        let selector = self.names()?.parse(&counter.name)?;
        let block = selector.block.name();
        match self.shape(selector.block)?.instances {
            0 => Err(Error::unavailable(format!(
                "aqlprofile has no {block} block on this GPU; `clpmu list` shows what it has"
            ))),
            instances if selector.instance >= Some(instances) => Err(Error::unavailable(format!(
                "this GPU has {instances} of {block}; use an instance below that"
            ))),
            _ => Ok(selector),
        }
    }
}

/// What `cell` holds, or else what `make` gives. A failure may pass, so it is not kept.
fn once_it_works<T: Copy>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<T> {
    cell.get().copied().map_or_else(|| make().map(|made| *cell.get_or_init(|| made)), Ok)
}

impl Backend for &'static Gpu {
    fn catalog(&self) -> Result<Vec<Counter>> {
        let mut counters = Vec::new();
        for named in &self.names()?.named {
            let several = Some(self.shape(named.block)?.instances).filter(|&instances| instances > 1);
            for instance in [None].into_iter().chain((0..several.unwrap_or(0)).map(Some)) {
                counters.push(self.counter(Selector { block: named.block, instance, event: named.event })?);
            }
        }
        Ok(counters)
    }

    fn find(&self, name: &str) -> Result<Counter> {
        self.counter(self.names()?.parse(name)?)
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        self.counter(self.names()?.locate(id)?)
    }

    fn block_name(&self, flat: u64) -> String {
        match self.chip().ok().and_then(|chip| chip.locate(flat)) {
            Some((block, instance)) if self.known_shape(block).instances > 1 => {
                format!("{}[{instance}]", block.name())
            }
            Some((block, _)) => block.name().to_owned(),
            None => format!("{flat:#x}"),
        }
    }

    fn probe(&self, counter: &Counter) -> Result<()> {
        self.selector(counter).map(drop)
    }

    fn default_names(&self) -> Vec<String> {
        DEFAULT_NAMES.iter().filter(|name| self.find(name).is_ok()).map(|&name| name.to_owned()).collect()
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        let selectors: Vec<Option<Selector>> =
            counters.iter().map(|counter| self.selector(counter).ok()).collect();
        backend::first_fit(counters.len(), |chosen| {
            let chosen: Vec<Selector> = chosen.iter().filter_map(|&index| selectors[index]).collect();
            Plan::new(&chosen, |block| self.known_shape(block)).is_ok()
        })
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        let selectors = counters.iter().map(|counter| self.selector(counter)).collect::<Result<Vec<_>>>()?;
        if !counters.is_empty() {
            // Without the clock, counters that never ran would pass for zeros.
            self.shape(CLOCK.0)?;
        }
        // aqlprofile's own answer to too many events is a bare failure.
        let plan = Plan::new(&selectors, |block| self.known_shape(block))
            .map_err(|overfull| backend::too_many_passes(counters, &self.passes(counters)).about(overfull))?;
        let library = (!counters.is_empty()).then(|| self.library()).transpose()?;
        Ok(CounterSet::open(self.agent, library, &self.schedule, plan)?)
    }
}
