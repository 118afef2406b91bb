//! AMD's chips, their counter blocks, and the flat block numbers of AMD's OpenCL extension.

use crate::model::error::{Error, Result};
use crate::model::names;
use std::ops::Range;

/// A kind of counter block, by aqlprofile's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Block(pub u32);

macro_rules! blocks {
    ($($name:ident = $id:literal),* $(,)?) => {
        #[allow(missing_docs)]
        impl Block {
            $(pub const $name: Self = Self($id);)*

            /// Every block with its name, in the order of their numbers.
            pub const ALL: &[(Self, &str)] = &[$((Self::$name, stringify!($name))),*];
        }
    };
}

blocks! {
    CPC = 0, CPF = 1, GDS = 2, GRBM = 3, GRBMSE = 4, SPI = 5, SQ = 6, SQCS = 7, SRBM = 8, SX = 9, TA = 10,
    TCA = 11, TCC = 12, TCP = 13, TD = 14, MCARB = 15, MCHUB = 16, MCMCBVM = 17, MCSEQ = 18, MCVML2 = 19,
    MCXBAR = 20, ATC = 21, ATCL2 = 22, GCEA = 23, RPB = 24, SDMA = 25, GL1A = 26, GL1C = 27, GL2A = 28,
    GL2C = 29, GCR = 30, GUS = 31, UMC = 32, MMEA = 33,
}

impl Block {
    /// The block called `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known)| names::same(known, name)).map(|&(block, _)| block)
    }

    /// What AMD calls it.
    pub fn name(self) -> &'static str {
        Self::ALL.get(self.0 as usize).map_or("unknown", |&(_, name)| name)
    }
}

/// Chips that share their event numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Chip {
    Gfx900,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx94,
    Gfx95,
    Gfx10,
    Gfx11,
    Gfx12,
    Gfx125,
}

#[rustfmt::skip]
const GFX9: &[(Block, Range<u64>)] = &[
    (Block::CPF, 4..5), (Block::GRBM, 9..10), (Block::GRBMSE, 10..11), (Block::SPI, 13..14),
    (Block::SQ, 14..15), (Block::SQCS, 21..22), (Block::SX, 22..23), (Block::TA, 23..39),
    (Block::TCA, 39..41), (Block::TCC, 41..57), (Block::TD, 57..73), (Block::TCP, 73..89),
    (Block::GDS, 89..90), (Block::CPC, 94..95), (Block::ATC, 95..96), (Block::ATCL2, 96..97),
    (Block::MCVML2, 97..98), (Block::GCEA, 98..114), (Block::RPB, 114..115),
];

#[rustfmt::skip]
const GFX10: &[(Block, Range<u64>)] = &[
    (Block::CPF, 4..5), (Block::GRBM, 9..10), (Block::GRBMSE, 10..11), (Block::SPI, 14..15),
    (Block::SQ, 15..16), (Block::SQCS, 22..23), (Block::SX, 23..24), (Block::TA, 24..40),
    (Block::TD, 40..56), (Block::TCP, 56..72), (Block::GDS, 72..73), (Block::CPC, 74..75),
    (Block::ATC, 75..76), (Block::ATCL2, 76..77), (Block::MCVML2, 77..78), (Block::GCEA, 78..94),
    (Block::RPB, 94..95), (Block::GL1A, 98..99), (Block::GL1C, 99..100), (Block::GL2A, 104..108),
    (Block::GL2C, 108..132), (Block::GUS, 135..136), (Block::GCR, 136..137),
];

impl Chip {
    /// The chip of an agent or device called `name`, such as `gfx90a` or `gfx90a:sramecc+:xnack-`.
    pub fn from_name(name: &str) -> Result<Self> {
        #[rustfmt::skip]
        const PREFIXES: &[(&str, Chip)] = &[
            ("gfx900", Chip::Gfx900), ("gfx902", Chip::Gfx900), ("gfx906", Chip::Gfx906),
            ("gfx908", Chip::Gfx908), ("gfx90a", Chip::Gfx90a), ("gfx94", Chip::Gfx94), ("gfx95", Chip::Gfx95),
            ("gfx10", Chip::Gfx10), ("gfx11", Chip::Gfx11), ("gfx125", Chip::Gfx125), ("gfx12", Chip::Gfx12),
        ];
        let folded = name.trim().to_ascii_lowercase();
        PREFIXES.iter().find(|(prefix, _)| folded.starts_with(prefix)).map(|&(_, chip)| chip).ok_or_else(
            || {
                Error::unavailable(format!(
                    "aqlprofile has no counters for '{name}'; use a gfx900, 902, 906, 908, 90a, 94x, 95x, \
                 gfx10, gfx11 or gfx12 GPU"
                ))
            },
        )
    }

    /// The instruction set's major version.
    pub fn major(self) -> u32 {
        match self {
            Self::Gfx10 => 10,
            Self::Gfx11 => 11,
            Self::Gfx12 | Self::Gfx125 => 12,
            _ => 9,
        }
    }

    /// The flat numbers of `block`, one for each instance from 0. A chip can have more instances.
    pub fn flat_blocks(self, block: Block) -> Range<u64> {
        self.numbering().iter().find(|(known, _)| *known == block).map_or(0..0, |(_, range)| range.clone())
    }

    /// The block and instance that a flat number stands for.
    pub fn locate(self, flat: u64) -> Option<(Block, u32)> {
        let (block, range) = self.numbering().iter().find(|(_, range)| range.contains(&flat))?;
        Some((*block, (flat - range.start) as u32))
    }

    /// Whether AMD's own OpenCL runtime reaches every instance of `block` through its flat numbers. If
    /// not, their sum is only part of the count.
    pub fn opencl_reaches_all_of(self, block: Block) -> bool {
        // These chips have 32 L2 channels, and there are numbers for 16.
        let wider = block == Block::TCC && matches!(self, Self::Gfx908 | Self::Gfx90a);
        block <= Block::ATCL2 && !wider && !self.flat_blocks(block).is_empty()
    }

    fn numbering(self) -> &'static [(Block, Range<u64>)] {
        if self.major() == 9 { GFX9 } else { GFX10 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flat_number_holds_block_and_instance() {
        assert_eq!(Chip::Gfx90a.locate(14), Some((Block::SQ, 0)));
        assert_eq!(Chip::Gfx10.locate(14), Some((Block::SPI, 0)));
        assert_eq!(Chip::Gfx900.locate(56), Some((Block::TCC, 15)));
        assert_eq!(Chip::Gfx900.locate(0), None);
        for table in [GFX9, GFX10] {
            assert!(table.windows(2).all(|pair| pair[0].1.end <= pair[1].1.start));
        }
        assert!(Block::ALL.iter().enumerate().all(|(index, (block, _))| block.0 as usize == index));
    }

    #[test]
    fn chips_are_known_by_their_prefix() {
        assert_eq!(Chip::from_name("gfx90a:sramecc+:xnack-"), Ok(Chip::Gfx90a));
        assert_eq!(Chip::from_name("gfx1100"), Ok(Chip::Gfx11));
        assert!(Chip::from_name("gfx803").is_err() && Chip::from_name("gfx90c").is_err());
    }
}
