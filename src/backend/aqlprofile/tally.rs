//! Adding up a window's samples. Their order is fixed for a set, so it is worked out once.

use super::plan::{CLOCK, Key, Plan, key_of};
use super::power::{Level, Power};
use super::selector::Reduction;
use crate::model::counter::{Measurement, Part, Reading, Span, Value};
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::Sample;
use std::collections::BTreeMap;
use std::ops::Range;

/// What a count holds until the GPU writes it. Its top half is zero, since some blocks write only the other.
pub const UNWRITTEN: u64 = 0xfeed_c1a5;

/// A part without its value, and the sample that has that.
#[derive(Clone, Copy)]
struct Source {
    sample: usize,
    counter: usize,
    block_name: &'static str,
    block_index: u32,
    sample_id: u32,
    counter_id: u64,
}

/// How one counter's value comes from its samples.
struct Total {
    /// Its stretch of the sources.
    sources: Range<usize>,
    reduction: Reduction,
    /// The value of a register that has stopped counting.
    ceiling: Option<u64>,
}

/// The samples of one event so far. They come in runs with rising ids: a run for each time that the plan
/// lists the event, and all those again for each die.
#[derive(Default)]
struct Runs {
    /// The event's places in the plan.
    places: Vec<usize>,
    finished: usize,
    last_id: Option<u32>,
}

impl Runs {
    /// The place in the plan and the die of the event's next sample.
    fn next(&mut self, sample_id: u32) -> (usize, u32) {
        self.finished += usize::from(self.last_id.replace(sample_id).is_some_and(|last| sample_id <= last));
        (self.places[self.finished % self.places.len()], (self.finished / self.places.len()) as u32)
    }
}

/// Which samples belong to which counter.
pub struct Tally {
    samples: usize,
    sources: Vec<Source>,
    counters: Vec<Total>,
    clock: Vec<usize>,
    power: Option<&'static Power>,
}

impl Tally {
    /// Matches `samples` to `plan` by their events.
    pub fn new(plan: &Plan, samples: &[Sample]) -> Result<Self> {
        let mut runs: BTreeMap<Key, Runs> = BTreeMap::new();
        for (place, &(key, _)) in plan.events.iter().enumerate() {
            runs.entry(key).or_default().places.push(place);
        }
        let (mut sources, mut clock) = (Vec::new(), Vec::new());
        let mut seen = vec![false; plan.events.len()];
        for (sample, &Sample { sample_id, pmc_data }) in samples.iter().enumerate() {
            let key @ (block, block_index, event) = key_of(pmc_data.event);
            let Some((place, die)) = runs.get_mut(&key).map(|runs| runs.next(sample_id)) else { continue };
            seen[place] = true;
            clock.extend((key == CLOCK).then_some(sample));
            let (block_name, counter_id) = (block.name(), event.into());
            let source =
                |&counter| Source { sample, counter, block_name, block_index, sample_id, counter_id };
            let wants_die =
                |counter: &&usize| plan.selectors[**counter].die.is_none_or(|wanted| wanted == die);
            sources.extend(plan.events[place].1.iter().filter(wants_die).map(source));
        }
        if let Some(((block, ..), _)) = seen.iter().position(|&seen| !seen).map(|at| &plan.events[at]) {
            return Err(Error::unavailable(format!(
                "aqlprofile gives no samples for {} on this GPU; leave that block out",
                block.name()
            )));
        }
        sources.sort_by_key(|source| source.counter);
        let start = |counter| sources.partition_point(|source| source.counter < counter);
        let counters = Vec::from_iter(plan.selectors.iter().enumerate().map(|(counter, selector)| Total {
            sources: start(counter)..start(counter + 1),
            reduction: selector.reduction,
            ceiling: plan.chip.ceiling(selector.block),
        }));
        if counters.iter().any(|total| total.sources.is_empty()) {
            return Err(Error::unavailable("aqlprofile gives no samples for that die; use a lower one"));
        }
        Ok(Self { samples: samples.len(), sources, counters, clock, power: plan.power })
    }

    /// The measurement whose samples had these `values`.
    pub fn measure(&self, values: &[u64], span: Span) -> Result<Measurement> {
        if values.len() != self.samples {
            return Err(Error::lost("aqlprofile changed its number of samples; please report it"));
        }
        let doubt_of_zeros = match self.power.map(|power| power.check_since(span.start_ns)).transpose()? {
            Some(Level::Unknown(reason)) => Some(reason),
            _ => None,
        };
        if !self.clock.is_empty() && self.clock.iter().all(|&sample| values[sample] == 0) {
            return Err(Error::lost(
                "the GPU's counters did not run; stop other profilers, and on gfx11 or later write \
                 profile_standard to /sys/class/drm/card*/device/power_dpm_force_performance_level",
            ));
        }
        let part = |&Source { sample, counter, block_name, block_index, sample_id, counter_id }| Part {
            counter,
            block_name: block_name.into(),
            block_index,
            counter_id,
            sample_id,
            value: values[sample],
        };
        let parts: Vec<Part> = self.sources.iter().map(part).collect();
        let reading = |total: &Total| match (total.of(&parts[total.sources.clone()]), &doubt_of_zeros) {
            (Ok(0), Some(reason)) => Reading::lost(reason.clone()),
            (Ok(count), _) => Reading::exact(Value::Count(count)),
            (Err(reason), _) => Reading::lost(reason),
        };
        let readings = self.counters.iter().map(reading).collect();
        Ok(Measurement { parts, ..Measurement::new(span, readings) })
    }
}

