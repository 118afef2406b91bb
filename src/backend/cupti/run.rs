//! One unbroken run of the sample stream, and the launches and windows that fall in it.

use super::armed::Armed;
use super::counting::{Counting, Gap, Resting};
use super::cutter::{Command, Cut, Cutter};
use super::evaluator::Batch;
use super::plan::Plan;
use super::stream::{OVERFLOW, Stream};
use super::terms::Terms;
use super::work::{Bracket, Launch, Stamped};
use crate::backend::{Delivery, Gate};
use crate::model::counter::{Measurement, Span, Status};
use crate::model::error::{Error, Result};
use crate::sys::cupti::Trigger;
use crate::sys::process::monotonic_ns;
use std::ops::Range;
use std::sync::Arc;

/// How far CUPTI's idea of the host's time may be from ours.
const HOST_ERROR_NS: i64 = 150_000;

/// How long samples and launches are kept beyond need, in case it is further.
const CAUTION_NS: i64 = 3_000_000;

/// Seeing a command end and starting the next took at least 15 µs on Hopper, and is part of the gap.
const USUAL_GATE_LATENCY_NS: u64 = 12_000;

/// Added to a gap by which the clocks are calibrated.
const WIDE_GAP_NS: u64 = 600_000;
/// Added, with a second interval, to the gap after a command that is not measured. The driver may have run it as
/// any number of kernels, so only the clocks can say where it ends.
const UNMEASURED_GAP_NS: u64 = 30_000;

/// A window between two gates. It takes every sample between the middles of its two gaps.
struct OpenBracket {
    bracket: Arc<Bracket>,
    opened_ns: u64,
    from: i64,
    sums: Result<Terms>,
    /// Each end's host time and result's place. Its gate holds the queue until the result is out.
    ends: Vec<(u64, Delivery, Box<dyn Gate>)>,
}

impl OpenBracket {
    /// Whether it has an end that waits, or someone could still end it.
    fn is_wanted(&self) -> bool {
        !self.ends.is_empty() || Arc::strong_count(&self.bracket) > 1
    }
}

/// A running sampler and its consumers.
pub struct StreamRun {
    plan: Arc<Plan>,
    /// The longest sample so far.
    interval_ns: u64,
    /// How often samples have been dropped.
    losses: u32,
    /// How much of a gap passes by itself. It is lowered if a gap turns out too short.
    gate_latency_ns: u64,
    last_gated_end: u64,
    stream: Stream,
    /// What to add to host time to get stream time.
    host_offset: i64,
    horizon: i64,
    cutter: Cutter<Launch>,
    brackets: Vec<OpenBracket>,
}

impl StreamRun {
    /// Starts sampling, and returns once samples come. The calling thread is unparked when there is something to [`Counting::absorb`].
    pub fn start(armed: Armed) -> Result<Self> {
        // Samples of the cycle trigger have only CUPTI's stamps, which follow the host's clock.
        let drift_ppm = if armed.trigger == Trigger::Time { 0 } else { 100 };
        let (plan, interval_ns) = (Arc::clone(&armed.plan), armed.interval_ns);
        let stream = Stream::start(armed, std::thread::current())?;
        let first = stream.first()?;
        let (host_offset, horizon, cutter) =
            (first.host_offset, first.start, Cutter::new(first.start, drift_ppm));
        let mut run = Self {
            plan,
            interval_ns,
            losses: 0,
            gate_latency_ns: USUAL_GATE_LATENCY_NS,
            last_gated_end: 0,
            stream,
            host_offset,
            horizon,
            cutter,
            brackets: Vec::new(),
        };
        run.take(first);
        Ok(run)
    }

    /// How long a gate at a window's edge waits on each side of the cut.
    fn half_gap_ns(&self) -> u64 {
        3 * HOST_ERROR_NS as u64 + self.interval_ns
    }

    fn deliver_launches(&mut self, settled: i64) {
        while let Some((launch, Cut { time, sums })) = self.cutter.next(settled) {
            let span =
                Span::between((time.start - self.host_offset) as u64, (time.end - self.host_offset) as u64);
            launch.finish(sums.map(|(sums, status)| measurement(&self.plan, span, &sums, status)));
        }
    }

    fn take(&mut self, batch: Batch) {
        self.host_offset = batch.host_offset;
        if batch.start > self.horizon {
            self.losses += 1;
            self.cutter.lose_until(batch.start, Error::lost(OVERFLOW));
            for open in self.brackets.iter_mut().filter(|open| open.from < batch.start) {
                open.sums = Err(Error::lost(OVERFLOW));
            }
        }
        let to_cut = batch.host_offset + self.half_gap_ns() as i64;
        for sample in batch.samples {
            self.horizon = sample.end;
            self.interval_ns = self.interval_ns.max((sample.end - sample.start) as u64);
            for open in self.brackets.iter_mut().filter(|open| sample.end > open.from) {
                if let Ok(sums) = &mut open.sums {
                    sums.add(&sample.terms);
                }
                for (reached_ns, delivery, gate) in
                    open.ends.extract_if(.., |end| end.0 as i64 + to_cut <= sample.end)
                {
                    let span = Span::between(open.opened_ns, reached_ns);
                    let sums = open.sums.as_ref().map_err(Error::clone);
                    delivery.deliver(sums.map(|sums| measurement(&self.plan, span, sums, Status::Exact)));
                    drop(gate);
                }
            }
            self.cutter.sample(sample);
        }
    }

