//! The unfinished commands on which something of ours depends.
//!
//! Their failure is found by asking, since no runtime reports it reliably by callback.

use super::host_calls::Calls;
use super::reentry;
use crate::sys::exit::{self, Stage};
use crate::sys::opencl::{Code, Event};
use crate::sys::process::Origin;
use crate::sys::sync::lock;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// One such command.
pub struct Command {
    /// Its event.
    pub event: Event,
    /// What is abandoned if it fails.
    pub calls: Option<Arc<Calls>>,
    /// What must live until it has finished.
    pub keep: Option<Arc<dyn Send + Sync>>,
    /// If it fails, its event is held until these have finished too. See `Quirks::frees_failed_events_early`.
    pub waits_for: Vec<Event>,
    /// What is told when it has finished.
    pub watcher: Option<Box<dyn Watcher>>,
}

/// Something that wants a finished command's event.
pub trait Watcher: Send {
    /// The command has finished with `outcome`.
    fn finished(self: Box<Self>, event: &Event, outcome: Result<(), Code>);
}

impl Command {
    /// A command of which only the event is held.
    pub fn new(event: Event) -> Self {
        Self { event, calls: None, keep: None, waits_for: Vec::new(), watcher: None }
    }

    /// Whether it can be let go. If it has failed, its calls are abandoned.
    fn settle(&mut self) -> bool {
        /// The runtime never gives back its reference to the calls of a failed command, and leak checkers
        /// would report them. They are empty by then.
        static NEVER_RUN: Mutex<Vec<Arc<Calls>>> = Mutex::new(Vec::new());
        let Some(outcome) = self.event.outcome() else { return false };
        self.keep = None;
        if let Some(watcher) = self.watcher.take() {
            watcher.finished(&self.event, outcome);
        }
        // Intel's CPU runtime calls a failed command complete, but does not run it.
        if outcome.is_ok() && !self.calls.as_ref().is_some_and(|calls| calls.were_skipped()) {
            return true;
        }
        if let Some(calls) = self.calls.take() {
            calls.abandon();
            lock(&NEVER_RUN).push(calls);
        }
        self.waits_for.iter().all(|event| event.outcome().is_some())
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

static DRIVERS_GONE: AtomicBool = AtomicBool::new(false);

/// Whether the runtime can no longer be called: the loader has unloaded it, or this is a fork child of a
/// process that has queued commands.
pub fn is_orphaned() -> bool {
    DRIVERS_GONE.load(Ordering::Relaxed) || ORIGIN.get().is_some_and(|origin| !origin.is_here())
}

/// Notes that the loader is about to unload its drivers.
pub fn orphan() {
    DRIVERS_GONE.store(true, Ordering::Relaxed);
}

/// Holds `command` until it has finished.
pub fn track(command: Command) {
    ORIGIN.get_or_init(|| {
        // A signal handler can call `exit` while its thread is inside the runtime, and holds its locks.
        exit::at(Stage::FindFailures, || _ = (!reentry::is_inside()).then(sweep_for_exit));
        Origin::here()
    });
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

/// Lets go of finished commands at a cost that does not grow with the number of unfinished ones.
pub fn sweep_briefly() {
    let is_short = lock(&IN_FLIGHT).commands.len() < SHORTEST_FULL_SWEEP;
    if is_short { sweep() } else { _ = sweep_oldest() }
}

/// The same after every wait of the program's, which can afford to ask about only a few.
pub fn sweep_after_wait() {
    const FEW: usize = 16;
    if !is_orphaned() && (1..FEW).contains(&sweep_oldest()) {
        sweep();
    }
}

/// Whether any command is held.
pub fn any() -> bool {
    !lock(&IN_FLIGHT).commands.is_empty()
}

/// Lets go of every command that has finished.
pub fn sweep() {
    if is_orphaned() {
        return;
    }
    let _sweeping = Sweeping::begin();
    // The runtime is never called under our lock: it may call the program, which may call us.
    let mut commands = std::mem::take(&mut lock(&IN_FLIGHT).commands);
    commands.retain_mut(|command| !command.settle());
    let mut in_flight = lock(&IN_FLIGHT);
    commands.append(&mut in_flight.commands);
    in_flight.next_full_sweep = (commands.len() * 2).max(SHORTEST_FULL_SWEEP);
    in_flight.commands = commands;
}

/// Stops at the first unfinished command, and gives how many are left.
fn sweep_oldest() -> usize {
    let _sweeping = Sweeping::begin();
    let oldest = || lock(&IN_FLIGHT).commands.pop_front();
    while let Some(mut command) = oldest() {
        if !command.settle() {
            let commands = &mut lock(&IN_FLIGHT).commands;
            commands.push_front(command);
            return commands.len();
        }
    }
    0
}

/// Waits a moment for the commands that other threads have taken out to ask about.
fn sweep_for_exit() {
    const PATIENCE: Duration = Duration::from_millis(200);
    let started = Instant::now();
    while !is_orphaned() && SWEEPERS.load(Ordering::SeqCst) > 0 && started.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
    sweep();
}

static SWEEPERS: AtomicU32 = AtomicU32::new(0);

/// Counts a thread among the `SWEEPERS`.
struct Sweeping;

impl Sweeping {
    fn begin() -> Self {
        SWEEPERS.fetch_add(1, Ordering::SeqCst);
        Self
    }
}

impl Drop for Sweeping {
    fn drop(&mut self) {
        SWEEPERS.fetch_sub(1, Ordering::SeqCst);
    }
}
