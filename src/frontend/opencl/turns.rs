//! Running the commands of an out-of-order queue one at a time, so that each is counted alone.
//!
//! Each command waits for a user event of ours, and these are set in the order in which the commands become
//! ready. Barriers or wait lists would fix the order of enqueueing instead, which deadlocks if an earlier
//! command waits for the program and the program for a later one. Barriers also cost PoCL time for each
//! pending command.

use super::host_calls::Calls;
use super::watchdog;
use crate::backend::HostCall;
use crate::sys::opencl::Event;
use crate::sys::sync::lock;
use std::collections::LinkedList;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A command that the runtime has not submitted this long into its turn waits for something that we do not
/// know of, which may be another command's turn.
const SUBMISSION_PATIENCE: Duration = Duration::from_millis(50);
/// A command that runs this long may be polling memory for another's result.
const RUNNING_PATIENCE: Duration = Duration::from_secs(10);

/// The commands of one queue.
#[derive(Default)]
pub struct Turns(Mutex<State>);

#[derive(Default)]
struct State {
    last_id: u64,
    /// The command that has the turn.
    current: Option<(u64, Arc<Event>)>,
    /// Nodes are allocated in the enqueue call, so that a worker causes no page fault by adding one.
    ready: LinkedList<Ready>,
    /// How many [`Turn`]s exist.
    unfinished: usize,
    is_watched: bool,
}

struct Ready {
    id: u64,
    command: Arc<Event>,
    /// What runs at the start of its turn. This opens the command's gate.
    opening: Arc<Calls>,
}

/// One command's claim to a turn. Dropping it ends the turn, if that has begun.
pub struct Turn {
    turns: Arc<Turns>,
    id: u64,
}

impl Turns {
    /// A claim for `command`, and the call to make once nothing but its gate holds it back.
    pub fn claim(self: &Arc<Self>, command: Event, opening: Arc<Calls>) -> (Turn, HostCall) {
        let mut state = lock(&self.0);
        state.last_id += 1;
        state.unfinished += 1;
        let (id, was_watched) = (state.last_id, std::mem::replace(&mut state.is_watched, true));
        drop(state);
        if !was_watched {
            self.watch();
        }
        let (turns, mut node) =
            (Arc::clone(self), LinkedList::from([Ready { id, command: command.into(), opening }]));
        let when_ready = move |_| {
            lock(&turns.0).ready.append(&mut node);
            turns.advance(None, false);
        };
        (Turn { turns: Arc::clone(self), id }, Box::new(when_ready))
    }

    /// If the turn is that of `ending`, or nobody's for `None`, gives it to the next command that is ready.
    fn advance(&self, ending: Option<u64>, follows_end: bool) {
        let mut state = lock(&self.0);
        if state.current.as_ref().map(|&(id, _)| id) != ending {
            return;
        }
        let next = state.ready.pop_front();
        let current = next.as_ref().map(|next| (next.id, Arc::clone(&next.command)));
        let ended = std::mem::replace(&mut state.current, current);
        drop(state);
        drop(ended);
        next.inspect(|next| next.opening.run_all(follows_end));
    }

    /// Has a turn taken from a command that keeps it too long. Launches that then run together are marked.
    fn watch(self: &Arc<Self>) {
        let (turns, mut seen) = (Arc::clone(self), (0, Instant::now()));
        watchdog::add(Box::new(move || {
            let mut state = lock(&turns.0);
            let Some((id, command)) = state.current.clone() else {
                state.is_watched = state.unfinished > 0;
                return state.is_watched;
            };
            drop(state);
            if seen.0 != id {
                seen = (id, Instant::now());
            }
            let waited = seen.1.elapsed();
            let is_stuck = || command.is_queued() || command.outcome().is_some();
            if waited > RUNNING_PATIENCE || (waited > SUBMISSION_PATIENCE && is_stuck()) {
                turns.advance(Some(id), false);
            }
            true
        }));
    }
}

impl Turn {
    /// The call that ends the turn, for the command that follows the program's.
    pub fn into_call(self) -> HostCall {
        Box::new(move |follows_end| self.turns.advance(Some(self.id), follows_end))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.advance(Some(self.id), false);
        lock(&self.turns.0).unfinished -= 1;
    }
}
