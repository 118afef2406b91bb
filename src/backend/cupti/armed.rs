//! Taking a GPU's sampler for a plan, and choosing its interval.

use super::plan::Plan;
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Image, Names, Sampler, Trigger};
use crate::sys::process;
use std::sync::Arc;

const INTERVAL_VARIABLE: &str = "CLPMU_SAMPLE_INTERVAL_US";
/// The shortest interval whose samples one thread decodes with room to spare.
pub const USUAL_INTERVAL_NS: u64 = 64_000;
/// Decoding time goes with the size of a sample. This many bytes fit the usual interval.
const USUAL_SAMPLE_BYTES: u64 = 32_000;
const HARDWARE_BUFFER_BYTES: usize = 64 << 20;
/// The size of each of the two images. A decode drops whatever its image cannot hold, so this sets how
/// long a stall can be: about 160 ms.
const IMAGE_BYTES: usize = 80 << 20;

/// The interval that the environment asks for.
pub fn requested_interval_ns() -> Result<Option<u64>> {
    let text = process::setting(INTERVAL_VARIABLE).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" => Ok(None),
        text => text
            .parse()
            .ok()
            .filter(|us| (1..=100_000).contains(us))
            .map(|us: u64| Some(us * 1000))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{INTERVAL_VARIABLE}={text} is no interval; give microseconds from 1 to 100000"
                ))
            }),
    }
}

/// A sampler that has been set up for a plan.
pub struct Armed {
    pub plan: Arc<Plan>,
    pub interval_ns: u64,
    pub trigger: Trigger,
    pub sampler: Sampler,
    names: Names,
    capacity: u32,
}

impl Armed {
    /// Whether the sampler can be had at all.
    pub fn probe(plan: &Plan, device_index: usize) -> Result<()> {
        Sampler::arm(plan.cupti, device_index, &plan.configuration, (trigger(plan), 1_000_000), 1 << 20)
            .map(drop)
    }

    /// Takes the device's sampler. Its interval is at least `least_interval_ns`.
    pub fn new(plan: Arc<Plan>, device_index: usize, least_interval_ns: u64) -> Result<Self> {
        let (trigger, names) = (trigger(&plan), Names::new(&plan.recipe.metrics));
        let arm = |interval| {
            Sampler::arm(
                plan.cupti,
                device_index,
                &plan.configuration,
                (trigger, interval),
                HARDWARE_BUFFER_BYTES,
            )
        };
        let requested = requested_interval_ns()?;
        let mut interval_ns = requested.unwrap_or(USUAL_INTERVAL_NS).max(least_interval_ns);
        let mut sampler = arm(interval_ns)?;
        let sample_bytes = sampler.sample_bytes(&names)?;
        let sustainable =
            (USUAL_INTERVAL_NS * sample_bytes as u64 / USUAL_SAMPLE_BYTES).next_multiple_of(4000);
        if requested.is_none() && sustainable > interval_ns {
            drop(sampler);
            interval_ns = sustainable;
            sampler = arm(interval_ns)?;
        }
        let capacity = (IMAGE_BYTES / sample_bytes).clamp(64, 8192) as u32;
        log::debug!("sampling every {interval_ns} ns, {sample_bytes} bytes a sample");
        Ok(Self { plan, interval_ns, trigger, sampler, names, capacity })
    }

    /// An empty image for its samples.
    pub fn image(&self) -> Result<Image> {
        self.sampler.image(&self.names, self.capacity)
    }
}

fn trigger(plan: &Plan) -> Trigger {
    if plan.chip.starts_with("TU") || plan.chip == "GA100" { Trigger::Cycles } else { Trigger::Time }
}
