//! Taking a GPU's sampler for a plan, and choosing its interval.

use super::plan::{Method, Plan, stream_trigger};
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Decoded, Image, Names, RecordBuffer, Sampler, Sizes, Trigger};
use crate::sys::process;
use std::sync::Arc;

const INTERVAL_VARIABLE: &str = "CLPMU_SAMPLE_INTERVAL_US";
/// The shortest interval whose samples one thread decodes with room to spare. Each launch waits for one.
pub const USUAL_INTERVAL_NS: u64 = 48_000;
/// Launches that run freely gain nothing from that.
const FREE_RUNNING_INTERVAL_NS: u64 = 64_000;
/// Decoding time goes with the size of a sample. This many bytes fit the usual interval.
const USUAL_SAMPLE_BYTES: u64 = 27_000;
/// This sets how long decoding can stall: on an H100, about 0.4 s.
const HARDWARE_BUFFER_BYTES: usize = 48 << 20;
/// The size of each of the two images.
const IMAGE_BYTES: usize = 24 << 20;
/// The same, where the hardware's buffer cannot be decoded in parts. CUPTI drops whatever an image cannot hold,
/// so there this sets how long a stall can be: about 150 ms.
const WHOLE_BUFFER_IMAGE_BYTES: usize = 80 << 20;
/// The system clock of Turing and GA100 runs at about this many MHz under load. Each sample has stamps, so
/// this only chooses the interval.
const SYSTEM_CLOCK_MHZ: u64 = 1500;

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
    sizes: Sizes,
    buffer: Option<RecordBuffer>,
}

impl Armed {
    /// Whether the sampler can be had at all.
    pub fn probe(plan: &Plan, device_index: usize) -> Result<()> {
        let sampler = Sampler::new(plan.chip.cupti, device_index)?;
        sampler.arm(&plan.configuration, (stream_trigger(&plan.chip), 1_000_000), 1 << 20)
    }

    /// Takes the device's sampler. Its interval is at least `least_interval_ns`.
    pub fn new(plan: Arc<Plan>, device_index: usize, least_interval_ns: u64) -> Result<Self> {
        let (trigger, names) = (stream_trigger(&plan.chip), Names::new(&plan.recipe.metrics));
        let sampler = Sampler::new(plan.chip.cupti, device_index)?;
        let sizes = sampler.sizes(&names)?;
        let sustainable =
            (USUAL_INTERVAL_NS * sizes.sample_bytes as u64 / USUAL_SAMPLE_BYTES).next_multiple_of(4000);
        let usual_ns =
            if plan.method == Method::FreeStream { FREE_RUNNING_INTERVAL_NS } else { USUAL_INTERVAL_NS };
        let interval_ns =
            requested_interval_ns()?.unwrap_or(sustainable.max(usual_ns)).max(least_interval_ns);
        let interval =
            if trigger == Trigger::Time { interval_ns } else { interval_ns * SYSTEM_CLOCK_MHZ / 1000 };
        sampler.arm(&plan.configuration, (trigger, interval), HARDWARE_BUFFER_BYTES)?;
        let buffer = plan.chip.cupti.nvpw().and_then(|nvpw| RecordBuffer::of(nvpw, device_index)).ok();
        log::debug!("sampling every {interval_ns} ns, {} bytes a sample", sizes.sample_bytes);
        Ok(Self { plan, interval_ns, trigger, sampler, names, sizes, buffer })
    }

    /// An empty image for its samples.
    pub fn image(&self) -> Result<Image> {
        let bytes = if self.buffer.is_some() { IMAGE_BYTES } else { WHOLE_BUFFER_IMAGE_BYTES };
        self.sampler.image(&self.names, self.sizes, (bytes / self.sizes.sample_bytes).clamp(64, 8192) as u32)
    }

    /// Decodes the samples of the last `waiting_ns` into an empty `image`. It also gives whether some did not fit
    /// and still wait.
    pub fn decode(&mut self, image: &mut Image, waiting_ns: u64) -> Result<(Decoded, bool)> {
        let may_not_fit = waiting_ns > image.capacity() as u64 * self.interval_ns / 4 * 3;
        match &mut self.buffer {
            Some(buffer) if may_not_fit => self.sampler.decode_what_fits(buffer, image),
            _ => Ok((self.sampler.decode(image)?, false)),
        }
    }
}
