//! What a counter's name selects: `TCC_HIT`, one instance as `TCC_HIT[3]`, or any event as `TCC[3]:17`.

use super::chip::{Block, Chip};
use super::named::{self, Named};
use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::error::{Error, Result};
use crate::model::names;

/// An event of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Selector {
    pub block: Block,
    /// One instance, or the sum of all.
    pub instance: Option<u32>,
    pub event: u32,
}

/// The names of one chip.
pub struct Names {
    pub chip: Chip,
    pub named: Vec<Named>,
}

impl Names {
    pub fn of(chip: Chip) -> Self {
        Self { chip, named: named::for_chip(chip) }
    }

    /// What `name` selects.
    pub fn parse(&self, name: &str) -> Result<Selector> {
        let unknown = || names::unknown_counter(name, self.named.iter().map(|named| named.name));
        let (stem, event) =
            name.trim().split_once(':').map_or((name.trim(), None), |(stem, event)| (stem, Some(event)));
        let (stem, instance) = match stem.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((stem, instance)) => {
                (stem, Some(number(instance).and_then(|n| n.try_into().ok()).ok_or_else(unknown)?))
            }
            None => (stem, None),
        };
        if let Some(event) = event {
            let &(block, _) =
                Block::ALL.iter().find(|(_, known)| names::same(known, stem)).ok_or_else(unknown)?;
            return select(block, instance, number(event).ok_or_else(unknown)?);
        }
        // AMD's own tools add this ending for the sum over instances.
        let folded = names::fold(stem);
        let stem = folded.strip_suffix("-sum").filter(|_| instance.is_none()).unwrap_or(&folded);
        let named = self.named.iter().find(|named| names::same(named.name, stem)).ok_or_else(unknown)?;
        Ok(Selector { block: named.block, instance, event: named.event })
    }

    /// What AMD's flat numbers select.
    pub fn locate(&self, id: CounterId) -> Result<Selector> {
        let (block, instance) = self.chip.locate(id.block).ok_or_else(|| {
            Error::unknown(format!(
                "this GPU has no counters in block {}; `clpmu list` shows its blocks",
                id.block
            ))
        })?;
        select(block, Some(instance), id.event)
    }

    /// The counter, under its one proper name, given that its block has this many `instances`.
    pub fn counter(&self, selector: Selector, instances: u32) -> Counter {
        let Selector { block, event, .. } = selector;
        let instance = selector.instance.filter(|&instance| instance > 0 || instances > 1);
        let index = instance.map(|instance| format!("[{instance}]")).unwrap_or_default();
        let named = self.named.iter().find(|named| (named.block, named.event) == (block, event));
        // Numbers say one instance, so the sum of several has none.
        let only = instance.or((instances <= 1).then_some(0));
        let flat = only.and_then(|instance| self.chip.flat_blocks(block).nth(instance as usize));
        Counter {
            name: named.map_or_else(
                || format!("{}{index}:{event}", block.name()),
                |named| format!("{}{index}", named.name),
            ),
            id: flat.map(|block| CounterId { block, event: event.into() }),
            unit: named.map_or("count", |named| named.unit).to_owned(),
            description: named.map_or_else(
                || format!("Event {event} of {}", block.name()),
                |named| named.description.to_owned(),
            ),
            scope: Scope::Device,
            rollup: Rollup::Sum,
        }
    }
}

fn number(text: &str) -> Option<u64> {
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()
}

/// aqlprofile cuts an event to the width of its register's field, and would count another in silence.
fn select(block: Block, instance: Option<u32>, event: u64) -> Result<Selector> {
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
    Ok(Selector { block, instance, event: event as u32 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn every_spelling_has_one_proper_name() {
        let names = Names::of(Chip::Gfx90a);
        let proper = |name, instances| names.counter(names.parse(name).unwrap(), instances).name;
        assert_eq!(proper("sq[0]:0x4", 1), "SQ_WAVES");
        assert_eq!(proper("tcc_hit_sum", 32), "TCC_HIT");
        assert_eq!(proper("TCC[0]:17", 32), "TCC_HIT[0]");
        assert_eq!(proper("TCC[3]:1", 32), "TCC[3]:1");
        assert!(names.parse("SQ:516").unwrap_err().message().contains("below 512"));
        assert!(names.parse("SQ_WAVS").unwrap_err().message().contains("did you mean SQ_WAVES"));
    }

    proptest! {
        #[test]
        fn a_counters_name_and_numbers_lead_back_to_it(block in 0..140u64, event in 0..1100u64, newer: bool) {
            let names = Names::of(if newer { Chip::Gfx10 } else { Chip::Gfx90a });
            if let Ok(selector) = names.locate(CounterId { block, event }) {
                let counter = names.counter(selector, 32);
                prop_assert_eq!(counter.id, Some(CounterId { block, event }));
                prop_assert_eq!(names.parse(&counter.name), Ok(selector));
            }
        }
    }
}
