//! Names for what AMD's runtime can count: AMD's own, and `BLOCK[INSTANCE]:EVENT` for any other event.

use crate::backend::aqlprofile::chip::{Block, Chip};
use crate::backend::aqlprofile::named::Named;
use crate::backend::aqlprofile::names::Names;
use crate::backend::aqlprofile::selector::Selector;
use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::error::{Error, Result};

/// The counters of one chip.
pub struct Catalog {
    names: Names,
}

impl Catalog {
    /// Fails unless AMD's runtime counts on the device called `name`. With our roccounters.cpp, it does on every chip.
    pub fn of(name: &str, has_our_counters: bool) -> Result<Self> {
        match Chip::from_name(name) {
            Ok(chip) if chip.major() <= 10 || has_our_counters => Ok(Self { names: Names::of(name)? }),
            // All of gfx9 has the same block numbers, but not the same event numbers.
            Err(_) if name.starts_with("gfx9") => Ok(Self { names: Names::none(Chip::Gfx900) }),
            _ => Err(Error::unavailable(format!(
                "AMD's OpenCL runtime counts only on gfx9 and gfx10, and this is '{name}'; \
                 use `clpmu stat`, or build ROCclr with clpmu's roccounters.cpp"
            ))),
        }
    }

    pub fn chip(&self) -> Chip {
        self.names.chip
    }

    pub fn all(&self) -> Vec<Counter> {
        self.names.counters().map(|named| self.describe(named)).collect()
    }

    pub fn default_names(&self) -> Vec<String> {
        self.names.default_names()
    }

    pub fn find(&self, name: &str) -> Result<Counter> {
        self.by_name(name).map_or_else(|| self.find_id(self.parse(name)?), |named| Ok(self.describe(named)))
    }

    pub fn find_id(&self, id: CounterId) -> Result<Counter> {
        let exists = self.names.locate(id).is_ok();
        let block = self.block_name(id.block).filter(|_| exists).ok_or_else(|| {
            Error::unknown(format!("this GPU has no {id}; `clpmu list` shows the numbers of its counters"))
        })?;
        Ok(self.names.built_in.iter().find(|named| self.id_of(named) == Some(id)).map_or_else(
            || Counter {
                name: format!("{block}:{}", id.event),
                id: Some(id),
                unit: "count".to_owned(),
                description: format!("Event {} of {block}", id.event),
                scope: Scope::Device,
                rollup: Rollup::Sum,
            },
            |named| self.describe(named),
        ))
    }

    /// The block, with its instance if it has several.
    pub fn block_name(&self, flat: u64) -> Option<String> {
        let (block, instance) = self.names.chip.locate(flat)?;
        let is_single = self.names.chip.flat_blocks(block).count() == 1;
        Some(if is_single { block.name().to_owned() } else { format!("{}[{instance}]", block.name()) })
    }

    /// The driver's counters whose sum is the counter called `name`, if it can count them all.
    pub fn events(&self, name: &str) -> Result<Vec<CounterId>> {
        let unreachable = |what: String| {
            Error::unavailable(format!(
                "AMD's OpenCL runtime does not reach {what}; count it from an HSA program"
            ))
        };
        let Some(named) = self.by_name(name) else {
            let id = self.parse(name)?;
            return match self.names.chip.locate(id.block) {
                Some((block, _)) if block > Block::ATCL2 => Err(unreachable(block.name().to_owned())),
                _ => Ok(vec![id]),
            };
        };
        if !self.names.chip.opencl_reaches_all_of(named.block) {
            return Err(unreachable(format!("every instance of {}", named.block.name())));
        }
        Ok(self
            .chip()
            .flat_blocks(named.block)
            .map(|block| CounterId { block, event: named.event.into() })
            .collect())
    }

    /// The named counter that `name` selects as a whole.
    fn by_name(&self, name: &str) -> Option<&Named> {
        let (selector, named) = self.names.look_up(name).ok()?;
        named.filter(|named| selector == Selector::of(named))
    }

    /// The one instance that `name` selects.
    fn parse(&self, name: &str) -> Result<CounterId> {
        let selector @ Selector { block, instance, event, .. } = self.names.parse(name)?;
        if !selector.is_plain() {
            return Err(Error::unavailable(format!(
                "AMD's OpenCL extension gives only plain sums, and '{name}' is none; count it with `clpmu stat`"
            )));
        }
        let flat = self.names.chip.flat_blocks(block);
        let instance = instance.or((flat.clone().count() == 1).then_some(0));
        let block = instance.and_then(|instance| flat.clone().nth(instance as usize)).ok_or_else(|| {
            Error::unknown(format!(
                "AMD's runtime has no one counter for '{name}'; name an instance, as in TCC[3]:17"
            ))
        })?;
        Ok(CounterId { block, event: event.into() })
    }

    /// A sum over instances has no single block number.
    fn id_of(&self, named: &Named) -> Option<CounterId> {
        let blocks = self.chip().flat_blocks(named.block);
        (blocks.end == blocks.start + 1)
            .then_some(CounterId { block: blocks.start, event: named.event.into() })
    }

    fn describe(&self, named: &Named) -> Counter {
        Counter { id: self.id_of(named), ..self.names.describe(Selector::of(named), Some(named), 1) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_names_lead_to_each_other() {
        let catalog = Catalog::of("gfx906:xnack-", false).unwrap();
        for (block, event, name) in [(14, 4, "SQ_WAVES"), (14, 99, "SQ:99"), (44, 20, "TCC[3]:20")] {
            let id = CounterId { block, event };
            assert_eq!(catalog.find_id(id).unwrap().name, name);
            assert_eq!(catalog.events(name), Ok(vec![id]));
        }
        assert!(catalog.find("SQ:516").is_err() && catalog.find("TCC[16]:20").is_err());
    }

    #[test]
    fn part_of_a_sum_is_never_offered_as_the_whole() {
        assert_eq!(Catalog::of("gfx906", false).unwrap().events("TCC_HIT").unwrap().len(), 16);
        assert!(Catalog::of("gfx90a", false).unwrap().events("TCC_HIT").is_err());
        assert!(Catalog::of("gfx906", false).unwrap().find("SQ_WAVES_max").is_err());
        assert!(
            Catalog::of("gfx90c", false).unwrap().all().is_empty() && Catalog::of("gfx1100", false).is_err()
        );
    }
}
