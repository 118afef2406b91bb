//! The built-in names. aqlprofile knows only numbers, and they differ from chip to chip.

use super::chip::Chip::{Gfx10, Gfx11, Gfx12, Gfx90a, Gfx94, Gfx95, Gfx125, Gfx900, Gfx906, Gfx908};
use super::chip::{Block, Chip};
use crate::model::error::{Error, Result};
use std::borrow::Cow;

/// A counter of one chip, under AMD's name. Its value is the sum over the block's instances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    pub name: Cow<'static, str>,
    /// What one count stands for.
    pub unit: &'static str,
    pub description: Cow<'static, str>,
    pub block: Block,
    pub event: u32,
}

/// A derived counter of one chip, under AMD's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedExpression {
    pub name: Cow<'static, str>,
    pub unit: &'static str,
    pub description: Cow<'static, str>,
    /// In AMD's language, or why the name cannot be had.
    pub expression: Result<Cow<'static, str>>,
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

/// The chips whose numbers have been compared with AMD's definitions. Others share a column with one of them.
pub const CHECKED_TARGETS: &[&str] = &[
    "gfx900", "gfx906", "gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950", "gfx1010", "gfx1030",
    "gfx1031", "gfx1032", "gfx1100", "gfx1101", "gfx1102", "gfx1200", "gfx1201",
];

/// The chip has no such event, or its number is not known.
const NO: u16 = u16::MAX;

