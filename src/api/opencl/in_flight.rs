//! The commands that we have enqueued and that have not finished.
//!
//! We hold each one's event until its status is final, because PoCL 3 aborts when a command fails and
//! nobody holds its event. Failure is found by asking: no runtime reports it reliably by callback.

use crate::sync::lock;
use crate::sys::opencl::{Event, HostCall};
use crate::sys::process::Origin;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

/// A back end's host call.
pub type Call = Box<dyn FnOnce() + Send>;

/// The host calls of one command.
pub struct Calls {
    calls: Mutex<Vec<Call>>,
    /// A user event that holds the queue until the calls have run.
    gate: Option<Event>,
}

impl Calls {
    /// `gate` is completed once the calls have run, or are known never to run.
    pub fn new(calls: Vec<Call>, gate: Option<Event>) -> Arc<Self> {
        Arc::new(Self { calls: Mutex::new(calls), gate })
    }

    /// Drops the calls that have not run, which reports their windows as lost.
    pub fn abandon(&self) {
        self.settle(drop);
    }

    fn settle(&self, each: fn(Call)) {
        /// Opens the gate even if a call panics.
        struct Opener<'a>(Option<&'a Event>);
        impl Drop for Opener<'_> {
            fn drop(&mut self) {
                self.0.inspect(|gate| gate.complete());
            }
        }
        let calls = std::mem::take(&mut *lock(&self.calls));
        let _opener = Opener(self.gate.as_ref().filter(|_| !calls.is_empty()));
        calls.into_iter().for_each(each);
    }
}

impl HostCall for Calls {
    fn run(&self) {
        self.settle(|call| call());
    }
}

/// One of our commands.
pub struct Command {
    /// Its event.
    pub event: Event,
    /// What is abandoned if it fails.
    pub calls: Option<Arc<Calls>>,
}

impl Command {
    /// Whether it has finished. If it failed, its calls are abandoned.
    pub fn settle(&self) -> bool {
        let outcome = self.event.outcome();
        if let (Some(Err(_)), Some(calls)) = (outcome, &self.calls) {
            calls.abandon();
        }
        outcome.is_some()
    }
}

struct InFlight {
    commands: VecDeque<Command>,
    /// The length at which all are checked, and not just the oldest: those may be on a queue that waits.
    next_full_sweep: usize,
}

const SHORTEST_FULL_SWEEP: usize = 256;

static IN_FLIGHT: Mutex<InFlight> =
    Mutex::new(InFlight { commands: VecDeque::new(), next_full_sweep: SHORTEST_FULL_SWEEP });
static ORIGIN: OnceLock<Origin> = OnceLock::new();

/// Whether this is a fork child of a process that has queued commands. It has no runtime threads.
pub fn is_orphaned() -> bool {
    ORIGIN.get().is_some_and(|origin| !origin.is_here())
}

/// Holds `command` until it has finished.
pub fn track(command: Command) {
    ORIGIN.get_or_init(Origin::here);
    let mut in_flight = lock(&IN_FLIGHT);
    in_flight.commands.push_back(command);
    let (length, due) = (in_flight.commands.len(), in_flight.next_full_sweep);
    drop(in_flight);
    if length >= due {
        sweep();
    } else if length % 8 == 0 {
        sweep_oldest();
    }
}

/// Lets go of every command that has finished.
pub fn sweep() {
    if is_orphaned() {
        return;
    }
    // The runtime is never called under our lock: it may call the program, which may call us.
    let mut commands = std::mem::take(&mut lock(&IN_FLIGHT).commands);
    commands.retain(|command| !command.settle());
    let mut in_flight = lock(&IN_FLIGHT);
    commands.append(&mut in_flight.commands);
    in_flight.next_full_sweep = (commands.len() * 2).max(SHORTEST_FULL_SWEEP);
    in_flight.commands = commands;
}

fn sweep_oldest() {
    let oldest = || lock(&IN_FLIGHT).commands.pop_front();
    while let Some(command) = oldest() {
        if !command.settle() {
            return lock(&IN_FLIGHT).commands.push_front(command);
        }
    }
}
