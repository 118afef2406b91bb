//! The running sampler: one thread decodes its buffer, and another turns that into samples.
//!
//! Each step takes about half of an interval for each sample, so one thread would fall behind.

use super::plan::Plan;
use super::terms::Sample;
use crate::error::{Error, Result};
use crate::sys::cupti::{Host, Image, Names, Sampler, Trigger};
use crate::sys::process::{self, monotonic_ns};
use crate::sys::threads;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

const INTERVAL_VARIABLE: &str = "CLPMU_SAMPLE_INTERVAL_US";
/// The shortest interval whose samples one thread decodes with room to spare.
pub const USUAL_INTERVAL_NS: u64 = 64_000;
/// Decoding time goes with the size of a sample. This many bytes fit the usual interval.
const USUAL_SAMPLE_BYTES: u64 = 32_000;
const HARDWARE_BUFFER_BYTES: usize = 64 << 20;
/// The size of each of the two images. A decode drops whatever its image cannot hold, so this sets how
/// long a stall can be: about 160 ms.
const IMAGE_BYTES: usize = 80 << 20;
/// The time between decodes, each of which costs a millisecond by itself.
const PERIOD_NS: u64 = 20_000_000;
const HURRIED_PERIOD_NS: u64 = 2_000_000;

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

/// The next stretch of the stream.
pub struct Batch {
    /// What to add to the host's monotonic time to get stream time.
    pub host_offset: i64,
    /// Where this stretch starts. If the last one ended earlier, the samples between are lost.
    pub start: i64,
    pub samples: Vec<Sample>,
}

struct Flags {
    closing: AtomicBool,
    hurried: AtomicBool,
}

/// A sampler that has been set up for a plan.
pub struct Armed {
    pub plan: Arc<Plan>,
    pub interval_ns: u64,
    pub trigger: Trigger,
    sampler: Sampler,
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

    /// Starts sampling. `reader` is unparked whenever a batch is ready.
    pub fn start(mut self, reader: Thread) -> Result<Stream> {
        let flags = Arc::new(Flags { closing: false.into(), hurried: true.into() });
        let (to_reader, batches) = mpsc::channel();
        let (to_evaluator, jobs) = mpsc::sync_channel(0);
        let (to_decoder, spares) = mpsc::channel();
        let evaluator = Evaluator {
            host: Host::new(self.plan.cupti, &self.plan.chip)?,
            names: Names::new(&self.plan.recipe.metrics),
            plan: Arc::clone(&self.plan),
        };
        let image = self.sampler.image(&self.names, self.capacity)?;
        let _ = (to_decoder.send(image.clone()), to_decoder.send(image));
        self.sampler.set_running(true)?;
        let evaluator =
            threads::spawn("clpmu-evaluate", move || evaluator.run(jobs, &to_decoder, &to_reader, &reader))?;
        let shared = Arc::clone(&flags);
        let decoder = threads::spawn("clpmu-decode", move || {
            let outcome = self.decode_until_closed(&shared, &spares, &to_evaluator);
            let usable = outcome.and_then(|()| self.sampler.set_running(false));
            let armed = usable.map_err(|error| drop(to_evaluator.send(Err(error)))).ok().map(|()| self);
            drop(to_evaluator);
            let _ = evaluator.join();
            armed
        })?;
        Ok(Stream { flags, batches, decoder: Some(decoder) })
    }

    /// What to add to host time to get CUPTI's: the best of three, as the thread may be preempted.
    fn cupti_offset(&self) -> Result<i64> {
        let attempt = || {
            let (before, theirs, after) = (monotonic_ns(), self.plan.cupti.timestamp()?, monotonic_ns());
            Ok::<_, Error>((after - before, theirs as i64 - before.midpoint(after) as i64))
        };
        Ok(attempt()?.min(attempt()?).min(attempt()?).1)
    }

    fn decode_until_closed(
        &self,
        flags: &Flags,
        spares: &Receiver<Image>,
        jobs: &SyncSender<Result<Job>>,
    ) -> Result<()> {
        let mut clock =
            StreamClock { interval: (self.trigger == Trigger::Time).then_some(self.interval_ns), last: None };
        let started = self.plan.cupti.timestamp()?;
        let mut last_decode = monotonic_ns();
        let (mut unfinished, mut spoiled) = (Vec::new(), 0);
        while !flags.closing.load(Ordering::Relaxed) {
            let period = if flags.hurried.load(Ordering::Relaxed) { HURRIED_PERIOD_NS } else { PERIOD_NS };
            if let Some(rest @ 1..) = (last_decode + period).checked_sub(monotonic_ns()) {
                std::thread::park_timeout(Duration::from_nanos(rest));
                continue;
            }
            let Ok(mut image) = spares.recv() else { break };
            last_decode = monotonic_ns();
            image.resume(&unfinished);
            let decoded = self.sampler.decode(&mut image)?;
            if decoded.overflowed {
                return Err(Error::lost(OVERFLOW));
            }
            log::debug!(
                "decoded {} samples in {} µs",
                decoded.stamps.len(),
                (monotonic_ns() - last_decode) / 1000
            );
            let cupti_offset = self.cupti_offset()?;
            let mut job = Job { image, used: decoded.unfinished.end, times: Vec::new(), host_offset: 0 };
            // The first sample of a session also holds what was counted before it.
            let fresh = decoded
                .stamps
                .into_iter()
                .enumerate()
                .skip(spoiled)
                .filter(|&(_, (start, _))| start > started);
            for (index, stamps) in fresh {
                let (start, end) = clock.place(stamps);
                job.times.push((index, start, end));
                job.host_offset = cupti_offset + end - stamps.1 as i64;
            }
            // Samples that cannot be carried over are left out, and so count as lost.
            let carried = job.image.unfinished(decoded.unfinished.clone());
            spoiled = if carried.is_some() { 0 } else { decoded.unfinished.len() };
            unfinished = carried.unwrap_or_default();
            clock.expect_hole(decoded.truncated);
            if decoded.truncated {
                log::warn!(
                    "an image of {} samples filled up, and took {} ns",
                    job.used,
                    monotonic_ns() - last_decode
                );
            }
            if jobs.send(Ok(job)).is_err() {
                break;
            }
        }
        Ok(())
    }
}