/// The events are in the order of [`Chip`]: gfx900, 906, 908, 90a, 94x, 95x, gfx10, gfx11, gfx120x, gfx125x.
#[rustfmt::skip]
const COUNTERS: &[(&str, Block, [u16; 10], &str, &str)] = &[
    ("GRBM_COUNT", Block::GRBM, [0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "cycles", "Clock cycles that passed, added over the dies"),
    ("GRBM_GUI_ACTIVE", Block::GRBM, [2, 2, 2, 2, 2, 2, 2, 2, 2, 2], "cycles", "Cycles in which the GPU had work, added over the dies"),
    ("SQ_WAVES", Block::SQ, [4, 4, 4, 4, 4, 4, 4, 4, 4, NO], "count", "Wavefronts started"),
    ("SQ_BUSY_CYCLES", Block::SQ, [NO, NO, 3, 3, 3, 3, 3, 3, 3, NO], "cycles", "Cycles in which a sequencer held a wavefront"),
    ("SQ_WAVE_CYCLES", Block::SQ, [46, 46, 47, 74, 79, 95, 26, 24, 24, NO], "count", "Time for which wavefronts were resident, in cycles, or in fours of them on gfx9"),
    ("SQ_INSTS_VALU", Block::SQ, [26, 26, 26, 26, 26, 26, 64, 62, 50, NO], "count", "Vector ALU instructions issued"),
    ("SQ_INSTS_SALU", Block::SQ, [30, 30, 31, 56, 60, 62, 60, 58, 46, NO], "count", "Scalar ALU instructions issued"),
    ("SQ_INSTS_SMEM", Block::SQ, [31, 31, 32, 57, 61, 63, 61, 59, 47, NO], "count", "Scalar memory instructions issued"),
    ("SQ_INSTS_VMEM_RD", Block::SQ, [28, 28, 29, 54, 58, 60, NO, NO, NO, NO], "count", "Vector loads issued"),
    ("SQ_INSTS_VMEM_WR", Block::SQ, [27, 27, 28, 53, 57, 59, NO, NO, NO, NO], "count", "Vector stores issued"),
    ("SQ_INSTS_FLAT", Block::SQ, [32, 32, 33, 58, 62, 64, 57, 56, 44, NO], "count", "Flat-address instructions issued"),
    ("SQ_INSTS_LDS", Block::SQ, [34, 34, 35, 60, 65, 67, 59, 57, 45, NO], "count", "Local-memory instructions issued"),
    ("SQ_INSTS_GDS", Block::SQ, [35, 35, 36, 61, 66, 68, 55, 54, NO, NO], "count", "Global-data-share instructions issued"),
    ("SQ_ACTIVE_INST_VALU", Block::SQ, [71, 71, 72, 99, 104, 120, NO, NO, NO, NO], "count", "Time that wavefronts spent in the vector ALUs, in fours of cycles"),
    ("SQ_THREAD_CYCLES_VALU", Block::SQ, [85, 85, 86, 113, 118, 134, NO, NO, NO, NO], "count", "Time in the vector ALUs, times the lanes that were active"),
    ("SQ_INST_CYCLES_SALU", Block::SQ, [84, 84, 85, 112, 117, 133, NO, NO, NO, NO], "count", "Time that wavefronts spent in the scalar ALUs, in fours of cycles"),
    ("SQ_VALU_MFMA_BUSY_CYCLES", Block::SQ, [NO, NO, NO, 72, 77, 93, NO, NO, NO, NO], "cycles", "Cycles in which a matrix unit was busy"),
    ("SQ_LDS_BANK_CONFLICT", Block::SQ, [93, 93, 94, 121, 126, 142, NO, NO, NO, NO], "cycles", "Cycles lost to local-memory bank conflicts"),
    ("SQC_LDS_BANK_CONFLICT", Block::SQ, [NO, NO, NO, NO, NO, NO, 285, 256, 288, NO], "cycles", "Cycles lost to local-memory bank conflicts"),
    ("SQC_LDS_IDX_ACTIVE", Block::SQ, [NO, NO, NO, NO, NO, NO, 290, 261, 293, NO], "cycles", "Cycles in which local memory served indexed accesses"),
    ("TA_TA_BUSY", Block::TA, [15, 15, 15, 15, 13, 13, 15, 15, 15, NO], "cycles", "Cycles in which an address unit was busy"),
    ("TA_FLAT_READ_WAVEFRONTS", Block::TA, [101, 101, 101, 101, 52, 52, NO, NO, NO, NO], "count", "Flat loads that the address units handled"),
    ("TA_FLAT_WRITE_WAVEFRONTS", Block::TA, [102, 102, 102, 102, 53, 53, NO, NO, NO, NO], "count", "Flat stores that the address units handled"),
    ("TCP_TCP_TA_DATA_STALL_CYCLES", Block::TCP, [6, 6, 6, 6, 6, 6, NO, NO, NO, NO], "cycles", "Cycles in which the L1 cache held up its address unit"),
    ("TCC_HIT", Block::TCC, [20, 20, 17, 17, 17, 21, NO, NO, NO, NO], "count", "L2 cache hits"),
    ("TCC_MISS", Block::TCC, [22, 22, 19, 19, 19, 23, NO, NO, NO, NO], "count", "L2 cache misses"),
    ("TCC_EA_RDREQ", Block::TCC, [41, 41, 38, 38, NO, NO, NO, NO, NO, NO], "count", "Reads of 32 or 64 bytes from L2 to memory"),
    ("TCC_EA_RDREQ_32B", Block::TCC, [42, 42, 39, 39, NO, NO, NO, NO, NO, NO], "count", "Reads of 32 bytes from L2 to memory"),
    ("TCC_EA_WRREQ", Block::TCC, [29, 29, 26, 26, NO, NO, NO, NO, NO, NO], "count", "Writes of 32 or 64 bytes from L2 to memory"),
    ("TCC_EA_WRREQ_64B", Block::TCC, [30, 30, 27, 27, NO, NO, NO, NO, NO, NO], "count", "Writes of 64 bytes from L2 to memory"),
    ("TCC_EA0_RDREQ", Block::TCC, [NO, NO, NO, NO, 38, 42, NO, NO, NO, NO], "count", "Reads of any size from L2 to memory"),
    ("TCC_EA0_RDREQ_32B", Block::TCC, [NO, NO, NO, NO, 39, 43, NO, NO, NO, NO], "count", "Reads of 32 bytes from L2 to memory"),
    ("TCC_EA0_RDREQ_64B", Block::TCC, [NO, NO, NO, NO, NO, 44, NO, NO, NO, NO], "count", "Reads of 64 bytes from L2 to memory"),
    ("TCC_EA0_RDREQ_128B", Block::TCC, [NO, NO, NO, NO, NO, 45, NO, NO, NO, NO], "count", "Reads of 128 bytes from L2 to memory"),
    ("TCC_BUBBLE", Block::TCC, [NO, NO, NO, NO, 56, NO, NO, NO, NO, NO], "count", "Reads of 128 bytes from L2 to memory"),
    ("TCC_EA0_WRREQ", Block::TCC, [NO, NO, NO, NO, 26, 30, NO, NO, NO, NO], "count", "Writes of 32 or 64 bytes from L2 to memory"),
    ("TCC_EA0_WRREQ_64B", Block::TCC, [NO, NO, NO, NO, 27, 31, NO, NO, NO, NO], "count", "Writes of 64 bytes from L2 to memory"),
    ("TCC_EA1_RDREQ", Block::TCC, [NO, 267, NO, NO, NO, NO, NO, NO, NO, NO], "count", "Reads of 32 or 64 bytes through L2's second port to memory"),
    ("TCC_EA1_RDREQ_32B", Block::TCC, [NO, 268, NO, NO, NO, NO, NO, NO, NO, NO], "count", "Reads of 32 bytes through L2's second port to memory"),
    ("TCC_EA1_WRREQ", Block::TCC, [NO, 256, NO, NO, NO, NO, NO, NO, NO, NO], "count", "Writes of 32 or 64 bytes through L2's second port to memory"),
    ("TCC_EA1_WRREQ_64B", Block::TCC, [NO, 257, NO, NO, NO, NO, NO, NO, NO, NO], "count", "Writes of 64 bytes through L2's second port to memory"),
    ("GL2C_HIT", Block::GL2C, [NO, NO, NO, NO, NO, NO, 42, 42, 41, 84], "count", "L2 cache hits"),
    ("GL2C_MISS", Block::GL2C, [NO, NO, NO, NO, NO, NO, 43, 43, 42, 85], "count", "L2 cache misses"),
    ("GL2C_MC_RDREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, 96, 96, NO, NO], "count", "Reads of any size from L2 to memory"),
    ("GL2C_MC_WRREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, 83, 83, NO, NO], "count", "Writes of any size from L2 to memory"),
    ("GL2C_EA_RDREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, NO, NO, 140, 117], "count", "Reads of any size from L2 to memory"),
    ("GL2C_EA_RDREQ_32B", Block::GL2C, [NO, NO, NO, NO, NO, NO, 99, 99, 146, 119], "count", "Reads of 32 bytes from L2 to memory"),
    ("GL2C_EA_RDREQ_64B", Block::GL2C, [NO, NO, NO, NO, NO, NO, 100, 100, 147, 120], "count", "Reads of 64 bytes from L2 to memory"),
    ("GL2C_EA_RDREQ_96B", Block::GL2C, [NO, NO, NO, NO, NO, NO, 101, 101, NO, NO], "count", "Reads of 96 bytes from L2 to memory"),
    ("GL2C_EA_RDREQ_128B", Block::GL2C, [NO, NO, NO, NO, NO, NO, 102, 102, 148, 121], "count", "Reads of 128 bytes from L2 to memory"),
    ("GL2C_EA_RDREQ_256B", Block::GL2C, [NO, NO, NO, NO, NO, NO, NO, NO, 149, 122], "count", "Reads of 256 bytes from L2 to memory"),
    ("GL2C_EA_WRREQ", Block::GL2C, [NO, NO, NO, NO, NO, NO, NO, NO, 108, 105], "count", "Writes of any size from L2 to memory"),
    ("GL2C_EA_WRREQ_64B", Block::GL2C, [NO, NO, NO, NO, NO, NO, 85, 85, 114, NO], "count", "Writes of 64 bytes from L2 to memory"),
];

const GFX9: &[Chip] = &[Gfx900, Gfx906, Gfx908, Gfx90a, Gfx94, Gfx95];
const GFX9_TO_12: &[Chip] = &[Gfx900, Gfx906, Gfx908, Gfx90a, Gfx94, Gfx95, Gfx10, Gfx11, Gfx12];

/// The expressions of a derived counter, each with the chips that it serves.
type Ways = &'static [(&'static [Chip], &'static str)];

#[rustfmt::skip]
const DERIVED: &[(&str, &str, &str, Ways)] = &[
    ("FETCH_SIZE", "KiB", "Data that L2 read from memory", &[
        (&[Gfx900, Gfx908, Gfx90a], "(64 * TCC_EA_RDREQ_sum - 32 * TCC_EA_RDREQ_32B_sum) / 1024"),
        (&[Gfx906], "(64 * (TCC_EA_RDREQ_sum + TCC_EA1_RDREQ_sum) - 32 * (TCC_EA_RDREQ_32B_sum + TCC_EA1_RDREQ_32B_sum)) / 1024"),
        (&[Gfx94], "(64 * TCC_EA0_RDREQ_sum - 32 * TCC_EA0_RDREQ_32B_sum + 64 * TCC_BUBBLE_sum) / 1024"),
        (&[Gfx95], "(32 * TCC_EA0_RDREQ_32B_sum + 64 * TCC_EA0_RDREQ_64B_sum + 128 * TCC_EA0_RDREQ_128B_sum) / 1024"),
        (&[Gfx10, Gfx11], "(32 * GL2C_EA_RDREQ_32B_sum + 64 * GL2C_EA_RDREQ_64B_sum + 96 * GL2C_EA_RDREQ_96B_sum + 128 * GL2C_EA_RDREQ_128B_sum) / 1024"),
        (&[Gfx12, Gfx125], "(32 * GL2C_EA_RDREQ_32B_sum + 64 * GL2C_EA_RDREQ_64B_sum + 128 * GL2C_EA_RDREQ_128B_sum + 256 * GL2C_EA_RDREQ_256B_sum) / 1024"),
    ]),
    ("WRITE_SIZE", "KiB", "Data that L2 wrote to memory", &[
        (&[Gfx900, Gfx908, Gfx90a], "32 * (TCC_EA_WRREQ_sum + TCC_EA_WRREQ_64B_sum) / 1024"),
        (&[Gfx906], "32 * (TCC_EA_WRREQ_sum + TCC_EA_WRREQ_64B_sum + TCC_EA1_WRREQ_sum + TCC_EA1_WRREQ_64B_sum) / 1024"),
        (&[Gfx94, Gfx95], "32 * (TCC_EA0_WRREQ_sum + TCC_EA0_WRREQ_64B_sum) / 1024"),
        (&[Gfx10, Gfx11], "32 * (GL2C_MC_WRREQ_sum + GL2C_EA_WRREQ_64B_sum) / 1024"),
    ]),
    ("L2CacheHit", "%", "Share of L2 accesses that hit", &[
        (GFX9, "100 * TCC_HIT_sum / (TCC_HIT_sum + TCC_MISS_sum)"),
        (&[Gfx10, Gfx11, Gfx12, Gfx125], "100 * GL2C_HIT_sum / (GL2C_HIT_sum + GL2C_MISS_sum)"),
    ]),
    ("LDSBankConflict", "%", "Share of the time lost to bank conflicts: the GPU's on gfx9, and later local memory's", &[
        (GFX9, "100 * SQ_LDS_BANK_CONFLICT_sum / (CU_NUM * reduce(GRBM_GUI_ACTIVE, max))"),
        (&[Gfx10, Gfx11, Gfx12], "100 * SQC_LDS_BANK_CONFLICT_sum / SQC_LDS_IDX_ACTIVE_sum"),
    ]),
    ("GPUBusy", "%", "Share of the time in which the GPU had work", &[
        (GFX9_TO_12, "100 * reduce(GRBM_GUI_ACTIVE, max) / reduce(GRBM_COUNT, max)"),
        (&[Gfx125], "100 * reduce(GRBM_GUI_ACTIVE, max) / reduce(GRBM_COUNT, max)"),
    ]),
    ("MemUnitBusy", "%", "Share of the GPU's busy time in which the busiest address unit worked", &[
        (GFX9_TO_12, "100 * reduce(TA_TA_BUSY, max) / reduce(GRBM_GUI_ACTIVE, max)"),
    ]),
    ("VALUBusy", "%", "Share of the GPU's busy time in which the vector ALUs worked", &[
        (GFX9, "100 * SQ_ACTIVE_INST_VALU_sum / (CU_NUM * reduce(GRBM_GUI_ACTIVE, max))"),
    ]),
    ("SALUBusy", "%", "Share of the GPU's busy time in which the scalar ALUs worked", &[
        (GFX9, "100 * SQ_INST_CYCLES_SALU_sum / (CU_NUM * reduce(GRBM_GUI_ACTIVE, max))"),
    ]),
    ("MfmaUtil", "%", "Share of the GPU's busy time in which the matrix units worked", &[
        (&[Gfx90a, Gfx94, Gfx95], "100 * SQ_VALU_MFMA_BUSY_CYCLES_sum / (SIMD_NUM * reduce(GRBM_GUI_ACTIVE, max))"),
    ]),
    ("VALUUtilization", "%", "Share of a wavefront's lanes that were active in vector instructions", &[
        (GFX9, "100 * SQ_THREAD_CYCLES_VALU_sum / (MAX_WAVE_SIZE * SQ_ACTIVE_INST_VALU_sum)"),
    ]),
    ("VALUInsts", "ratio", "Vector ALU instructions for each wavefront", &[(GFX9_TO_12, "SQ_INSTS_VALU_sum / SQ_WAVES_sum")]),
    ("SALUInsts", "ratio", "Scalar ALU instructions for each wavefront", &[(GFX9_TO_12, "SQ_INSTS_SALU_sum / SQ_WAVES_sum")]),
];

/// The built-in counters of `chip`.
pub fn counters(chip: Chip) -> Vec<Named> {
    let own = COUNTERS.iter().filter(|(_, _, events, ..)| events[chip as usize] != NO);
    let named = own.map(|&(name, block, events, unit, description)| Named {
        name: name.into(),
        unit,
        description: description.into(),
        block,
        event: events[chip as usize].into(),
    });
    named.collect()
}

/// The built-in derived counters of `chip`.
pub fn derived(chip: Chip) -> Vec<NamedExpression> {
    let derived = DERIVED.iter().filter_map(|&(name, unit, description, ways)| {
        let expression = match ways.iter().find(|(chips, _)| chips.contains(&chip)) {
            Some(&(_, expression)) => Ok(expression.into()),
            None if name == "WRITE_SIZE" => Err(Error::unavailable(
                "gfx12 writes up to 256 bytes at a time, and has no known counters for the sizes; \
                 GL2C_EA_WRREQ gives the number of writes",
            )),
            None => return None,
        };
        Some(NamedExpression { name: name.into(), unit, description: description.into(), expression })
    });
    derived.collect()
}

/// Whether an installed definition is one that AMD has since corrected. The first `FETCH_SIZE` of three chips
/// had no term for their widest reads, and on gfx12 gives 0 for a kernel that streams through memory.
pub fn is_superseded(chip: Chip, name: &str, expression: &str) -> bool {
    let widest_reads = match chip {
        Gfx94 => "TCC_BUBBLE",
        Gfx95 => "TCC_EA0_RDREQ_128B",
        Gfx12 | Gfx125 => "GL2C_EA_RDREQ_256B",
        _ => return false,
    };
    name == "FETCH_SIZE" && !expression.contains(widest_reads)
}

/// Fails on the `BANDWIDTH_EA` that ROCm 7.0 has for gfx94x and gfx950, whose reads come out negative.
pub fn check_definition(expression: &str) -> Result<()> {
    if expression.contains("(TCC_BUBBLE_sum-TCC_EA0_RDREQ_sum)") {
        return Err(Error::unavailable(
            "this ROCm's definition subtracts the reads that it should add; use dram-bandwidth",
        ));
    }
    Ok(())
}
