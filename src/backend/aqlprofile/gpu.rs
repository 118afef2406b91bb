//! One HSA agent as a source of counters.

use super::chip::{Block, Chip};
use super::collector::{CounterSet, Schedule};
use super::derived;
use super::names::Names;
use super::plan::{CLOCK, Plan, Shape};
use super::power::{Level, Power};
use super::selector::Selector;
use super::topology::Topology;
use crate::backend::{self, Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use crate::model::metric::Derived;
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
    topology: OnceLock<Topology>,
    power: OnceLock<Power>,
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
            names: Names::of(&chip),
            library: OnceLock::new(),
            shapes: [const { OnceLock::new() }; _],
            topology: OnceLock::new(),
            power: OnceLock::new(),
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

    /// Whether every window that has ended has also run, after waiting up to `patience`.
    pub fn wait_for_windows(&self, patience: std::time::Duration) -> bool {
        self.schedule.wait(patience)
    }

    pub(super) fn chip(&self) -> Result<Chip> {
        self.names().map(|names| names.chip)
    }

    pub(super) fn library(&self) -> Result<AqlProfile> {
        self.names()?;
        once_it_works(&self.library, || AqlProfile::load(self.agent))
    }

    /// Fails if the GPU is at a power level at which it would count wrongly, or trace nothing.
    pub(super) fn check_power(&self) -> Result<()> {
        self.power().map(Power::check).transpose().map(drop)
    }

    /// The power level, on a chip whose counters depend on it.
    fn power(&self) -> Option<&Power> {
        let matters = self.chip().is_ok_and(|chip| chip.major() >= 11);
        matters.then(|| self.power.get_or_init(|| Power::of(self.agent.pci_address())))
    }

    fn topology(&self) -> Result<Topology> {
        once_it_works(&self.topology, || Topology::of(self.agent, self.chip()?))
    }

    fn plan(&self, selectors: &[Selector]) -> Result<Plan> {
        // A GPU of an unknown chip has only empty sets, for which any chip will do.
        let chip = self.chip().unwrap_or(Chip::Gfx900);
        Plan::new(chip, selectors, |block| self.known_shape(block)).map_err(Error::unavailable)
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

    /// What `counter` selects, if the GPU has it.
    fn selector(&self, counter: &Counter) -> Result<Selector> {
        let selector = self.names()?.parse(&counter.name)?;
        selector.check(self.chip()?)?;
        self.shape(selector.block.register_owner())?;
        if let Some(die) = selector.die
            && let Some(dies) = self.topology()?.dies.filter(|&dies| die >= dies)
        {
            return Err(Error::unavailable(format!("this GPU has {dies} dies; use one below that")));
        }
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
        let (names, mut counters) = (self.names()?, Vec::new());
        for (index, named) in names.counters().enumerate() {
            let instances = self.shape(named.block)?.instances;
            // ROCm's hundreds of counters would make thousands of rows.
            let listed = if instances > 1 && index < names.built_in.len() { instances } else { 0 };
            for instance in [None].into_iter().chain((0..listed).map(Some)) {
                counters.push(names.describe(
                    Selector { instance, ..Selector::of(named) },
                    Some(named),
                    instances,
                ));
            }
        }
        Ok(counters)
    }

    fn find(&self, name: &str) -> Result<Counter> {
        let (selector, named) = self.names()?.look_up(name)?;
        Ok(self.names()?.describe(selector, named, self.shape(selector.block)?.instances))
    }

    fn find_id(&self, id: CounterId) -> Result<Counter> {
        let selector = self.names()?.locate(id)?;
        Ok(self.names()?.describe(selector, None, self.shape(selector.block)?.instances))
    }

    fn metric_names(&self) -> Vec<String> {
        self.names().map(Names::metric_names).unwrap_or_default()
    }

    fn metric(&self, name: &str) -> Option<Result<Derived>> {
        derived::metric(self.names().ok()?, name, &|| self.topology())
    }

    fn conditions(&self) -> Vec<Result<String>> {
        let power = self.power().map(|power| match power.check()? {
            Level::Profiling(level) => Ok(format!("power level: {level}")),
            Level::Unknown(reason) => Err(reason),
        });
        self.names().map(Names::conditions).unwrap_or_default().into_iter().chain(power).collect()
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
        self.selector(counter).and_then(|_| self.check_power())
    }

    fn default_names(&self) -> Vec<String> {
        let mut names = self.names().map(Names::default_names).unwrap_or_default();
        names.retain(|name| self.find(name).is_ok());
        names
    }

    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        let selectors: Vec<Option<Selector>> =
            counters.iter().map(|counter| self.selector(counter).ok()).collect();
        backend::first_fit(counters.len(), |chosen| {
            let chosen: Vec<Selector> = chosen.iter().filter_map(|&index| selectors[index]).collect();
            self.plan(&chosen).is_ok()
        })
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        let selectors = counters.iter().map(|counter| self.selector(counter)).collect::<Result<Vec<_>>>()?;
        if !counters.is_empty() {
            // Without the clock, counters that never ran would pass for zeros.
            self.shape(CLOCK.0)?;
            self.check_power()?;
        }
        // aqlprofile's own answer to too many events is a bare failure.
        let mut plan = self
            .plan(&selectors)
            .map_err(|overfull| backend::too_many_passes(counters, &self.passes(counters)).about(overfull))?;
        plan.power = Gpu::power(self).filter(|_| !counters.is_empty());
        let library = (!counters.is_empty()).then(|| self.library()).transpose()?;
        Ok(CounterSet::open(self.agent, library, &self.schedule, plan)?)
    }
}
