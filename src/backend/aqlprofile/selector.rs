//! What a counter measures: an event of a block, on some of its copies, and how their values are joined.

use super::chip::{Block, Chip};
use super::limits::Accumulation;
use super::named::Named;
use super::topology::Copies;
use crate::model::error::{Error, Result};

/// How the values of a block's copies become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Max,
    Min,
}

/// The endings that a name can have, in this order.
pub const ACCUMULATIONS: [(&str, Accumulation); 2] =
    [("_ACCUM", Accumulation::EveryCycle), ("_ACCUM_LOW", Accumulation::Coarse)];
pub const REDUCTIONS: [(&str, Reduction); 3] =
    [("_sum", Reduction::Sum), ("_max", Reduction::Max), ("_min", Reduction::Min)];

/// An event of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    pub block: Block,
    /// One instance, or all.
    pub instance: Option<u32>,
    pub event: u32,
    /// One die, or all.
    pub die: Option<u32>,
    /// Whether the event is a level that is added up over time.
    pub accumulation: Option<Accumulation>,
    pub reduction: Reduction,
}

impl Selector {
    /// aqlprofile cuts an event to the width of its register's field, and would count another in silence.
    pub fn new(block: Block, instance: Option<u32>, event: u64) -> Result<Self> {
        let bits = match block {
            Block::GRBM | Block::GRBMSE => 6,
            Block::TA | Block::TD | Block::ATC | Block::ATCL2 | Block::MCVML2 | Block::GCEA | Block::RPB => 8,
            Block::SDMA | Block::UMC | Block::MMEA => 8,
            Block::SQ | Block::SQCS | Block::GCR => 9,
            _ => 10,
        };
        if event >> bits != 0 {
            return Err(Error::unknown(format!(
                "{} has no event {event}; use one below {}",
                block.name(),
                1 << bits
            )));
        }
        Ok(Self { instance, ..Self::sum(block, event as u32) })
    }

    /// The sum of `named` over all copies.
    pub fn of(named: &Named) -> Self {
        Self::sum(named.block, named.event)
    }

    fn sum(block: Block, event: u32) -> Self {
        Self { block, instance: None, event, die: None, accumulation: None, reduction: Reduction::Sum }
    }

    /// Whether a block, an instance and an event say all that there is to it.
    pub fn is_plain(self) -> bool {
        Self { instance: None, ..self } == Self::sum(self.block, self.event)
    }

    /// Fails if no GPU of `chip` could give its true value.
    pub fn check(self, chip: Chip) -> Result<()> {
        let block = self.block.name();
        match self.accumulation {
            Some(_) if self.block != Block::SQ => {
                return Err(Error::unavailable(format!(
                    "only SQ's events can be accumulated, and not {block}'s"
                )));
            }
            Some(accumulation) if chip.accumulator(accumulation).is_none() => {
                return Err(Error::unavailable("events can be accumulated only from gfx908 to gfx11"));
            }
            _ => {}
        }
        let has_every_copy = matches!(chip.copies(self.block), Copies::PerDie(_) | Copies::PerEngine);
        if self.reduction == Reduction::Min && !has_every_copy {
            return Err(Error::unavailable(format!(
                "aqlprofile also reads copies of {block} that a GPU may lack, so the minimum would be a false 0; \
                 use the maximum or the sum"
            )));
        }
        Ok(())
    }

    /// Its name, given that its event is called `stem`.
    pub fn spelled(self, stem: &str) -> String {
        let accumulation = ACCUMULATIONS.iter().find(|(_, known)| Some(*known) == self.accumulation);
        let reduction = REDUCTIONS[1..].iter().find(|(_, known)| *known == self.reduction);
        let (accumulation, reduction) = (accumulation.map_or("", |it| it.0), reduction.map_or("", |it| it.0));
        format!("{stem}{accumulation}{reduction}{}{}", self.instance_text(), self.die_text())
    }

    /// Its name if its event has none.
    pub fn spelled_by_number(self) -> String {
        format!("{}{}:{}{}", self.block.name(), self.instance_text(), self.event, self.die_text())
    }

    fn instance_text(self) -> String {
        self.instance.map(|instance| format!("[{instance}]")).unwrap_or_default()
    }

    fn die_text(self) -> String {
        self.die.map(|die| format!("@{die}")).unwrap_or_default()
    }
}

/// A decimal number, or a hexadecimal one after `0x`.
pub fn number(text: &str) -> Option<u64> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()
}