/// Why samples go missing.
pub const OVERFLOW: &str = "samples came faster than they were decoded, and some were dropped; \
                            free a processor core, or raise CLPMU_SAMPLE_INTERVAL_US";

fn trigger(plan: &Plan) -> Trigger {
    if plan.chip.starts_with("TU") || plan.chip == "GA100" { Trigger::Cycles } else { Trigger::Time }
}

/// Stream time. CUPTI slews its stamps to follow the host's clock, so they drift against OpenCL's.
/// The trigger runs on the same GPU timer as OpenCL's stamps, so counting samples does not.
struct StreamClock {
    interval: Option<u64>,
    /// The last sample's end: its stamp, its stream time, and whether samples after it were dropped.
    last: Option<(u64, i64, bool)>,
}

impl StreamClock {
    fn place(&mut self, (start, end): (u64, u64)) -> (i64, i64) {
        let ticks = |stamped: u64| {
            self.interval.map_or(stamped, |interval| (stamped + interval / 2) / interval * interval) as i64
        };
        let length = ticks(end.saturating_sub(start)).max(1);
        let placed = self.last.map_or(0, |(stamp, time, hole)| {
            let gap = ticks(start.saturating_sub(stamp));
            time + if hole || gap > length / 2 { gap } else { 0 }
        });
        self.last = Some((end, placed + length, false));
        (placed, placed + length)
    }

    fn expect_hole(&mut self, truncated: bool) {
        if let Some((.., hole)) = &mut self.last {
            *hole |= truncated;
        }
    }
}

struct Job {
    image: Image,
    used: usize,
    /// Each sample's place in the image, and its start and end in stream time.
    times: Vec<(usize, i64, i64)>,
    host_offset: i64,
}

struct Evaluator {
    plan: Arc<Plan>,
    host: Host,
    names: Names,
}

impl Evaluator {
    fn run(
        self,
        jobs: Receiver<Result<Job>>,
        spares: &Sender<Image>,
        batches: &Sender<Result<Batch>>,
        reader: &Thread,
    ) {
        for job in jobs {
            let outcome = job.and_then(|job| {
                // A hole inside one decode is rare, and ends a batch like any other.
                for run in job.times.chunk_by(|(_, _, end), (_, start, _)| end == start) {
                    let _ = batches.send(Ok(self.evaluate(&job, run)?));
                }
                Ok(job)
            });
            let done = outcome.map_err(|error| batches.send(Err(error)));
            reader.unpark();
            if let Ok(Job { mut image, used, .. }) = done {
                image.clear(used);
                let _ = spares.send(image);
            }
        }
    }

    fn evaluate(&self, job: &Job, times: &[(usize, i64, i64)]) -> Result<Batch> {
        let mut values = vec![0.0; self.plan.recipe.metrics.len()];
        let sample = |&(index, start, end): &(usize, i64, i64)| {
            self.host.evaluate(&job.image, index, &self.names, &mut values)?;
            log::trace!("sample {start} {end} {values:?}");
            Ok(self.plan.recipe.sample(start, end, &values))
        };
        Ok(Batch {
            host_offset: job.host_offset,
            start: times[0].1,
            samples: times.iter().map(sample).collect::<Result<_>>()?,
        })
    }
}

/// A sampler that is running.
pub struct Stream {
    flags: Arc<Flags>,
    batches: Receiver<Result<Batch>>,
    decoder: Option<JoinHandle<Option<Armed>>>,
}

impl Stream {
    /// Waits for the first batch.
    pub fn first(&self) -> Result<Batch> {
        let silent = "the sampler gives no samples; check that no other profiler is using this GPU";
        self.batches.recv_timeout(Duration::from_secs(3)).map_err(|_| Error::unavailable(silent))?
    }

    /// The next batch, if one is ready. After an error there are no more.
    pub fn next(&self) -> Option<Result<Batch>> {
        match self.batches.try_recv() {
            Err(mpsc::TryRecvError::Disconnected) => Some(Err(Error::lost("the decoding thread has ended"))),
            batch => batch.ok(),
        }
    }

    /// Decodes more often while someone waits for a result.
    pub fn hurry(&self, hurried: bool) {
        if !self.flags.hurried.swap(hurried, Ordering::Relaxed) && hurried {
            self.decoder.as_ref().inspect(|decoder| decoder.thread().unpark());
        }
    }

    /// Stops sampling, and gives the sampler back unless it has failed.
    pub fn stop(&mut self) -> Option<Armed> {
        self.flags.closing.store(true, Ordering::Relaxed);
        let decoder = self.decoder.take()?;
        decoder.thread().unpark();
        decoder.join().ok()?
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.stop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stream_time_ignores_slewing_and_keeps_holes() {
        let mut clock = StreamClock { interval: Some(72_000), last: None };
        assert_eq!(clock.place((1_000_000, 1_071_984)), (0, 72_000));
        assert_eq!(clock.place((1_072_060, 1_144_040)), (72_000, 144_000));
        assert_eq!(clock.place((1_360_000, 1_432_000)), (360_000, 432_000));
    }
}
