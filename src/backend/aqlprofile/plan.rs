//! Which hardware events serve a set of counters.

use super::chip::{Block, Chip};
use super::power::Power;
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

/// The events of a set, and how their counts are to be judged.
pub struct Plan {
    pub chip: Chip,
    /// In the order of their registers, each with the counters that include it. Counters share an event
    /// wherever they can: one that is listed twice takes two registers.
    pub events: Vec<(Key, Vec<usize>)>,
    pub selectors: Vec<Selector>,
    /// The GPU's power level, if the counts depend on it.
    pub power: Option<&'static Power>,
}

/// The counters that need one event: as it is, and through each accumulator.
#[derive(Default)]
struct Users {
    plain: Vec<usize>,
    accumulated: BTreeMap<u32, Vec<usize>>,
}

impl Plan {
    /// The plan for `selectors`, or which block they overfill.
    pub fn new(chip: Chip, selectors: &[Selector], shape: impl Fn(Block) -> Shape) -> Result<Self, String> {
        let mut wanted: BTreeMap<Key, Users> = BTreeMap::new();
        for (counter, &Selector { block, instance, event, accumulation, .. }) in selectors.iter().enumerate()
        {
            let all = 0..shape(block).instances;
            if chip.broadcasts_selects(block) {
                // With the same events in the same registers, it does no harm that instances overwrite each other.
                all.clone().for_each(|instance| _ = wanted.entry((block, instance, event)).or_default());
            }
            for instance in instance.map_or(all, |one| one..one + 1) {
                let users = wanted.entry((block, instance, event)).or_default();
                match accumulation.and_then(|accumulation| chip.accumulator(accumulation)) {
                    Some(accumulator) => users.accumulated.entry(accumulator).or_default().push(counter),
                    None => users.plain.push(counter),
                }
            }
        }
        let clock_registers = wanted.keys().filter(|&&(block, ..)| block == CLOCK.0).count();
        if !wanted.is_empty() && clock_registers < shape(CLOCK.0).registers as usize {
            wanted.entry(CLOCK).or_default();
        }

        let mut events = Vec::new();
        for (key @ (block, instance, _), Users { plain, accumulated }) in wanted {
            events.push((key, plain));
            for (index, (accumulator, counters)) in accumulated.into_iter().enumerate() {
                // An accumulator needs its event in the register just before its own.
                events.extend((index > 0).then_some((key, Vec::new())));
                events.push(((block, instance, accumulator), counters));
            }
        }

        let mut used: BTreeMap<(Block, u32), u32> = BTreeMap::new();
        for &((block, instance, _), _) in &events {
            *used.entry((block.register_owner(), instance)).or_default() += 1;
        }
        for ((block, _), asked) in used {
            let registers = chip.usable_registers(block, shape(block).registers);
            if asked > registers {
                return Err(block.overfull(chip, registers, asked));
            }
        }
        Ok(Self { chip, events, selectors: selectors.to_vec(), power: None })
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
    use super::super::limits::Accumulation;
    use super::*;

    pub fn shape(block: Block) -> Shape {
        match block {
            Block::SQ | Block::SQCS => Shape { instances: 1, registers: 8 },
            Block::TCC => Shape { instances: 4, registers: 2 },
            Block::TA | Block::TCP | Block::TD => Shape { instances: 2, registers: 2 },
            _ => Shape { instances: 1, registers: 2 },
        }
    }

    pub fn select(block: Block, instance: Option<u32>, event: u32) -> Selector {
        Selector::new(block, instance, event.into()).unwrap()
    }

    pub fn cache(instance: Option<u32>, event: u32) -> Selector {
        select(Block::TCC, instance, event)
    }

    pub fn accumulated(event: u32, accumulation: Accumulation) -> Selector {
        Selector { accumulation: Some(accumulation), ..select(Block::SQ, None, event) }
    }

    fn refusal(chip: Chip, selectors: &[Selector]) -> Option<String> {
        Plan::new(chip, selectors, shape).err()
    }

    fn registers(chip: Chip, selectors: &[Selector], of: (Block, u32)) -> Vec<u32> {
        let events = Plan::new(chip, selectors, shape).unwrap().events;
        events
            .iter()
            .filter(|((block, instance, _), _)| (*block, *instance) == of)
            .map(|(key, _)| key.2)
            .collect()
    }

    #[test]
    fn the_limit_is_for_each_instance_and_a_shared_event_takes_one_register() {
        let shared = [cache(None, 1), cache(Some(2), 1), cache(Some(2), 5), cache(Some(3), 6)];
        assert_eq!(refusal(Chip::Gfx90a, &shared), None);
        let refusal = refusal(Chip::Gfx90a, &[cache(None, 1), cache(None, 2), cache(Some(3), 3)]);
        assert_eq!(refusal.as_deref(), Some("TCC counts 2 events at once, not 3"));
    }

    #[test]
    fn on_gfx12_the_instances_of_a_compute_units_blocks_get_the_same_events() {
        for block in [Block::TA, Block::TCP, Block::TD] {
            let two = [select(block, Some(0), 15), select(block, Some(1), 11)];
            assert_eq!([0, 1].map(|instance| registers(Chip::Gfx12, &two, (block, instance))), [[11, 15]; 2]);
            assert_eq!(registers(Chip::Gfx11, &two, (block, 0)), [15]);
            let three = [two[0], two[1], select(block, Some(1), 12)];
            assert!(
                refusal(Chip::Gfx12, &three).unwrap().contains("2 events at once over all its instances")
            );
            assert_eq!(refusal(Chip::Gfx11, &three), None);
        }
    }

    #[test]
    fn sq_and_sqcs_share_their_registers() {
        let mut selectors = Vec::from_iter((2..9).map(|event| select(Block::SQ, None, event)));
        selectors.push(select(Block::SQCS, None, 4));
        assert_eq!(refusal(Chip::Gfx90a, &selectors), None);
        selectors.push(select(Block::SQ, None, 9));
        assert_eq!(
            refusal(Chip::Gfx90a, &selectors).unwrap(),
            "SQ counts 8 events at once, not 9, SQCS's included"
        );
    }

    #[test]
    fn registers_that_aqlprofile_reports_and_cannot_serve_are_not_used() {
        let nine = Vec::from_iter((2..11).map(|event| select(Block::SQ, None, event)));
        let sixteen = |_| Shape { instances: 1, registers: 16 };
        assert!(
            Plan::new(Chip::Gfx12, &nine, sixteen).is_err()
                && Plan::new(Chip::Gfx12, &nine[1..], sixteen).is_ok()
        );
        assert!(refusal(Chip::Gfx90a, &[2, 3].map(|event| select(Block::GRBMSE, None, event))).is_some());
    }

    #[test]
    fn each_accumulator_follows_its_event() {
        let selectors = [
            accumulated(69, Accumulation::EveryCycle),
            select(Block::SQ, None, 26),
            accumulated(5, Accumulation::EveryCycle),
            accumulated(5, Accumulation::Coarse),
        ];
        assert_eq!(registers(Chip::Gfx90a, &selectors, (Block::SQ, 0)), [5, 1, 5, 185, 26, 69, 185]);
    }
}
