//! The processors that the runtime knows.

use super::abi::*;
use super::runtime::{Runtime, ask_number, check, collect, no_answer};
use crate::model::error::{Error, Result};
use std::ffi::CStr;

impl Runtime {
    /// Every GPU.
    pub fn gpus(&'static self) -> Result<Vec<Agent>> {
        self.agents(DEVICE_GPU)
    }

    /// The GPU with this handle. The runtime would take any number for an address, so it is looked up.
    pub fn gpu(&'static self, handle: Handle) -> Result<Agent> {
        self.gpus()?.into_iter().find(|agent| agent.handle == handle).ok_or_else(|| {
            Error::invalid(format!(
                "{handle:#x} is no GPU agent; pass the handle of one from hsa_iterate_agents"
            ))
        })
    }

    pub(super) fn agents(&'static self, kind: u32) -> Result<Vec<Agent>> {
        // SAFETY: the visitor and its data belong together.
        let iterate = |visit, data| unsafe { (self.hsa_iterate_agents)(visit, data) };
        let mut agents = Vec::new();
        for handle in collect("hsa_iterate_agents", iterate)? {
            let agent = Agent { runtime: self, handle };
            agents.extend((agent.number(AGENT_DEVICE)? == kind).then_some(agent));
        }
        Ok(agents)
    }
}

/// A processor that the runtime knows.
#[derive(Clone, Copy)]
pub struct Agent {
    pub(super) runtime: &'static Runtime,
    pub(super) handle: Handle,
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Agent {
    /// Its runtime.
    pub fn runtime(self) -> &'static Runtime {
        self.runtime
    }

    /// The number in its `hsa_agent_t`.
    pub fn handle(self) -> Handle {
        self.handle
    }

    /// A GPU's chip, such as `gfx90a`.
    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 65];
        // SAFETY: a name has 64 bytes.
        check("hsa_agent_get_info", unsafe {
            (self.runtime.hsa_agent_get_info)(self.handle, AGENT_NAME, name.as_mut_ptr().cast())
        })?;
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy();
        if name.is_empty() { Err(no_answer("hsa_agent_get_info")) } else { Ok(name.into_owned()) }
    }

    /// How many shader engines it has, over all its dies.
    pub fn shader_engines(self) -> Result<u32> {
        self.number(AGENT_SHADER_ENGINES)
    }

    /// How many shader arrays each engine has.
    pub fn arrays_per_engine(self) -> Result<u32> {
        self.number(AGENT_ARRAYS_PER_ENGINE)
    }

    /// How many compute units it has, over all its dies.
    pub fn compute_units(self) -> Result<u32> {
        self.number(AGENT_COMPUTE_UNITS)
    }

    /// How many SIMDs each compute unit has.
    pub fn simds_per_unit(self) -> Result<u32> {
        self.number(AGENT_SIMDS_PER_UNIT)
    }

    /// How many wavefronts each compute unit can hold.
    pub fn waves_per_unit(self) -> Result<u32> {
        self.number(AGENT_WAVES_PER_UNIT)
    }

    /// How many lanes a wavefront has by default.
    pub fn wave_size(self) -> Result<u32> {
        self.number(AGENT_WAVE_SIZE)
    }

    /// How many dies it has. Runtimes from before the first GPU with several do not know the question.
    pub fn dies(self) -> Result<u32> {
        const HSA_AMD_AGENT_INFO_NUM_XCC: u32 = 0xa111;
        self.number(HSA_AMD_AGENT_INFO_NUM_XCC)
    }

    /// Its PCI domain, above its bus, device and function.
    pub fn pci_address(self) -> Result<u64> {
        Ok(u64::from(self.number(AGENT_PCI_DOMAIN)?) << 32 | u64::from(self.number(AGENT_PCI_LOCATION)?))
    }

    /// How many packets its largest queue holds.
    pub fn largest_queue(self) -> Result<u32> {
        self.number(AGENT_LARGEST_QUEUE)
    }

    fn number(self, attribute: u32) -> Result<u32> {
        // SAFETY: the attributes that we ask for are 32 bits wide.
        let ask = |into| unsafe { (self.runtime.hsa_agent_get_info)(self.handle, attribute, into) };
        ask_number("hsa_agent_get_info", ask)
    }
}
