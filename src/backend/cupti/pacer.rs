//! The one thread that watches a GPU's commands and opens their gates.
//!
//! It polls, because NVIDIA's event callbacks come up to 20 ms late.

use super::counting::Gap;
use super::hardware::{Hardware, other_set};
use super::plan::Plan;
use super::work::{Request, Stamped, Step};
use crate::backend::Gate;
use crate::model::error::{Error, Result};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::task::Poll;
use std::time::Duration;

/// After this long behind a running command, the next goes anyway: the two may wait for each other.
const PATIENCE_NS: u64 = 1_000_000_000;
/// A command that is still queued this long after it was let go is behind a shut gate, as when two threads
/// race on one queue.
const SUBMISSION_NS: u64 = 20_000_000;
/// For this long after anything happens, the thread spins and does not sleep.
const SPIN_NS: u64 = 2_000_000;
/// After this long with nothing to do, sampling stops.
const IDLE_NS: u64 = 1_000_000_000;
/// Only this many lanes are told apart, which keeps a search short.
const MOST_LANES: usize = 64;

struct Held {
    /// Before the gate, so that if both are dropped, a loss is known by the time the queue goes on.
    step: Step,
    gate: Box<dyn Gate>,
    plan: Arc<Plan>,
    reached_ns: Option<u64>,
}

struct Running {
    command: Stamped,
    plan: Arc<Plan>,
    gated: bool,
    /// Why it will have no value.
    failure: Option<Error>,
}

impl Running {
    /// Whether other gates must stay shut for it.
    fn holds_device(&self, now: u64) -> bool {
        self.gated
            && match now - self.command.not_before {
                ..SUBMISSION_NS => true,
                SUBMISSION_NS..PATIENCE_NS => !self.command.stamp.is_queued(),
                _ => false,
            }
    }
}

/// Everything that one GPU's thread owns.
pub struct Pacer {
    hardware: Hardware,
    held: VecDeque<Held>,
    running: VecDeque<Running>,
    flushes: Vec<Sender<()>>,
    /// Whether the latest command that was let go is not measured.
    follows_unmeasured: bool,
    /// Whether a gate waits for the last results of the set that has the sampler.
    awaits_other_set: bool,
    /// When a command was last seen to end.
    quiet_since_ns: u64,
    /// When a gate last opened.
    opened_ns: u64,
    /// When a gate last opened or came.
    stirred_ns: u64,
    /// When there was last anything to wait for.
    needed_ns: u64,
}

impl Pacer {
    /// It takes no hardware until it is asked to.
    pub fn new(device_index: usize) -> Self {
        Self {
            hardware: Hardware::new(device_index),
            held: VecDeque::new(),
            running: VecDeque::new(),
            flushes: Vec::new(),
            follows_unmeasured: false,
            awaits_other_set: false,
            quiet_since_ns: 0,
            opened_ns: 0,
            stirred_ns: 0,
            needed_ns: 0,
        }
    }

    /// Takes one request.
    pub fn accept(&mut self, request: Request) {
        self.needed_ns = monotonic_ns();
        match request {
            Request::Prepare(plan, reply) => {
                let _ = reply.send(if self.has_work() { Ok(()) } else { self.hardware.sample_for(&plan) });
            }
            Request::Flush(reply) => self.flushes.push(reply),
            Request::Held(gate, plan, step) => {
                self.stirred_ns = self.needed_ns;
                self.held.push_back(Held { gate, plan, step, reached_ns: None });
            }
            Request::Free(plan, mut command) => {
                // If the sampler is not ready, a gate that is still shut may make it so.
                let covered = (self.hardware.run_of(&plan).is_some() && !self.hardware.outage.owes_gap())
                    || self.held.iter().any(|held| Arc::ptr_eq(&held.plan, &plan));
                let failure = (!covered).then(|| self.hardware.why_not_sampling());
                if let Some(run) = self.hardware.run_of(&plan) {
                    run.release(&mut command, false);
                }
                self.running.push_back(Running { command, plan, gated: false, failure });
            }
        }
    }

