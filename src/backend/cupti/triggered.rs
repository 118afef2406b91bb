//! A run of the sampler in which the pacer asks for a sample at each end of each window.
//!
//! A window is the sum of the samples between its two triggers. There is more than one only if another window
//! began or ended meanwhile.

use super::counting::{Counting, Resting};
use super::plan::{Method, Plan};
use super::stream::{SILENCE_NS, SILENT};
use super::totals::{Extent, Totals};
use super::work::{Bracket, Launch, Stamped};
use crate::backend::{Delivery, Gate};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Filling, Image, Sum, TriggeredSampler, nonsense};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A counter that nears overflow is written out at once. Two `sm__` counters of a busy H100 give over 100 MB/s.
pub const BUFFER_BYTES: usize = 32 << 20;
/// The time between decodes while nobody waits for one.
const PERIOD_NS: u64 = 10_000_000;
/// For this long, the trigger that ended one launch can begin the next.
const SHARED_TRIGGER_NS: u64 = 200_000;

/// Who gets a window's result.
enum Receiver {
    /// With the kernel's own time.
    Launch(Launch, Span),
    /// The gate holds the queue until the result is out.
    Bracket(Delivery, Box<dyn Gate>),
}

impl Receiver {
    fn deliver(self, result: Result<Measurement>) {
        match self {
            Self::Launch(launch, _) => launch.finish(result),
            Self::Bracket(delivery, _gate) => delivery.deliver(result),
        }
    }
}

struct Open {
    identity: Arc<Bracket>,
    opened_ns: u64,
    first_sample: usize,
    extent: Extent,
    /// Made with its first sample, when no gate waits.
    sum: Option<Sum>,
    /// Each end, with the number of the first sample after it.
    ends: Vec<(usize, Receiver)>,
}

impl Open {
    /// Whether it has an end that waits, or someone could still end it.
    fn is_wanted(&self) -> bool {
        !self.ends.is_empty() || Arc::strong_count(&self.identity) > 1
    }
}

/// A running sampler and its windows. Samples are numbered from its start.
pub struct TriggeredRun {
    plan: Arc<Plan>,
    sampler: TriggeredSampler,
    totals: Totals,
    image: Image,
    /// The sample that is first in the image.
    image_start: usize,
    /// How many samples a trigger has ended.
    triggered: usize,
    /// How many have been added to their windows.
    taken: usize,
    /// The end stamp of the last of those.
    taken_until: u64,
    decoded_ns: u64,
    /// Since when a sample has been overdue.
    awaited_since_ns: Option<u64>,
    /// When the latest trigger was, if it ended a launch and nothing has been let go or decoded since.
    quiet_since_ns: Option<u64>,
    windows: Vec<Open>,
    /// The first failure. The next [`Counting::absorb`] reports it.
    failure: Option<Error>,
}

impl TriggeredRun {
    /// Starts sampling. The first trigger will end a sample that no window uses.
    pub fn start(plan: &Arc<Plan>, totals: Totals, mut sampler: TriggeredSampler) -> Result<Self> {
        let pass = if let Method::Triggered { pass, .. } = plan.method { pass } else { 0 };
        sampler.start(&plan.configuration, pass)?;
        log::debug!("sampling by triggers, in pass {} of {}", pass + 1, plan.passes());
        Ok(Self {
            plan: Arc::clone(plan),
            image: totals.blanks().samples.try_clone()?,
            sampler,
            totals,
            image_start: 0,
            triggered: 0,
            taken: 0,
            taken_until: 0,
            decoded_ns: monotonic_ns(),
            awaited_since_ns: None,
            quiet_since_ns: None,
            windows: Vec::new(),
            failure: None,
        })
    }

    /// Returns once a first sample has come, which shows that the sampler works.
    pub fn proven(mut self) -> Result<Self> {
        self.try_trigger()?;
        self.await_samples().map(|()| self)
    }

    fn trigger(&mut self) {
        if self.failure.is_none() {
            self.failure = self.try_trigger().err();
        }
    }