    fn stream_time(&self, host_ns: u64) -> i64 {
        host_ns as i64 + self.host_offset
    }
}

impl Counting for StreamRun {
    fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    fn interval_ns(&self) -> Option<u64> {
        Some(self.interval_ns)
    }

    fn gap_ns(&self, gap: Gap) -> u64 {
        match gap {
            Gap::Begin => 2 * self.half_gap_ns(),
            Gap::Wide => WIDE_GAP_NS + 2 * self.interval_ns,
            Gap::AfterUnmeasured => UNMEASURED_GAP_NS + 2 * self.interval_ns,
            Gap::Usual => self.interval_ns.saturating_sub(self.gate_latency_ns),
        }
    }

    fn owes_results(&self) -> bool {
        self.cutter.waiting() > 0 || self.brackets.iter().any(|open| !open.ends.is_empty())
    }

    fn has_brackets(&self) -> bool {
        self.brackets.iter().any(OpenBracket::is_wanted)
    }

    fn finished(&mut self, command: Stamped, stamps: Range<u64>, seen_ns: u64, gated: bool) {
        if gated {
            let gap = stamps.start.wrapping_sub(std::mem::replace(&mut self.last_gated_end, stamps.end));
            if gap <= self.interval_ns {
                self.gate_latency_ns = self.gate_latency_ns.saturating_sub(self.interval_ns - gap + 2000);
            }
        }
        let stamps = stamps.start as i64..stamps.end as i64;
        log::trace!("command {} {} {}", stamps.start, stamps.end, command.is_kernel);
        // It started after it was let go, and ended before it was seen to.
        let earliest = self.stream_time(command.not_before) - stamps.start - HOST_ERROR_NS;
        let latest = self.stream_time(seen_ns) - stamps.end + HOST_ERROR_NS;
        // A kernel whose result nobody wants must still take its samples, or a neighbour would.
        let launch = command.is_kernel.then(|| command.launch.unwrap_or_default());
        self.cutter.command(Command { stamps, launch }, earliest.min(latest)..=latest);
    }

    fn begin(&mut self, bracket: Arc<Bracket>, now_ns: u64) {
        let from = self.stream_time(now_ns - self.half_gap_ns());
        // The stream may have passed `from` already, but our queue has been idle since.
        self.brackets.push(OpenBracket {
            bracket,
            opened_ns: now_ns,
            from,
            sums: Ok(Terms::default()),
            ends: Vec::new(),
        });
    }

    fn end(
        &mut self,
        bracket: &Arc<Bracket>,
        delivery: Delivery,
        gate: Box<dyn Gate>,
    ) -> Option<(Delivery, Box<dyn Gate>)> {
        match self.brackets.iter_mut().find(|open| Arc::ptr_eq(&open.bracket, bracket)) {
            Some(open) => open.ends.push((monotonic_ns(), delivery, gate)),
            None => return Some((delivery, gate)),
        }
        None
    }

    fn absorb(&mut self, unknown_from_ns: u64, polled_ns: u64, hurried: bool) -> Result<()> {
        while let Some(batch) = self.stream.next() {
            self.take(batch?);
        }
        let host_offset = self.host_offset;
        let earliest = |host_ns: u64| (host_ns.min(i64::MAX as u64 / 2) as i64) + host_offset - CAUTION_NS;
        self.deliver_launches(earliest(unknown_from_ns));
        self.cutter.trim(earliest(unknown_from_ns.min(polled_ns)), earliest(polled_ns));
        self.brackets.retain(OpenBracket::is_wanted);
        self.stream.hurry(hurried || self.brackets.iter().any(|open| !open.ends.is_empty()));
        // One loss may be a stall of the machine. More mean that decoding is too slow here.
        if self.losses >= 3 { Err(Error::lost(OVERFLOW)) } else { Ok(()) }
    }

    fn stop(mut self: Box<Self>, reason: &Error) -> Resting {
        self.cutter.lose_until(i64::MAX / 2, reason.clone());
        self.deliver_launches(i64::MAX);
        for open in self.brackets.drain(..) {
            *crate::sys::sync::lock(&open.bracket.failure) = Some(reason.clone());
            open.ends.into_iter().for_each(|(_, delivery, _gate)| delivery.deliver(Err(reason.clone())));
        }
        self.stream.stop().map_or(Resting::Free, |armed| Resting::Armed(armed.into()))
    }
}

fn measurement(plan: &Plan, span: Span, sums: &Terms, status: Status) -> Measurement {
    Measurement::new(span, plan.recipe.readings(sums, span.duration_ns, status))
}