    /// Does whatever is due, and says how long the thread may then sleep.
    pub fn step(&mut self) -> Duration {
        let polled_ns = monotonic_ns();
        self.poll_running();
        let gap_end_ns = self.open_next_gate();
        // Cutting and delivering can wait for a gate that is about to open.
        if gap_end_ns.is_none() {
            self.absorb(polled_ns);
        }
        let now = monotonic_ns();
        if self.has_work() {
            self.needed_ns = now;
        }
        let gated = !self.held.is_empty() || self.running.iter().take(1).any(|running| running.gated);
        Duration::from_micros(match now - self.stirred_ns {
            _ if gap_end_ns.is_some() => 0,
            ..SPIN_NS => 0,
            _ if gated => 50,
            _ if self.has_work() => 2_000,
            _ => 50_000,
        })
    }

    /// Whether sampling has had no use for a while, or no collector wants it any more.
    pub fn should_rest(&self) -> bool {
        self.hardware.run().is_some() && !self.has_work() && monotonic_ns() - self.needed_ns > IDLE_NS
    }

    /// Whether launches must be held again: after a failure, only gates restart and calibrate the sampler.
    pub fn needs_gates(&self) -> bool {
        self.hardware.outage.owes_gap()
            && self.held.is_empty()
            && self.hardware.outage.admit_start(monotonic_ns()).is_ok()
    }

    /// Stops sampling, but keeps the sampler.
    pub fn rest(&mut self) {
        self.hardware.rest();
    }

    /// Whether anything is queued, running or undelivered.
    pub fn has_work(&self) -> bool {
        !self.held.is_empty() || !self.flushes.is_empty() || self.uses_sampler()
    }

    fn uses_sampler(&self) -> bool {
        !self.running.is_empty()
            || self.hardware.run().is_some_and(|run| run.owes_results() || run.has_brackets())
    }

    fn poll_running(&mut self) {
        // A lane's commands finish in order, so only its first unfinished one is asked.
        let mut busy_lanes: Vec<u64> = Vec::new();
        let mut index = 0;
        while let Some(running) = self.running.get_mut(index) {
            // A gated command joins the list when it is let go, which may be after later ones of its lane.
            let behind = !running.gated && busy_lanes.contains(&running.command.lane);
            let outcome = if behind { Poll::Pending } else { running.command.stamp.poll() };
            let Poll::Ready(stamps) = outcome else {
                if busy_lanes.last() != Some(&running.command.lane) && busy_lanes.len() < MOST_LANES {
                    busy_lanes.push(running.command.lane);
                }
                index += 1;
                continue;
            };
            self.quiet_since_ns = monotonic_ns();
            let Some(running) = self.running.remove(index) else { break };
            if running.gated {
                self.stirred_ns = self.quiet_since_ns;
            }
            self.retire(running, stamps);
        }
    }

    /// Gives a finished command to the run, or its launch the reason why it has no value.
    fn retire(&mut self, Running { mut command, plan, gated, failure }: Running, stamps: Result<Range<u64>>) {
        let failure = failure
            .or_else(|| stamps.as_ref().err().cloned())
            .or_else(|| self.hardware.run_of(&plan).is_none().then(|| self.hardware.why_not_sampling()));
        if let Some(reason) = failure
            && let Some(launch) = command.launch.take()
        {
            launch.finish(Err(reason));
        }
        // Even with no value of its own, it can spoil a neighbour's.
        if let (Ok(stamps), Some(run)) = (stamps, self.hardware.run_mut()) {
            run.finished(command, stamps, self.quiet_since_ns, gated);
        }
    }

    /// Opens at most one gate. If one only waits for its gap to pass, it says until when.
    fn open_next_gate(&mut self) -> Option<u64> {
        let now = monotonic_ns();
        let device_busy = self.running.iter().any(|running| running.holds_device(now));
        // While a command runs, others stay shut anyway, and asking about them would only slow the driver.
        if device_busy {
            return None;
        }
        let index = self.first_reached(now)?;
        if self.held[index].reached_ns.is_none() && !self.running.is_empty() {
            // What the gate waited for may have ended since we last looked, and the gap counts from then.
            self.poll_running();
        }
        let reached_ns = *self.held[index].reached_ns.get_or_insert(now);
        let plan = Arc::clone(&self.held[index].plan);

        let sampling = self.hardware.run_of(&plan).is_some();
        let failure = match (&self.held[index].step, self.hardware.run()) {
            (step, _) if sampling || matches!(step, Step::End(..)) => None,
            (_, Some(run)) if run.has_brackets() => Some(other_set()),
            (_, Some(_)) if self.uses_sampler() && now - reached_ns < PATIENCE_NS => {
                self.awaits_other_set = true;
                return None;
            }
            _ => self.hardware.sample_for(&plan).err(),
        };
        if let (None, Some(run)) = (&failure, self.hardware.run()) {
            let after_last_command = |gap| self.quiet_since_ns + run.gap_ns(gap);
            let opens_ns = match &self.held[index].step {
                Step::End(..) => now,
                Step::Begin(_) => reached_ns + run.gap_ns(Gap::Begin),
                Step::Command { wide, .. } if *wide || self.hardware.outage.owes_gap() => {
                    after_last_command(Gap::Wide)
                }
                Step::Command { .. } if self.follows_unmeasured => after_last_command(Gap::AfterUnmeasured),
                Step::Command { .. } => after_last_command(Gap::Usual),
            };
            if monotonic_ns() < opens_ns {
                return Some(opens_ns);
            }
        }
        let held = self.held.remove(index)?;
        self.stirred_ns = monotonic_ns();
        self.opened_ns = self.stirred_ns;
        self.pass(held, failure);
        None
    }

