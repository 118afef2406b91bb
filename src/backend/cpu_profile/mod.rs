//! Where each launch on a CPU device spends its time. The workers' timers run all the time, and a launch takes the
//! samples that fell between its start and its end. It needs no PMU.

mod balance;
mod clocks;
mod code;

use super::perf::Coverage;
use crate::model::counter::Span;
use crate::model::error::{Error, Result};
use crate::model::event::{Balance, Code, CodeKind, Hits, Samples};
use crate::sys::perf::without_keepers;
use crate::sys::threads::{self, ThreadId};
use clocks::{Clock, Clocks};
use code::CodeMap;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// A thread's CPU time between two samples. It is no round number, so that it keeps step with no other timer. In a
/// virtual machine a sample can cost 35 µs, so a shorter one would slow kernels by too much.
const PERIOD_NS: u32 = 1_511_000;
/// How many samples wait for their launch's end. Beyond that the earliest are dropped.
const MOST_WAITING: usize = 1 << 19;
/// A worker may miss a launch with fewer samples than this just because it is slow to wake.
const FEWEST_FOR_BALANCE: u64 = 3;
/// The same while other programs compete for the processors, which is when a worker waits for this share of a launch.
const FEWEST_WHEN_CROWDED: u64 = 12;
const CROWDED: f64 = 0.25;
/// How many threads are sampled besides the workers.
const MOST_GUESTS: usize = 64;

struct Waiting {
    time_ns: u64,
    /// The thread's place among all the clocks.
    thread: usize,
    code: Arc<Code>,
    offset: u64,
    hits: Hits,
}

/// The samples of one device's threads.
pub struct Profile {
    /// The workers come first. The others are guests: threads of the program that may run kernels too.
    clocks: Vec<Clocks>,
    workers: usize,
    /// How many threads share a launch, or 0 if that is not known.
    pool_size: usize,
    takes_guests: bool,
    /// A bit for each of the latest launches. The system tells of a wait only once it is over, which can be a launch late.
    crowded_launches: u8,
    code: CodeMap,
    /// In order of time.
    waiting: VecDeque<Waiting>,
}

impl Profile {
    /// Starts the timers.
    pub fn start(coverage: &Coverage) -> Result<Self> {
        let listed = coverage.threads().map_err(|error| Error::unavailable(error.to_string()))?;
        let clocks = Clocks::start(&without_keepers(listed))?;
        let is_pool = !matches!(coverage, Coverage::Process);
        let workers = if is_pool { clocks.threads.len() } else { 0 };
        Ok(Self {
            clocks: vec![clocks],
            workers,
            pool_size: coverage.sharing_a_launch(workers),
            takes_guests: !is_pool || coverage.includes_waiters(),
            crowded_launches: 0,
            code: CodeMap::default(),
            waiting: VecDeque::new(),
        })
    }

    /// Samples the calling thread too, if the runtime may run kernels on a thread that launches them.
    pub fn admit_calling_thread(&mut self) {
        if self.takes_guests && self.clocks.len() <= MOST_GUESTS {
            let thread: ThreadId = threads::current();
            if !each(&mut self.clocks).any(|clock| clock.thread == thread) {
                let started = Clocks::start(&[thread]).map(|clocks| self.clocks.push(clocks));
                self.takes_guests = started.inspect_err(|error| log::warn!("{error}")).is_ok();
            }
        }
    }

    /// Empties the rings. It must be called before they fill, and while the sampled code is still loaded.
    pub fn collect(&mut self) {
        let mut ticks = Vec::new();
        for (thread, clock) in each(&mut self.clocks).enumerate() {
            clock.drain(|tick| ticks.push((thread, tick)));
        }
        if ticks.is_empty() {
            return;
        }
        self.code.refresh();
        ticks.sort_by_key(|(_, tick)| tick.time_ns);
        for (thread, tick) in ticks {
            let (code, offset) = self.code.find(tick.address);
            // A guest's other work is the program's own.
            if thread < self.workers || code.kind != CodeKind::Library {
                let place = self.waiting.partition_point(|earlier| earlier.time_ns <= tick.time_ns);
                self.waiting
                    .insert(place, Waiting { time_ns: tick.time_ns, thread, code, offset, hits: tick.hits });
            }
        }
        self.waiting.drain(..self.waiting.len().saturating_sub(MOST_WAITING));
    }

    /// Drops the samples up to `time_ns`, which no launch will take.
    pub fn forget(&mut self, time_ns: u64) {
        self.waiting.drain(..self.waiting.partition_point(|sample| sample.time_ns <= time_ns));
    }

    /// The samples of a launch of the kernel called `name` that has just ended, and the code that they fell in.
    /// Unless it ran alone, it gets only those that are known to be in its own code.
    pub fn take(&mut self, name: &str, span: Span, ran_alone: bool) -> (Samples, BTreeMap<u64, Arc<Code>>) {
        self.collect();
        let end_ns = span.start_ns.saturating_add(span.duration_ns);
        let first = self.waiting.partition_point(|sample| sample.time_ns < span.start_ns);
        let mut samples = Samples { period_ns: PERIOD_NS.into(), ..Samples::default() };
        let (mut codes, mut work) = (BTreeMap::new(), Vec::new());
        for sample in self.waiting.range_mut(first..).take_while(|sample| sample.time_ns <= end_ns) {
            let is_own = ran_alone || sample.code.kind == CodeKind::Object;
            if is_own && sample.hits != Hits::default() && !code::is_of_another_kernel(&sample.code, name) {
                let hits = std::mem::take(&mut sample.hits);
                samples.places.entry((sample.code.id, sample.offset)).or_default().add(hits);
                codes.entry(sample.code.id).or_insert_with(|| Arc::clone(&sample.code));
                if sample.code.kind != CodeKind::Library && hits.total() > 0 {
                    work.push((sample.time_ns, sample.thread, hits.total()));
                }
            }
        }
        if self.pool_size > 0 {
            samples.workers = vec![0; self.pool_size];
            work.iter()
                .for_each(|&(_, thread, periods)| samples.workers[thread.min(self.pool_size - 1)] += periods);
            if ran_alone {
                samples.balance = self.balance(&work, span).unwrap_or_default();
            }
        }
        if ran_alone {
            self.forget(end_ns);
        }
        (samples, codes)
    }

    /// `None` if the launch was too short to tell its own unevenness from the scheduler's.
    fn balance(&mut self, work: &[balance::Work], span: Span) -> Option<Balance> {
        let (balance, busiest) = balance::of(work, self.pool_size);
        if balance.longest < FEWEST_FOR_BALANCE {
            return None;
        }
        // As shares of the launch, since other programs stretch that too.
        let waits = each(&mut self.clocks).take(self.workers).map(Clock::newly_waited_ns);
        let waits = Vec::from_iter(waits.map(|waited_ns| waited_ns as f64 / span.duration_ns as f64));
        let is_crowded = waits.iter().any(|&waited| waited > CROWDED);
        self.crowded_launches = self.crowded_launches << 1 | u8::from(is_crowded);
        let others = waits.iter().sum::<f64>() - waits.get(busiest).unwrap_or(&0.0);
        let kept_waiting = balance.idle.min((balance.longest as f64 * others).round() as u64);
        (self.crowded_launches == 0 || balance.longest >= FEWEST_WHEN_CROWDED)
            .then_some(Balance { kept_waiting, ..balance })
    }
}

fn each(clocks: &mut [Clocks]) -> impl Iterator<Item = &mut Clock> {
    clocks.iter_mut().flat_map(|clocks| &mut clocks.threads)
}
