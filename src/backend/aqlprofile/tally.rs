//! Adding up a window's samples. Their order is fixed for a set, so it is worked out once.

use super::plan::{CLOCK, Plan, key_of};
use crate::model::counter::{Measurement, Part, Reading, Span, Value};
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::Sample;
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

/// Which samples belong to which counter.
pub struct Tally {
    samples: usize,
    sources: Vec<Source>,
    /// Each counter's stretch of `sources`.
    counters: Vec<Range<usize>>,
    clock: Vec<usize>,
}

impl Tally {
    /// Matches `samples` to `plan` by their events, never by their ids, which start again on each die.
    pub fn new(plan: &Plan, samples: &[Sample]) -> Result<Self> {
        let (mut sources, mut clock) = (Vec::new(), Vec::new());
        let mut seen = vec![false; plan.events.len()];
        for (sample, &Sample { sample_id, pmc_data }) in samples.iter().enumerate() {
            let key @ (block, block_index, event) = key_of(pmc_data.event);
            let Ok(at) = plan.events.binary_search_by_key(&key, |event| event.0) else { continue };
            seen[at] = true;
            clock.extend((key == CLOCK).then_some(sample));
            let (block_name, counter_id) = (block.name(), event.into());
            let source =
                |&counter| Source { sample, counter, block_name, block_index, sample_id, counter_id };
            sources.extend(plan.events[at].1.iter().map(source));
        }
        if let Some(((block, ..), _)) = seen.iter().position(|&seen| !seen).map(|at| &plan.events[at]) {
            return Err(Error::unavailable(format!(
                "aqlprofile gives no samples for {} on this GPU; leave that block out",
                block.name()
            )));
        }
        sources.sort_by_key(|source| source.counter);
        let start = |counter| sources.partition_point(|source| source.counter < counter);
        let counters = (0..plan.counters).map(|counter| start(counter)..start(counter + 1)).collect();
        Ok(Self { samples: samples.len(), sources, counters, clock })
    }

    /// The measurement whose samples had these `values`.
    pub fn measure(&self, values: &[u64], span: Span) -> Result<Measurement> {
        if values.len() != self.samples {
            return Err(Error::lost("aqlprofile changed its number of samples; please report it"));
        }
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
        let add = |total: u64, part: &Part| total.checked_add(part.value).filter(|_| part.value != UNWRITTEN);
        let reading = |own: &Range<usize>| match parts[own.clone()].iter().try_fold(0, add) {
            Some(total) => Reading::exact(Value::Count(total)),
            None => unwritten(),
        };
        let readings = self.counters.iter().map(reading).collect();
        Ok(Measurement { parts, ..Measurement::new(span, readings) })
    }
}

#[cold]
fn unwritten() -> Reading {
    Reading::lost(Error::lost(
        "the GPU never wrote this count; submit every packet of the window, in order and unchanged",
    ))
}

#[cfg(test)]
mod tests {
    use super::super::plan::tests::{cache, shape};
    use super::*;
    use crate::sys::hsa::abi::Count;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn totals_do_not_depend_on_the_order_of_samples(
            order in Just(Vec::from_iter(0..15usize)).prop_shuffle(), unwritten in 0..30usize,
        ) {
            // The clock, then four instances, on each of three dies.
            let plan = Plan::new(&[cache(None, 1), cache(Some(2), 1)], shape).unwrap();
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
