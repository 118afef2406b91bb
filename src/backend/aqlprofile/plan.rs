//! Which hardware events serve a set of counters, and adding up what they counted.

use super::chip::Block;
use super::selector::Selector;
use crate::counter::{Part, Reading, Value};
use crate::error::Error;
use crate::sys::hsa::abi::{Event, Sample};
use std::collections::BTreeMap;

/// What a count holds until the GPU writes it. Its top half is zero, since some blocks write only the other.
pub const UNWRITTEN: u64 = 0xfeed_c1a5;

/// GRBM_COUNT, which is never zero while the counters run.
const CLOCK: Key = (Block::GRBM, 0, 0);

/// No event at all.
const NOWHERE: Key = (Block(u32::MAX), 0, 0);

/// A block, an instance and an event.
type Key = (Block, u32, u32);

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
    events: Vec<(Key, Vec<usize>)>,
    counters: usize,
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

    /// An empty tally, with room for `parts`.
    pub fn tally(&self, parts: usize) -> Tally<'_> {
        let sums = vec![Sum::default(); self.events.len() + 1];
        Tally {
            plan: self,
            sums,
            parts: Vec::with_capacity(parts),
            current: self.run(NOWHERE, self.events.len()),
        }
    }

    fn run(&self, key: Key, at: usize) -> Run<'_> {
        Run { key, at, block_name: key.0.name(), counters: self.events.get(at).map_or(&[], |event| &event.1) }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    total: u64,
    seen: bool,
    spoilt: bool,
}

/// An event, looked up once for all its samples in a row.
struct Run<'a> {
    key: Key,
    at: usize,
    block_name: &'static str,
    counters: &'a [usize],
}

/// One window's samples. They are matched by event, never by sample id, which starts again on each die.
pub struct Tally<'a> {
    plan: &'a Plan,
    /// One for each event, and a last one for events that were not asked for.
    sums: Vec<Sum>,
    parts: Vec<Part>,
    current: Run<'a>,
}

impl Tally<'_> {
    #[inline]
    pub fn add(&mut self, sample: &Sample) {
        let (event, value, sample_id) = (sample.pmc_data.event, sample.pmc_data.result, sample.sample_id);
        let key = (Block(event.block_name), event.block_index, event.counter_id);
        if key != self.current.key {
            self.seek(key);
        }
        let Run { at, block_name, counters, .. } = self.current;
        let sum = &mut self.sums[at];
        let (total, overflowed) = sum.total.overflowing_add(value);
        (sum.total, sum.seen) = (total, true);
        if overflowed || value == UNWRITTEN {
            sum.spoilt = true;
        }
        self.parts.extend(counters.iter().map(|&counter| Part {
            counter,
            block_name: block_name.into(),
            block_index: key.1,
            counter_id: key.2.into(),
            sample_id,
            value,
        }));
    }

    /// Events nearly always come in the order in which they were given.
    #[inline(never)]
    fn seek(&mut self, key: Key) {
        let (events, next) = (&self.plan.events, self.current.at + 1);
        let at = match events.get(next) {
            Some(event) if event.0 == key => next,
            _ => events.binary_search_by_key(&key, |event| event.0).unwrap_or(events.len()),
        };
        self.current = self.plan.run(key, at);
    }

    /// Each counter's reading, and what they are sums of.
    pub fn finish(self) -> (Vec<Reading>, Vec<Part>) {
        let mut totals = vec![Some(0u64); self.plan.counters];
        let mut stood_still = false;
        for ((key, counters), sum) in self.plan.events.iter().zip(&self.sums) {
            let total = (sum.seen && !sum.spoilt).then_some(sum.total);
            stood_still |= *key == CLOCK && total == Some(0);
            for &counter in counters {
                totals[counter] =
                    totals[counter].zip(total).and_then(|(before, more)| before.checked_add(more));
            }
        }
        let reading = |total| match total {
            _ if stood_still => Reading::lost(Error::lost(
                "the GPU's counters did not run; stop other profilers, and on gfx11 or later write profile_standard \
                 to /sys/class/drm/card*/device/power_dpm_force_performance_level",
            )),
            Some(total) => Reading::exact(Value::Count(total)),
            None => Reading::lost(Error::lost(
                "the GPU never wrote this count; submit every packet of the window, in order and unchanged",
            )),
        };
        (totals.into_iter().map(reading).collect(), self.parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::hsa::abi::Count;
    use proptest::prelude::*;

    fn shape(block: Block) -> Shape {
        Shape { instances: if block == Block::TCC { 4 } else { 1 }, registers: 2 }
    }

    fn cache(instance: Option<u32>, event: u32) -> Selector {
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

    proptest! {
        #[test]
        fn totals_do_not_depend_on_the_order_of_samples(
            order in Just(Vec::from_iter(0..15usize)).prop_shuffle(), unwritten in 0..30usize,
        ) {
            let plan = Plan::new(&[cache(None, 1), cache(Some(2), 1)], shape).unwrap();
            let (events, mut tally) = (plan.events(), plan.tally(0));
            for index in order {
                let result = if index == unwritten { UNWRITTEN } else { 1 << 33 };
                tally.add(&Sample { sample_id: 0, pmc_data: Count { event: events[index % 5], result } });
            }
            let values: Vec<_> = tally.finish().0.iter().map(|reading| reading.value().ok()).collect();
            let spoilt = (unwritten < 15).then_some(unwritten % 5);
            prop_assert_eq!(values[0], matches!(spoilt, None | Some(0)).then_some(Value::Count(12 << 33)));
            prop_assert_eq!(values[1], (spoilt != Some(3)).then_some(Value::Count(3 << 33)));
        }
    }
}
