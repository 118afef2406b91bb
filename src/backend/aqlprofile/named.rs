//! Names for the common counters. aqlprofile knows only numbers, and they differ from chip to chip.

use super::chip::{Block, Chip};
use crate::model::error::Result;
use std::ops::Range;

/// A counter of one chip, under AMD's name. Its value is the sum over the block's instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    /// AMD's name.
    pub name: &'static str,
    /// What one count stands for.
    pub unit: &'static str,
    /// One sentence on what it counts.
    pub description: &'static str,
    /// aqlprofile's block.
    pub block: Block,
    /// The event within the block.
    pub event: u32,
    /// The flat numbers of its instances. See [`Chip::opencl_reaches_all_of`] before adding them up.
    pub flat_blocks: Range<u64>,
}

/// What to count when nobody says. Those that a chip has fit in one pass.
pub const DEFAULT_NAMES: &[&str] = &[
    "GRBM_GUI_ACTIVE",
    "SQ_WAVES",
    "SQ_INSTS_VALU",
    "SQ_INSTS_SALU",
    "TCC_HIT",
    "TCC_MISS",
    "GL2C_HIT",
    "GL2C_MISS",
];

/// The chip has no such event, or its number is not known.
const NO: u32 = u32::MAX;

/// The events are in the order of [`Chip`]: gfx900, 908, 90a, 94x, 95x, gfx10, gfx11, gfx12.
#[rustfmt::skip]
const TABLE: &[(&str, Block, [u32; 8], &str, &str)] = &[
    ("GRBM_COUNT", Block::GRBM, [0; 8], "cycles", "Clock cycles that passed, added over the dies"),
    ("GRBM_GUI_ACTIVE", Block::GRBM, [2; 8], "cycles", "Cycles in which the GPU had work, added over the dies"),
    ("SQ_WAVES", Block::SQ, [4; 8], "count", "Wavefronts started"),
    ("SQ_BUSY_CYCLES", Block::SQ, [NO, NO, 3, 3, 3, 3, 3, 3], "cycles", "Cycles in which a sequencer held a wavefront"),
    ("SQ_INSTS_VALU", Block::SQ, [26, 26, 26, 26, 26, 64, 62, 50], "count", "Vector ALU instructions issued"),
    ("SQ_INSTS_SALU", Block::SQ, [30, 31, 56, 60, 62, 60, 58, 46], "count", "Scalar ALU instructions issued"),
    ("SQ_INSTS_SMEM", Block::SQ, [31, 32, 57, 61, 63, 61, 59, 47], "count", "Scalar memory instructions issued"),
    ("SQ_INSTS_VMEM_RD", Block::SQ, [28, 29, 54, 58, 60, NO, NO, NO], "count", "Vector loads issued"),
    ("SQ_INSTS_VMEM_WR", Block::SQ, [27, 28, 53, 57, 59, NO, NO, NO], "count", "Vector stores issued"),
    ("SQ_INSTS_FLAT", Block::SQ, [32, 33, 58, 62, 64, 57, 56, 44], "count", "Flat-address instructions issued"),
    ("SQ_INSTS_LDS", Block::SQ, [34, 35, 60, 65, 67, 59, 57, 45], "count", "Local-memory instructions issued"),
    ("SQ_INSTS_GDS", Block::SQ, [35, 36, 61, 66, 68, 55, 54, NO], "count", "Global-data-share instructions issued"),
    ("SQ_LDS_BANK_CONFLICT", Block::SQ, [93, 94, 121, 126, NO, NO, NO, NO], "cycles", "Cycles lost to local-memory bank conflicts"),
    ("TA_TA_BUSY", Block::TA, [15, 15, 15, 13, NO, 15, 15, NO], "cycles", "Cycles in which an address unit was busy"),
    ("TA_FLAT_READ_WAVEFRONTS", Block::TA, [101, 101, 101, 52, NO, NO, NO, NO], "count", "Flat loads that the address units handled"),
    ("TA_FLAT_WRITE_WAVEFRONTS", Block::TA, [102, 102, 102, 53, NO, NO, NO, NO], "count", "Flat stores that the address units handled"),
    ("TCP_TCP_TA_DATA_STALL_CYCLES", Block::TCP, [6, 6, 6, 6, NO, NO, NO, NO], "cycles", "Cycles in which the L1 cache held up its address unit"),
    ("TCC_HIT", Block::TCC, [20, 17, 17, 17, NO, NO, NO, NO], "count", "L2 cache hits"),
    ("TCC_MISS", Block::TCC, [22, 19, 19, 19, NO, NO, NO, NO], "count", "L2 cache misses"),
    ("TCC_EA_RDREQ", Block::TCC, [41, 38, 38, NO, NO, NO, NO, NO], "count", "Reads of 32 or 64 bytes from L2 to memory"),
    ("TCC_EA_RDREQ_32B", Block::TCC, [42, 39, 39, NO, NO, NO, NO, NO], "count", "Reads of 32 bytes from L2 to memory"),
    ("TCC_EA_WRREQ", Block::TCC, [29, 26, 26, NO, NO, NO, NO, NO], "count", "Writes of 32 or 64 bytes from L2 to memory"),
    ("TCC_EA_WRREQ_64B", Block::TCC, [30, 27, 27, NO, NO, NO, NO, NO], "count", "Writes of 64 bytes from L2 to memory"),
    ("GL2C_HIT", Block::GL2C, [NO, NO, NO, NO, NO, 42, 42, 41], "count", "L2 cache hits"),
    ("GL2C_MISS", Block::GL2C, [NO, NO, NO, NO, NO, 43, 43, 42], "count", "L2 cache misses"),
    ("GL2C_MC_RDREQ", Block::GL2C, [NO, NO, NO, NO, NO, 96, 96, NO], "count", "Reads of any size from L2 to memory"),
    ("GL2C_MC_WRREQ", Block::GL2C, [NO, NO, NO, NO, NO, 83, 83, NO], "count", "Writes of any size from L2 to memory"),
    ("GL2C_EA_RDREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, NO, 140], "count", "Reads of any size from L2 to memory"),
    ("GL2C_EA_WRREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, NO, 108], "count", "Writes of any size from L2 to memory"),
];

/// The named counters of the chip called `chip_name`, such as `gfx90a`.
pub fn for_chip_name(chip_name: &str) -> Result<Vec<Named>> {
    Chip::from_name(chip_name).map(for_chip)
}

/// The named counters of `chip`.
pub fn for_chip(chip: Chip) -> Vec<Named> {
    let named = TABLE.iter().map(|&(name, block, events, unit, description)| Named {
        name,
        unit,
        description,
        block,
        event: events[chip as usize],
        flat_blocks: chip.flat_blocks(block),
    });
    named.filter(|named| named.event != NO).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_each_chips_own_numbers() {
        let numbers = |chip, name| {
            let found = for_chip_name(chip).unwrap().into_iter().find(|named| named.name == name);
            found.map(|named| (named.block, named.event, named.flat_blocks))
        };
        assert_eq!(numbers("gfx90a", "SQ_INSTS_SALU"), Some((Block::SQ, 56, 14..15)));
        assert_eq!(numbers("gfx1030", "SQ_INSTS_SALU"), Some((Block::SQ, 60, 15..16)));
        assert_eq!(numbers("gfx906", "TCC_HIT"), Some((Block::TCC, 20, 41..57)));
        assert_eq!(numbers("gfx1100", "TCC_HIT"), None);
    }
}