    fn try_trigger(&mut self) -> Result<()> {
        // The image needs a place for the sample that this begins, too.
        if self.triggered - self.image_start + 2 > self.image.capacity() {
            self.await_samples()?;
        }
        self.sampler.trigger()?;
        self.triggered += 1;
        self.quiet_since_ns = None;
        Ok(())
    }

    fn await_samples(&mut self) -> Result<()> {
        self.decode()?;
        while self.taken < self.triggered {
            std::thread::sleep(Duration::from_micros(100));
            self.decode()?;
        }
        Ok(())
    }

    /// Gives the windows every sample that has come.
    fn decode(&mut self) -> Result<()> {
        let began_ns = monotonic_ns();
        // Whoever waited for a result may go on to work that we are not told of, such as a repeated launch's copies.
        self.quiet_since_ns = None;
        let mut filling = self.sampler.decode(&mut self.image)?;
        let mut ready = self.image_start + filling.complete;
        if self.plan.passes() > 1 {
            // No sample is ever complete. One has its end stamp with its first record, and the others are
            // microseconds behind that, so a second decode has them all.
            ready = self.stamped_samples(filling)?;
            if ready > self.taken {
                filling = self.sampler.decode(&mut self.image)?;
            }
        }
        if ready > self.triggered {
            return Err(nonsense(format_args!("{ready} samples for {} triggers", self.triggered)));
        }
        if ready > self.taken {
            self.awaited_since_ns = None;
        }
        while self.taken < ready {
            self.take_next()?;
        }
        self.decoded_ns = monotonic_ns();
        if self.taken == self.triggered {
            return self.reuse_image(filling);
        }
        let awaited_since_ns = *self.awaited_since_ns.get_or_insert(self.decoded_ns);
        if began_ns.saturating_sub(awaited_since_ns) > SILENCE_NS {
            Err(Error::unavailable(SILENT))
        } else {
            Ok(())
        }
    }

    /// How many of the run's samples have an end stamp.
    fn stamped_samples(&self, filling: Filling) -> Result<usize> {
        let mut index = self.taken - self.image_start;
        while index < filling.begun && self.sampler.stamps(&self.image, index)?.end != 0 {
            index += 1;
        }
        Ok(self.image_start + index)
    }

    fn take_next(&mut self) -> Result<()> {
        let (number, index) = (self.taken, self.taken - self.image_start);
        let stamps = self.sampler.stamps(&self.image, index)?;
        if number > 0 && (stamps.start != self.taken_until || stamps.is_empty()) {
            return Err(nonsense(format_args!(
                "a sample of {stamps:?} after one that ended at {}",
                self.taken_until
            )));
        }
        (self.taken, self.taken_until) = (number + 1, stamps.end);
        self.windows.retain(Open::is_wanted);
        for open in self.windows.iter_mut().filter(|open| open.first_sample <= number) {
            let sum = match &mut open.sum {
                Some(sum) => sum,
                none => none.insert(self.totals.new_sum()?),
            };
            sum.add(&self.image, index)?;
            open.extent.sampled_ns = open.extent.sampled_ns.saturating_add(stamps.end - stamps.start);
            for (_, receiver) in open.ends.extract_if(.., |(after, _)| *after == number + 1) {
                let span = match receiver {
                    Receiver::Launch(_, span) => span,
                    Receiver::Bracket(..) => {
                        Span { start_ns: open.opened_ns, duration_ns: open.extent.sampled_ns }
                    }
                };
                receiver.deliver(self.totals.measure(sum, open.extent, span));
            }
        }
        Ok(())
    }

    /// Empties the image once it is half used, but for what the present sample has counted so far. Every earlier one
    /// must have been taken.
    fn reuse_image(&mut self, filling: Filling) -> Result<()> {
        let used = self.taken - self.image_start;
        if 2 * used >= self.image.capacity() {
            let unfinished = self.image.unfinished(used..filling.begun.max(used));
            let unfinished = unfinished.ok_or_else(|| nonsense("an image whose layout is not known"))?;
            self.image.clear(used + 1);
            self.image.resume(&unfinished);
            self.image_start = self.taken;
        }
        Ok(())
    }

