//! The running sampler: one thread decodes its buffer, and the [`Evaluator`]'s turns that into samples.
//!
//! Each step takes about half of an interval for each sample, so one thread would fall behind.

use super::armed::Armed;
use super::clock::StreamClock;
use super::evaluator::{Batch, Evaluator, Job};
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Cupti, Image, Trigger, nonsense};
use crate::sys::process::monotonic_ns;
use crate::sys::threads;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender, TryRecvError};
use std::thread::{JoinHandle, Thread};
use std::time::Duration;

/// The time between decodes, each of which costs a millisecond by itself.
const PERIOD_NS: u64 = 20_000_000;
const HURRIED_PERIOD_NS: u64 = 2_000_000;
/// A sampler that has given nothing for this long has failed. Otherwise an End would wait for ever.
/// It is less than a flush waits, so that at exit the launches are still reported as lost.
pub const SILENCE_NS: u64 = 2_000_000_000;
/// Between two decodes, CUPTI's clock never moves this far against the host's.
const CLOCK_JUMP_NS: u64 = 10_000_000;

/// Why samples go missing.
pub const OVERFLOW: &str = "samples came faster than they were decoded, and some were dropped; \
                            free a processor core, or raise CLPMU_SAMPLE_INTERVAL_US";

/// Why a run ends after [`SILENCE_NS`].
pub const SILENT: &str = "the sampler gives no samples; check that no other profiler is using this GPU";
const ENDED: &str = "a bug in clpmu ended a decoding thread; please report it";

struct Flags {
    closing: AtomicBool,
    hurried: AtomicBool,
}

/// A sampler that is running.
pub struct Stream {
    flags: Arc<Flags>,
    batches: Receiver<Result<Batch>>,
    decoder: Option<JoinHandle<Option<Armed>>>,
}

impl Stream {
    /// Starts sampling. `reader` is unparked whenever a batch is ready.
    pub fn start(mut armed: Armed, reader: Thread) -> Result<Self> {
        let flags = Arc::new(Flags { closing: false.into(), hurried: true.into() });
        let (to_reader, batches) = mpsc::channel();
        let (to_evaluator, jobs) = mpsc::sync_channel(0);
        let (to_decoder, spares) = mpsc::channel();
        let evaluator = Evaluator::new(&armed.plan)?;
        let image = armed.image()?;
        let _ = (to_decoder.send(image.try_clone()?), to_decoder.send(image));
        armed.sampler.set_running(true)?;
        let evaluator =
            threads::spawn("clpmu-evaluate", move || evaluator.run(jobs, &to_decoder, &to_reader, &reader))?;
        let shared = Arc::clone(&flags);
        let decoder = threads::spawn("clpmu-decode", move || {
            let outcome = decode_until_closed(&mut armed, &shared, &spares, &to_evaluator);
            let usable = outcome.and_then(|()| armed.sampler.set_running(false));
            let armed = usable.map_err(|error| drop(to_evaluator.send(Err(error)))).ok().map(|()| armed);
            drop(to_evaluator);
            let _ = evaluator.join();
            armed
        })?;
        Ok(Self { flags, batches, decoder: Some(decoder) })
    }

    /// Waits for the first batch.
    pub fn first(&self) -> Result<Batch> {
        self.batches.recv_timeout(Duration::from_secs(3)).map_err(|error| match error {
            RecvTimeoutError::Timeout => Error::unavailable(SILENT),
            RecvTimeoutError::Disconnected => Error::system(ENDED),
        })?
    }

    /// The next batch, if one is ready. After an error there are no more.
    pub fn next(&self) -> Option<Result<Batch>> {
        match self.batches.try_recv() {
            Err(TryRecvError::Disconnected) => Some(Err(Error::system(ENDED))),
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

fn decode_until_closed(
    armed: &mut Armed,
    flags: &Flags,
    spares: &Receiver<Image>,
    jobs: &SyncSender<Result<Job>>,
) -> Result<()> {
    let cupti = armed.plan.chip.cupti;
    let mut clock =
        StreamClock::new((armed.trigger == Trigger::Time).then_some(armed.interval_ns), cupti.timestamp()?);
    let mut last_decode = monotonic_ns();
    let (mut unfinished, mut last_offset, mut silent_ns) = (Vec::new(), None, 0);
    // Whether the last decode left samples in the hardware's buffer.
    let mut is_behind = false;
    while !flags.closing.load(Ordering::Relaxed) {
        let period = if flags.hurried.load(Ordering::Relaxed) { HURRIED_PERIOD_NS } else { PERIOD_NS };
        if let Some(rest @ 1..) = (last_decode + period).checked_sub(monotonic_ns())
            && !is_behind
        {
            std::thread::park_timeout(Duration::from_nanos(rest));
            continue;
        }
        let Ok(mut image) = spares.recv() else { break };
        let previous_decode = std::mem::replace(&mut last_decode, monotonic_ns());
        let resumed = image.resume(&unfinished);
        let waiting_ns = if is_behind { u64::MAX } else { last_decode - previous_decode };
        let mut decoded;
        (decoded, is_behind) = armed.decode(&mut image, waiting_ns)?;
        // A decode that brings nothing for a resumed sample need not count it, and its counts must be kept.
        decoded.unfinished.end = decoded.unfinished.end.max(resumed);
        if decoded.overflowed {
            return Err(Error::lost(OVERFLOW));
        }
        log::debug!(
            "decoded {} samples in {} µs",
            decoded.stamps.len(),
            (monotonic_ns() - last_decode) / 1000
        );
        let offset = cupti_offset(cupti)?;
        if last_offset.replace(offset).is_some_and(|last| last.abs_diff(offset) > CLOCK_JUMP_NS) {
            return Err(nonsense("a time that jumped, as if the system's clock had been set"));
        }
        let samples = clock.place_image(&decoded.stamps, monotonic_ns().wrapping_add_signed(offset))?;
        // A stall of this process is not the sampler's silence.
        let waited_ns = (last_decode - previous_decode).min(2 * PERIOD_NS);
        silent_ns = if samples.is_empty() { silent_ns + waited_ns } else { 0 };
        if silent_ns > SILENCE_NS {
            return Err(Error::unavailable(SILENT));
        }
        let carried = image.unfinished(decoded.unfinished.clone());
        clock.end_image(decoded.unfinished.len(), carried.is_some(), decoded.truncated);
        unfinished = carried.unwrap_or_default();
        let used = decoded.unfinished.end;
        if decoded.truncated {
            log::warn!("an image of {used} samples filled up, and took {} ns", monotonic_ns() - last_decode);
        }
        let host_offset = offset.wrapping_add(clock.offset());
        if jobs.send(Ok(Job { image, used, samples, host_offset })).is_err() {
            break;
        }
    }
    Ok(())
}

/// What to add to host time to get CUPTI's: the best of three, as the thread may be preempted.
fn cupti_offset(cupti: &Cupti) -> Result<i64> {
    let attempt = || {
        let (before, theirs, after) = (monotonic_ns(), cupti.timestamp()?, monotonic_ns());
        Ok::<_, Error>((after - before, theirs.wrapping_sub(before.midpoint(after)) as i64))
    };
    Ok(attempt()?.min(attempt()?).min(attempt()?).1)
}
