//! The host calls that one command of ours runs.

use crate::backend::HostCall;
use crate::sys::opencl::{Event, HostWork};
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};

/// Calls that run once or are dropped, whichever thread gets to them first.
///
/// The emptied lists stay here. Freeing them on a worker would contend with the enqueueing thread's allocations.
pub struct Calls {
    /// Locked while they run, so that whoever finds it empty knows that they have finished.
    first: Mutex<Vec<HostCall>>,
    rest: Mutex<Rest>,
}

#[derive(Default)]
struct Rest {
    /// Calls that were added to the command after it was enqueued.
    followers: Vec<HostCall>,
    /// Set once the command has got too far to take more.
    is_closed: bool,
    /// A command that stands in for the wait list, on a runtime that calls back even after a failure.
    precondition: Option<Event>,
    /// The command whose window the first calls end, on a runtime that runs them even after it has failed.
    measured: Option<Event>,
    gate: Option<Opener>,
}

/// Completes a user event when it is dropped, even by a panic.
pub struct Opener(pub Event);

impl Drop for Opener {
    fn drop(&mut self) {
        self.0.complete();
    }
}

impl Calls {
    /// `gate` is a user event, which is completed once the calls have run or are known never to run.
    pub fn new(calls: Vec<HostCall>, gate: Option<Event>) -> Arc<Self> {
        let rest = Rest { gate: gate.map(Opener), ..Rest::default() };
        Arc::new(Self { first: Mutex::new(calls), rest: Mutex::new(rest) })
    }

    /// Has `followers` run after these calls, in the same command. They are given back if it is too late.
    pub fn follow_with(&self, mut followers: Vec<HostCall>) -> Result<(), Vec<HostCall>> {
        match &mut *lock(&self.rest) {
            rest if rest.is_closed => return Err(followers),
            rest if rest.followers.is_empty() => rest.followers = followers,
            rest => rest.followers.append(&mut followers),
        }
        Ok(())
    }

    /// Has the calls dropped, and not run, unless `command` has succeeded by then.
    pub fn require(&self, command: Event) {
        lock(&self.rest).precondition = Some(command);
    }

    /// Has the calls dropped if `command` has failed by then. Their followers still run.
    pub fn measure(&self, command: Event) {
        lock(&self.rest).measured = Some(command);
    }

    /// Runs the calls now, ahead of their command, and leaves the followers and the gate to it.
    pub fn run_early(&self) {
        self.run_first(false);
    }

    /// Whether the calls have run, or have been dropped.
    pub fn have_run(&self) -> bool {
        lock(&self.first).is_empty()
    }

    /// For calls whose command has finished: whether that was a native kernel which did not run them. Calls with
    /// a gate are run by a callback, which may come later.
    pub fn were_skipped(&self) -> bool {
        let rest = lock(&self.rest);
        !rest.is_closed && rest.gate.is_none()
    }

    /// Runs the calls and their followers, and opens the gate. `follows_end` is the argument of [`HostCall`].
    pub fn run_all(&self, follows_end: bool) {
        struct AbandonOnPanic<'a>(&'a Calls);
        impl Drop for AbandonOnPanic<'_> {
            fn drop(&mut self) {
                if std::thread::panicking() {
                    self.0.abandon();
                }
            }
        }
        let _abandon_on_panic = AbandonOnPanic(self);
        let ran_here = self.run_first(follows_end);
        let mut rest = self.close();
        rest.followers.drain(..).for_each(|call| call(ran_here));
        lock(&self.rest).followers = rest.followers;
        drop(rest.gate);
    }

    /// Drops the calls that have not run, which reports their windows as lost, and opens the gate.
    pub fn abandon(&self) {
        let first = std::mem::take(&mut *lock(&self.first));
        drop(first);
        drop(self.close());
    }

    /// Gives whether any call was still to run.
    fn run_first(&self, follows_end: bool) -> bool {
        let mut first = lock(&self.first);
        let any = !first.is_empty();
        first.drain(..).for_each(|call| call(follows_end));
        any
    }

    fn close(&self) -> Rest {
        std::mem::replace(&mut *lock(&self.rest), Rest { is_closed: true, ..Rest::default() })
    }
}

impl HostWork for Calls {
    fn run(&self) {
        let mut rest = lock(&self.rest);
        let (precondition, measured) = (rest.precondition.take(), rest.measured.take());
        drop(rest);
        if measured.is_some_and(|command| !self.have_run() && matches!(command.outcome(), Some(Err(_)))) {
            let first = std::mem::take(&mut *lock(&self.first));
            drop(first);
        }
        match precondition {
            Some(command) if command.outcome() != Some(Ok(())) => self.abandon(),
            _ => self.run_all(false),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Delivery;
    use crate::model::error::ErrorKind;
    use std::sync::mpsc::{self, Sender};

    fn note(sender: &Sender<(&'static str, bool)>, name: &'static str) -> Vec<HostCall> {
        let sender = sender.clone();
        vec![Box::new(move |follows_end| sender.send((name, follows_end)).unwrap())]
    }

    #[test]
    fn a_panic_in_one_call_loses_the_windows_behind_it() {
        let (sender, results) = mpsc::channel();
        let mut deliveries = [sender.clone(), sender]
            .map(|sender| Delivery::new(move |result| sender.send(result).unwrap()))
            .into_iter()
            .map(|delivery| Box::new(|_| drop(delivery)) as HostCall);
        let calls = Calls::new(vec![Box::new(|_| panic!("first")), deliveries.next().unwrap()], None);
        assert!(calls.follow_with(deliveries.collect()).is_ok());
        assert!(std::panic::catch_unwind(|| calls.run()).is_err());
        assert_eq!(
            Vec::from_iter(results.try_iter().map(|lost| lost.unwrap_err().kind())),
            [ErrorKind::Lost; 2]
        );
    }

    #[test]
    fn calls_can_follow_only_until_the_command_has_run() {
        let (sender, order) = mpsc::channel();
        let calls = Calls::new(note(&sender, "end"), None);
        assert!(calls.follow_with(note(&sender, "begin")).is_ok());
        calls.run();
        assert!(calls.follow_with(note(&sender, "late")).is_err());
        assert_eq!(Vec::from_iter(order.try_iter()), [("end", false), ("begin", true)]);
    }

    #[test]
    fn a_follower_does_not_share_a_read_that_was_made_early() {
        let (sender, order) = mpsc::channel();
        let calls = Calls::new(note(&sender, "end"), None);
        calls.run_early();
        assert!(calls.have_run() && calls.follow_with(note(&sender, "begin")).is_ok());
        calls.run();
        assert_eq!(Vec::from_iter(order.try_iter()), [("end", false), ("begin", false)]);
    }
}
