//! Which of the driver's counters make up a set, and what their values mean.

use crate::backend::aqlprofile::chip::{Block, Chip};
use crate::model::counter::{CounterId, Measurement, Part, Reading, Span, Value};
use crate::model::error::{Error, Result};

/// AMD's runtime never sends aqlprofile's read packet, so all its counts are 0 unless this is set to 0.
pub const READ_MODE_VARIABLE: &str = "AQLPROFILE_READ_API";

/// The driver's counters for one set.
pub struct Plan {
    chip: Chip,
    /// Block, register and event. They are distinct: the driver doubles a repeated one.
    pub events: Vec<[u64; 3]>,
    /// For each counter of the set, the events that add up to it.
    sums: Vec<Vec<usize>>,
}

impl Plan {
    /// `counters` holds the events of each counter.
    pub fn new(chip: Chip, counters: &[Vec<CounterId>]) -> Self {
        let mut plan = Self { chip, events: Vec::new(), sums: Vec::new() };
        plan.sums = counters.iter().map(|events| events.iter().map(|&id| plan.add(id)).collect()).collect();
        // The clock always advances, so it tells a true 0 from a buffer that was never written.
        let clock = CounterId { block: chip.flat_blocks(Block::GRBM).start, event: 0 };
        if plan.used(clock.block) < plan.registers(clock.block) {
            plan.add(clock);
        }
        plan
    }

    /// Whether every block has a register for each of its events.
    pub fn fits(&self) -> bool {
        self.events.iter().all(|&[block, register, _]| register < self.registers(block))
    }

    /// What one value for each event says.
    pub fn measurement(&self, values: &[u64], span: Span) -> Result<Measurement> {
        if values.iter().all(|&value| value == 0) {
            return Err(Error::lost(format!(
                "AMD's runtime gave only zeros, as it does when the GPU's counters are never read; \
                 start the program with {READ_MODE_VARIABLE}=0"
            )));
        }
        let mut measurement = Measurement::new(span, Vec::new());
        for (counter, events) in self.sums.iter().enumerate() {
            let sum = events.iter().try_fold(0u64, |sum, &index| sum.checked_add(values[index]));
            measurement.readings.push(sum.map_or_else(
                || Reading::lost(Error::lost("the sum does not fit 64 bits; measure a shorter window")),
                |sum| Reading::exact(Value::Count(sum)),
            ));
            measurement.parts.extend(events.iter().filter_map(|&index| {
                let [flat, _, counter_id] = self.events[index];
                let (block, block_index) = self.chip.locate(flat)?;
                let block_name = block.name().into();
                Some(Part {
                    counter,
                    block_name,
                    block_index,
                    counter_id,
                    sample_id: 0,
                    value: values[index],
                })
            }));
        }
        Ok(measurement)
    }

    fn add(&mut self, id: CounterId) -> usize {
        let known = self.events.iter().position(|&[block, _, event]| CounterId { block, event } == id);
        known.unwrap_or_else(|| {
            self.events.push([id.block, self.used(id.block), id.event]);
            self.events.len() - 1
        })
    }

    fn used(&self, flat: u64) -> u64 {
        let owner = |flat| self.chip.locate(flat).map(|(block, instance)| (block.register_owner(), instance));
        self.events.iter().filter(|&&[block, ..]| owner(block) == owner(flat)).count() as u64
    }

    /// The extension has no query for this.
    fn registers(&self, flat: u64) -> u64 {
        let Some((block, _)) = self.chip.locate(flat) else { return 0 };
        let registers = match block {
            Block::CPC | Block::CPF | Block::GRBM | Block::TA | Block::TD | Block::ATCL2 => 2,
            Block::SPI => 6,
            Block::SQ | Block::SQCS | Block::MCVML2 => 8,
            _ => 4,
        };
        self.chip.usable_registers(block, registers).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sq_and_sqcs_share_their_registers_and_grbmse_has_one() {
        let fits = |ids: &[(u64, u64)]| {
            let counters = Vec::from_iter(ids.iter().map(|&(block, event)| vec![CounterId { block, event }]));
            Plan::new(Chip::Gfx90a, &counters).fits()
        };
        let mut ids = Vec::from_iter((2..10).map(|event| (14, event)));
        ids.push((21, 4));
        assert!(!fits(&ids) && fits(&ids[1..]));
        assert!(!fits(&[(10, 2), (10, 3)]) && fits(&[(10, 2)]));
    }
}
