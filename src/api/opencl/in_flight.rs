//! The commands that we have enqueued and that have not finished.
//!
//! We hold each one's event until its status is final, because PoCL 3 aborts when a command fails and
//! nobody holds its event. Failure is found by asking: no runtime reports it reliably by callback.

use crate::sys::opencl::{Event, HostCall};
use crate::sys::process::Origin;
use crate::sys::sync::lock;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

/// A back end's host call.
pub type Call = Box<dyn FnOnce() + Send>;

/// One that is told whether it follows the end of a window.
pub type OpeningCall = Box<dyn FnOnce(bool) + Send>;

/// The host calls of one command.
pub struct Calls {
    /// Taken when they start to run.
    waiting: Mutex<Option<Waiting>>,
    /// A user event that holds the queue until the calls have run.
    gate: Option<Event>,
    /// An earlier command that stands in for the wait list, where a failure does not stop the calls.
    pub precondition: OnceLock<Event>,
}

struct Waiting {
    calls: Vec<Call>,
    follower: Option<OpeningCall>,
}

impl Calls {
    /// `gate` is completed once the calls have run, or are known never to run.
    pub fn new(calls: Vec<Call>, gate: Option<Event>) -> Arc<Self> {
        Arc::new(Self {
            waiting: Mutex::new(Some(Waiting { calls, follower: None })),
            gate,
            precondition: OnceLock::new(),
        })
    }

    /// Has `call` run after these, in the same command. It is given back if they have started.
    pub fn follow_with(&self, call: OpeningCall) -> Result<(), OpeningCall> {
        match &mut *lock(&self.waiting) {
            Some(Waiting { follower: place @ None, .. }) => *place = Some(call),
            _ => return Err(call),
        }
        Ok(())
    }

    /// Drops the calls that have not run, which reports their windows as lost.
    pub fn abandon(&self) {
        self.settle(drop);
    }

    fn settle(&self, how: fn(Waiting)) {
        /// Opens the gate even if a call panics.
        struct Opener<'a>(Option<&'a Event>);
        impl Drop for Opener<'_> {
            fn drop(&mut self) {
                self.0.inspect(|gate| gate.complete());
            }
        }
        let Some(waiting) = lock(&self.waiting).take() else { return };
        let _opener = Opener(self.gate.as_ref());
        how(waiting);
    }
}

impl HostCall for Calls {
    fn run(&self) {
        if self.precondition.get().is_some_and(|event| matches!(event.outcome(), Some(Err(_)))) {
            return self.abandon();
        }
        self.settle(|Waiting { calls, follower }| {
            calls.into_iter().for_each(|call| call());
            follower.into_iter().for_each(|call| call(true));
        });
    }
}

/// One of our commands.
pub struct Command {
    /// Its event.
    pub event: Event,
    /// What is abandoned if it fails.
    pub calls: Option<Arc<Calls>>,
    /// What a back end watches it through, if it is the program's.
    pub _watched: Option<Arc<OnceLock<Event>>>,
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

static DRIVERS_GONE: AtomicBool = AtomicBool::new(false);

/// Whether the runtime can no longer be called: the loader has unloaded it, or this is a fork child of a
/// process that has queued commands.
pub fn is_orphaned() -> bool {
    DRIVERS_GONE.load(Ordering::Relaxed) || ORIGIN.get().is_some_and(|origin| !origin.is_here())
}

/// Notes that the loader is about to unload its drivers.
#[cfg(feature = "interpose")]
pub fn orphan() {
    DRIVERS_GONE.store(true, Ordering::Relaxed);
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

/// Holds `slot` until the command in it has finished.
#[cfg(feature = "interpose")]
pub fn keep_watched(slot: Arc<OnceLock<Event>>) {
    if let Some(event) = slot.get().cloned() {
        track(Command { event, calls: None, _watched: Some(slot) });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Delivery;
    use crate::model::error::ErrorKind;
    use std::sync::mpsc;

    #[test]
    fn a_panic_in_one_call_loses_the_windows_behind_it() {
        let (sender, results) = mpsc::channel();
        let delivery = Delivery::new(move |result| sender.send(result).unwrap());
        let calls = Calls::new(vec![Box::new(|| panic!("first")), Box::new(|| drop(delivery))], None);
        assert!(std::panic::catch_unwind(|| calls.run()).is_err());
        assert_eq!(results.try_recv().unwrap().unwrap_err().kind(), ErrorKind::Lost);
    }

    #[test]
    fn one_call_can_follow_and_only_until_they_start() {
        let (sender, order) = mpsc::channel();
        let note = |name| {
            let sender = sender.clone();
            move |follows| sender.send((name, follows)).unwrap()
        };
        let end = note("end");
        let calls = Calls::new(vec![Box::new(move || end(false))], None);
        assert!(calls.follow_with(Box::new(note("begin"))).is_ok());
        assert!(calls.follow_with(Box::new(note("second"))).is_err());
        calls.run();
        assert!(calls.follow_with(Box::new(note("late"))).is_err());
        assert_eq!(Vec::from_iter(order.try_iter()), [("end", false), ("begin", true)]);
    }
}