    /// The first gate that can be opened.
    ///
    /// On an out-of-order queue a gate counts as reached at once, yet a barrier or the driver may keep its
    /// command behind an earlier one. So it overtakes a shut gate of its lane only when all else has stopped.
    fn first_reached(&mut self, now: u64) -> Option<usize> {
        let mut shut_lanes: Vec<u64> = Vec::new();
        self.held.iter_mut().position(|held| {
            let Step::Command { stamped, .. } = &held.step else {
                return held.reached_ns.is_some() || held.gate.is_reached();
            };
            let is_behind = shut_lanes.contains(&stamped.lane);
            if !is_behind && shut_lanes.len() < MOST_LANES {
                shut_lanes.push(stamped.lane);
            }
            let is_stalled = now - self.opened_ns.max(stamped.not_before) >= PATIENCE_NS;
            held.reached_ns.is_some() || ((!is_behind || is_stalled) && held.gate.is_reached())
        })
    }

    /// Takes a gate's step. Dropping the gate opens it.
    fn pass(&mut self, Held { gate, plan, step, .. }: Held, failure: Option<Error>) {
        let now = self.stirred_ns;
        match (step, self.hardware.run_of(&plan)) {
            (Step::Command { mut stamped, .. }, run) => {
                if let Some(run) = run {
                    run.release(&mut stamped, self.running.is_empty());
                }
                let now = monotonic_ns();
                drop(gate);
                self.follows_unmeasured = stamped.launch.is_none();
                if failure.is_none() && stamped.launch.is_some() {
                    self.hardware.outage.pay_gap();
                }
                self.running.push_front(Running {
                    command: Stamped { not_before: now, ..stamped },
                    plan,
                    gated: true,
                    failure,
                });
            }
            (Step::Begin(bracket), _) if gate.has_failed() => *lock(&bracket.failure) = Some(failed("Begin")),
            (Step::End(_, delivery), _) if gate.has_failed() => delivery.deliver(Err(failed("End"))),
            (Step::Begin(bracket), Some(run)) if failure.is_none() => run.begin(bracket, now),
            (Step::Begin(bracket), _) => *lock(&bracket.failure) = failure,
            (Step::End(bracket, delivery), run) => {
                let unknown = match run {
                    Some(run) => run.end(&bracket, delivery, gate),
                    None => Some((delivery, gate)),
                };
                if let Some((delivery, _gate)) = unknown {
                    let reason = lock(&bracket.failure).clone();
                    delivery.deliver(Err(
                        reason.unwrap_or_else(|| Error::lost("the window ended before its Begin ran"))
                    ));
                }
            }
        }
    }

    fn absorb(&mut self, polled_ns: u64) {
        let awaits_other_set = std::mem::take(&mut self.awaits_other_set);
        let flushing = !self.flushes.is_empty();
        if let Some(run) = self.hardware.run_mut() {
            let earliest = self.running.iter().map(|running| running.command.not_before).min();
            let unknown_from_ns = if flushing { u64::MAX } else { earliest.unwrap_or(polled_ns) };
            if let Err(reason) = run.absorb(unknown_from_ns, polled_ns, flushing || awaits_other_set) {
                self.running.iter_mut().for_each(|running| running.failure = Some(reason.clone()));
                self.hardware.recover(&reason);
            }
        }
        if !self.hardware.run().is_some_and(|run| run.owes_results()) {
            self.flushes.clear();
        }
    }
}

fn failed(command: &str) -> Error {
    Error::lost(format!("the window's {command} failed, since a command that it waited for did"))
}
