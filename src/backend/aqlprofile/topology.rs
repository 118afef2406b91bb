//! How much of everything a GPU has: the constants in AMD's formulas, and the copies of each block.

use super::chip::{Block, Chip};
use crate::model::error::{Error, Result};
use crate::model::names;
use crate::sys::hsa::Agent;

/// The size of one GPU.
#[derive(Clone, Copy)]
pub struct Topology {
    pub chip: Chip,
    pub compute_units: u32,
    pub simds_per_unit: u32,
    pub waves_per_unit: u32,
    pub wave_size: u32,
    /// Over all dies.
    pub engines: u32,
    pub arrays_per_engine: u32,
    /// Older runtimes do not say.
    pub dies: Option<u32>,
}

/// Works out a constant, if the runtime says what it needs.
pub type Constant = fn(&Topology) -> Result<u32>;

/// AMD's names, and last one of our own.
const CONSTANTS: &[(&[&str], Constant)] = &[
    (&["CU_NUM", "cu_count"], |gpu| Ok(gpu.compute_units)),
    (&["SIMD_NUM", "simd_count"], |gpu| Ok(gpu.compute_units * gpu.simds_per_unit)),
    (&["SE_NUM", "num_shader_banks"], |gpu| Ok(gpu.engines)),
    (&["MAX_WAVE_SIZE", "wave_front_size"], |gpu| Ok(gpu.wave_size)),
    (&["simd_per_cu"], |gpu| Ok(gpu.simds_per_unit)),
    (&["max_waves_per_cu"], |gpu| Ok(gpu.waves_per_unit)),
    (&["max_waves_per_simd"], |gpu| Ok(gpu.waves_per_unit / gpu.simds_per_unit.max(1))),
    (&["array_count"], |gpu| Ok(gpu.engines * gpu.arrays_per_engine)),
    (&["simd_arrays_per_engine"], |gpu| Ok(gpu.arrays_per_engine)),
    (&["num_xcc"], Topology::dies),
    (&["clocks_per_wave_cycle"], |gpu| Ok(if gpu.chip.major() == 9 { 4 } else { 1 })),
];

/// The constant called `name`.
pub fn constant(name: &str) -> Option<Constant> {
    let is_meant = |known: &[&str]| known.iter().any(|known| names::same(known, name));
    CONSTANTS.iter().find(|(known, _)| is_meant(known)).map(|&(_, constant)| constant)
}

impl Topology {
    pub fn of(agent: Agent, chip: Chip) -> Result<Self> {
        Ok(Self {
            chip,
            compute_units: agent.compute_units()?,
            simds_per_unit: agent.simds_per_unit()?,
            waves_per_unit: agent.waves_per_unit()?,
            wave_size: agent.wave_size()?,
            engines: agent.shader_engines()?,
            arrays_per_engine: agent.arrays_per_engine()?,
            dies: if chip.has_several_dies() { agent.dies().ok() } else { Some(1) },
        })
    }

    /// For describing the formulas of a chip that is not here. They are never evaluated.
    pub fn placeholder(chip: Chip) -> Self {
        Self {
            chip,
            compute_units: 1,
            simds_per_unit: 1,
            waves_per_unit: 1,
            wave_size: 1,
            engines: 1,
            arrays_per_engine: 1,
            dies: Some(1),
        }
    }

    pub fn dies(&self) -> Result<u32> {
        self.dies.ok_or_else(|| {
            Error::unavailable("the HSA runtime does not say how many dies this GPU has; use ROCm 6 or later")
        })
    }

    /// How many copies of `block` really count. aqlprofile gives a sample for each that the design allows.
    pub fn copies(&self, block: Block) -> Result<u32> {
        match self.chip.copies(block) {
            Copies::PerDie(count) => Ok(count * self.dies()?),
            Copies::PerEngine => Ok(self.engines),
            Copies::PerComputeUnit => Ok(self.compute_units),
            Copies::PerPairOfUnits => Ok(self.compute_units / 2),
            Copies::Unknown => Err(Error::unavailable(format!(
                "a mean needs the number of {} copies that count on this GPU, which nothing reports; use the sum",
                block.name()
            ))),
        }
    }
}

/// How many copies of a block a chip has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    PerDie(u32),
    PerEngine,
    PerComputeUnit,
    PerPairOfUnits,
    Unknown,
}

impl Chip {
    pub(super) fn has_several_dies(self) -> bool {
        matches!(self, Self::Gfx94 | Self::Gfx95 | Self::Gfx125)
    }

    pub(super) fn copies(self, block: Block) -> Copies {
        match (block, self) {
            (Block::CPC | Block::CPF | Block::GRBM | Block::GDS, _) => Copies::PerDie(1),
            (_, Self::Gfx125) => Copies::Unknown,
            (Block::TCC, Self::Gfx908 | Self::Gfx90a) => Copies::PerDie(32),
            (Block::TCC, Self::Gfx906 | Self::Gfx94 | Self::Gfx95) => Copies::PerDie(16),
            (Block::SQ, Self::Gfx11 | Self::Gfx12) => Copies::PerPairOfUnits,
            (Block::SPI | Block::SQ | Block::SQCS, _) => Copies::PerEngine,
            // aqlprofile reads only one of each engine's two shader arrays.
            (Block::TA | Block::TD, Self::Gfx10 | Self::Gfx11) => Copies::Unknown,
            (Block::TA | Block::TD | Block::TCP, _) => Copies::PerComputeUnit,
            _ => Copies::Unknown,
        }
    }
}