impl Total {
    fn of(&self, parts: &[Part]) -> Result<u64> {
        let mut values = parts.iter().map(|part| part.value);
        if let Some(bad) = values.clone().find(|&value| value == UNWRITTEN || Some(value) == self.ceiling) {
            return Err(if bad == UNWRITTEN { unwritten() } else { saturated() });
        }
        let total = match self.reduction {
            Reduction::Sum => values.try_fold(0, u64::checked_add),
            Reduction::Max => values.max(),
            Reduction::Min => values.min(),
        };
        total.ok_or_else(unwritten)
    }
}

#[cold]
fn unwritten() -> Error {
    Error::lost("the GPU never wrote this count; submit every packet of the window, in order and unchanged")
}

#[cold]
fn saturated() -> Error {
    Error::lost("the count filled its 32-bit register; measure a shorter kernel")
}

#[cfg(test)]
mod tests {
    use super::super::chip::{Block, Chip};
    use super::super::limits::Accumulation;
    use super::super::plan::tests::{accumulated, cache, select, shape};
    use super::super::selector::Selector;
    use super::*;
    use crate::sys::hsa::abi::Count;
    use proptest::prelude::*;

    /// The counts of `selectors` on two dies with two copies each, from each sample's die, register and copy.
    fn counts(chip: Chip, selectors: &[Selector], value: fn([u64; 3]) -> u64) -> Vec<Option<u64>> {
        let plan = Plan::new(chip, selectors, shape).unwrap();
        let (mut samples, mut values) = (Vec::new(), Vec::new());
        for (die, sample_ids) in [(0, [0, 1]), (1, [0, 1])] {
            for (register, event) in (0..).zip(plan.events()) {
                samples.extend(
                    sample_ids.map(|sample_id| Sample { sample_id, pmc_data: Count { event, result: 0 } }),
                );
                values.extend(sample_ids.map(|copy| value([die, register, copy.into()])));
            }
        }
        let readings =
            Tally::new(&plan, &samples).unwrap().measure(&values, Span::between(0, 0)).unwrap().readings;
        readings.iter().map(|reading| reading.value().ok().map(|value| value.as_f64() as u64)).collect()
    }

    #[test]
    fn a_counter_can_be_the_largest_or_smallest_copy_or_one_die() {
        let waves = select(Block::SQ, None, 4);
        let selectors = [
            waves,
            Selector { reduction: Reduction::Max, ..waves },
            Selector { reduction: Reduction::Min, ..waves },
            Selector { die: Some(1), ..waves },
        ];
        let counts = counts(Chip::Gfx94, &selectors, |[die, _, copy]| 1 + 10 * die + copy);
        assert_eq!(counts, [26, 12, 1, 23].map(Some));
    }

    #[test]
    fn two_accumulators_with_one_event_number_are_told_apart() {
        // The registers hold the clock, event 5, its accumulator, event 69 and its accumulator.
        let selectors = [69, 5].map(|event| accumulated(event, Accumulation::EveryCycle));
        assert_eq!(
            counts(Chip::Gfx94, &selectors, |[_, register, _]| 1 << register),
            [4 << 4, 4 << 2].map(Some)
        );
    }

    #[test]
    fn a_full_32_bit_register_is_no_count() {
        let selectors = [select(Block::SQ, None, 24), select(Block::GRBM, None, 2)];
        let value = |[die, _, copy]: [u64; 3]| if die + copy == 2 { u32::MAX.into() } else { 0 };
        assert_eq!(counts(Chip::Gfx11, &selectors, value), [None, Some(u32::MAX.into())]);
        assert_eq!(counts(Chip::Gfx90a, &selectors, value), [Some(u32::MAX.into()); 2]);
    }

    proptest! {
        #[test]
        fn totals_do_not_depend_on_the_order_of_samples(
            order in Just(Vec::from_iter(0..15usize)).prop_shuffle(), unwritten in 0..30usize,
        ) {
            // The clock, then four instances, on each of three dies.
            let plan = Plan::new(Chip::Gfx94, &[cache(None, 1), cache(Some(2), 1)], shape).unwrap();
            let events = plan.events();
            let sample = |index: &usize| Sample { sample_id: 0, pmc_data: Count { event: events[index % 5], result: 0 } };
            let tally = Tally::new(&plan, &Vec::from_iter(order.iter().map(sample))).unwrap();
            let values = Vec::from_iter(order.iter().map(|&index| if index == unwritten { UNWRITTEN } else { 1 << 33 }));
            let readings = tally.measure(&values, Span::between(0, 0)).unwrap().readings;
            let spoilt = (unwritten < 15).then_some(unwritten % 5);
            prop_assert_eq!(readings[0].value().ok(), matches!(spoilt, None | Some(0)).then_some(Value::Count(12 << 33)));
            prop_assert_eq!(readings[1].value().ok(), (spoilt != Some(3)).then_some(Value::Count(3 << 33)));
        }
    }
}
