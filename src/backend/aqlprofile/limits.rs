//! What the counter registers of a block can do, where aqlprofile says nothing or is wrong.

use super::chip::{Block, Chip};

/// How often an accumulator adds up the level that an event reports, such as the wavefronts in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Accumulation {
    /// AMD's `HIGH_RES`.
    EveryCycle,
    /// AMD's `LOW_RES`. It is every fourth cycle on gfx9.
    Coarse,
}

impl Block {
    /// The block whose registers count this block's events.
    pub fn register_owner(self) -> Self {
        if self == Self::SQCS { Self::SQ } else { self }
    }

    /// The refusal of `asked` events in one instance of this block, which has only so many `registers`.
    pub fn overfull(self, chip: Chip, registers: u32, asked: u32) -> String {
        let shared = if self == Self::SQ && chip.major() == 9 { ", SQCS's included" } else { "" };
        let scope = if chip.broadcasts_selects(self) { " over all its instances" } else { "" };
        format!("{} counts {registers} events at once{scope}, not {asked}{shared}", self.name())
    }
}

impl Chip {
    /// How many of the registers that aqlprofile `reports` for `block` give true counts.
    pub fn usable_registers(self, block: Block, reports: u32) -> u32 {
        match block {
            // aqlprofile reports 16 on gfx12, and reads past the end of its table of 8 addresses.
            Block::SQ if self == Self::Gfx12 => reports.min(8),
            // Each register watches another shader engine, so a second event would be of another engine.
            Block::GRBMSE => reports.min(1),
            _ => reports,
        }
    }

    /// Whether aqlprofile writes one instance's choice of event to every instance of `block`.
    pub fn broadcasts_selects(self, block: Block) -> bool {
        self.major() >= 12 && matches!(block, Block::TA | Block::TCP | Block::TD)
    }

    /// The value at which a register of `block` stops counting, if a kernel can reach it.
    pub fn ceiling(self, block: Block) -> Option<u64> {
        (self.major() >= 11 && block == Block::SQ).then_some(u32::MAX.into())
    }

    /// Whether this SQ event is one of those that [`Self::accumulator`] gives.
    pub fn is_accumulator(self, event: u32) -> bool {
        event == 1 || self.accumulator(Accumulation::EveryCycle) == Some(event)
    }

    /// The SQ event that accumulates whichever event is in the register before its own.
    pub fn accumulator(self, accumulation: Accumulation) -> Option<u32> {
        match (self, accumulation) {
            (Self::Gfx900 | Self::Gfx906 | Self::Gfx12 | Self::Gfx125, _) => None,
            (Self::Gfx10 | Self::Gfx11, _) | (_, Accumulation::Coarse) => Some(1),
            (Self::Gfx908, _) => Some(158),
            (Self::Gfx90a, _) => Some(185),
            (Self::Gfx94, _) => Some(184),
            (Self::Gfx95, _) => Some(200),
        }
    }
}