    fn open(&mut self, identity: Arc<Bracket>, is_launch: bool, is_overlapped: bool) {
        self.windows.push(Open {
            identity,
            opened_ns: monotonic_ns(),
            first_sample: self.triggered,
            extent: Extent { sampled_ns: 0, is_launch, is_overlapped },
            sum: None,
            ends: Vec::new(),
        });
    }

    /// Ends a window that it knows with a trigger.
    fn close(&mut self, identity: &Arc<Bracket>, receiver: Receiver) {
        self.trigger();
        if let Some(open) = self.windows.iter_mut().find(|open| Arc::ptr_eq(&open.identity, identity)) {
            open.ends.push((self.triggered, receiver));
        }
    }

    fn knows(&self, identity: &Arc<Bracket>) -> bool {
        self.windows.iter().any(|open| Arc::ptr_eq(&open.identity, identity))
    }
}

impl Counting for TriggeredRun {
    fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    fn owes_results(&self) -> bool {
        self.windows.iter().any(|open| !open.ends.is_empty())
    }

    fn has_brackets(&self) -> bool {
        self.windows.iter().any(|open| !open.extent.is_launch && open.is_wanted())
    }

    fn release(&mut self, command: &mut Stamped, is_alone: bool) {
        let running = self.windows.iter_mut().filter(|open| open.extent.is_launch && open.ends.is_empty());
        running.for_each(|open| open.extent.is_overlapped = true);
        if command.launch.is_some() {
            if self.quiet_since_ns.is_none_or(|since| monotonic_ns() - since >= SHARED_TRIGGER_NS) {
                self.trigger();
            }
            self.open(Arc::clone(command.window.insert(Arc::default())), true, !is_alone);
        }
        self.quiet_since_ns = None;
    }

    fn finished(&mut self, command: Stamped, stamps: Range<u64>, seen_ns: u64, _gated: bool) {
        let Some(launch) = command.launch else { return };
        let Some(identity) = command.window.filter(|identity| self.knows(identity)) else {
            return launch.finish(Err(Error::lost("the launch began before the sampler did; run it again")));
        };
        let duration_ns = stamps.end - stamps.start;
        let span =
            Span { start_ns: seen_ns.saturating_sub(duration_ns).max(command.not_before), duration_ns };
        self.close(&identity, Receiver::Launch(launch, span));
        self.quiet_since_ns = Some(monotonic_ns());
    }

    fn begin(&mut self, bracket: Arc<Bracket>, _now_ns: u64) {
        self.trigger();
        self.open(bracket, false, false);
    }

    fn end(
        &mut self,
        bracket: &Arc<Bracket>,
        delivery: Delivery,
        gate: Box<dyn Gate>,
    ) -> Option<(Delivery, Box<dyn Gate>)> {
        if !self.knows(bracket) {
            return Some((delivery, gate));
        }
        self.close(bracket, Receiver::Bracket(delivery, gate));
        None
    }

    fn absorb(&mut self, _unknown_from_ns: u64, _polled_ns: u64, hurried: bool) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)?;
        let is_awaited =
            self.windows.iter().any(|open| !open.ends.is_empty() && (hurried || !open.extent.is_launch));
        let is_filling = 2 * (self.triggered - self.taken) >= self.image.capacity();
        if is_awaited || is_filling || monotonic_ns() - self.decoded_ns > PERIOD_NS {
            self.failure = self.decode().and_then(|()| self.sampler.free_buffer()).err();
        }
        self.windows.retain(Open::is_wanted);
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn stop(mut self: Box<Self>, reason: &Error) -> Resting {
        for open in std::mem::take(&mut self.windows) {
            *lock(&open.identity.failure) = Some(reason.clone());
            open.ends.into_iter().for_each(|(_, receiver)| receiver.deliver(Err(reason.clone())));
        }
        // A sample that stayed in the hardware's buffer would be taken for the next run's.
        let is_usable =
            self.failure.is_none() && self.await_samples().and_then(|()| self.sampler.stop()).is_ok();
        if is_usable { Resting::Triggered(self.sampler) } else { Resting::Free }
    }
}
