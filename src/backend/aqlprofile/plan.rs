//! Which hardware events serve a set of counters.

use super::chip::Block;
use super::selector::Selector;
use crate::sys::hsa::abi::Event;
use std::collections::BTreeMap;

/// GRBM_COUNT, which is never zero while the counters run.
pub const CLOCK: Key = (Block::GRBM, 0, 0);

/// A block, an instance and an event.
pub type Key = (Block, u32, u32);

pub fn key_of(event: Event) -> Key {
    (Block(event.block_name), event.block_index, event.counter_id)
}

/// How much of a block a GPU has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub instances: u32,
    /// How many events each instance counts at once.
    pub registers: u32,
}

/// Distinct events in ascending order, each with the counters that include it. An event that was listed
/// twice would take two registers and be added twice.
pub struct Plan {
    pub events: Vec<(Key, Vec<usize>)>,
    pub counters: usize,
}

impl Plan {
    /// The plan for `selectors`, or which block they overfill.
    pub fn new(selectors: &[Selector], shape: impl Fn(Block) -> Shape) -> Result<Self, String> {
        let mut events: BTreeMap<Key, Vec<usize>> = BTreeMap::new();
        for (counter, &Selector { block, instance, event }) in selectors.iter().enumerate() {
            for instance in instance.map_or(0..shape(block).instances, |one| one..one + 1) {
                events.entry((block, instance, event)).or_default().push(counter);
            }
        }
        let mut used: BTreeMap<(Block, u32), u32> = BTreeMap::new();
        events.keys().for_each(|&(block, instance, _)| *used.entry((block, instance)).or_default() += 1);
        if let Some((&(block, _), asked)) =
            used.iter().find(|&(&(block, _), &asked)| asked > shape(block).registers)
        {
            return Err(format!(
                "{} counts {} events at once, not {asked}",
                block.name(),
                shape(block).registers
            ));
        }
        if !events.is_empty()
            && used.get(&(Block::GRBM, 0)).copied().unwrap_or(0) < shape(Block::GRBM).registers
        {
            events.entry(CLOCK).or_default();
        }
        Ok(Self { events: events.into_iter().collect(), counters: selectors.len() })
    }

    /// The events, as aqlprofile takes them.
    pub fn events(&self) -> Vec<Event> {
        let event = |&((block, block_index, counter_id), _): &(Key, _)| Event {
            block_name: block.0,
            block_index,
            counter_id,
        };
        self.events.iter().map(event).collect()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn shape(block: Block) -> Shape {
        Shape { instances: if block == Block::TCC { 4 } else { 1 }, registers: 2 }
    }

    pub fn cache(instance: Option<u32>, event: u32) -> Selector {
        Selector { block: Block::TCC, instance, event }
    }

    #[test]
    fn the_limit_is_for_each_instance_and_a_shared_event_takes_one_register() {
        assert!(
            Plan::new(&[cache(None, 1), cache(Some(2), 1), cache(Some(2), 5), cache(Some(3), 6)], shape)
                .is_ok()
        );
        let refusal = Plan::new(&[cache(None, 1), cache(None, 2), cache(Some(3), 3)], shape).err();
        assert_eq!(refusal.as_deref(), Some("TCC counts 2 events at once, not 3"));
    }
}
