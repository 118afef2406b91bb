//! What goes on a queue around one of the program's commands.

use super::host_calls::Calls;
use super::placement::{Next, Placement, Site};
use super::queues::{self, Facts, Previous, QueueState};
use super::quirks::Blocking;
use super::quirks::nvidia::UncheckedLaunch;
use super::relay::Relay;
use super::request::{BlockedOn, Kind, Request};
use super::window_ends::WindowEnd;
use super::{callbacks, cleanup, in_flight, reentry, stamps, user_events};
use crate::backend::{HostCall, Position};
use crate::model::counter::Measurement;
use crate::model::error::{Error, Result};
use crate::session::{Command, Correction, Enqueued, Session, StampReceiver};
use crate::sys::opencl::{self, Code, Event, WaitList};
use crate::sys::patient_lock::Entry;
use crate::sys::process::monotonic_ns;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// The queue of a request.
pub struct Target<'a> {
    pub session: &'static Session,
    pub state: &'a QueueState,
    pub facts: &'a Facts,
}

impl Target<'_> {
    fn site(&self, is_alone: bool) -> Site {
        let Facts { queue, quirks, .. } = *self.facts;
        // A CPU's out-of-order queue is serialized by turns. Elsewhere a driver's own commands need barriers,
        // unless a user event is open: an earlier command may then be waiting for the program, and the program
        // for this one.
        let is_ordered = !queue.is_out_of_order()
            || (!quirks.is_cpu && self.session.settings.serialize && !user_events::any_open());
        let has_own_lane = !is_ordered || (quirks.is_cpu && !is_alone);
        let site = Site::ordered(queue, quirks);
        Site { is_ordered, lane: if has_own_lane { queues::own_lane() } else { site.lane }, ..site }
    }
}

/// How the host calls ahead of a command come to run.
enum Opening {
    /// There are none, or a command of ours that is already in the queue runs them.
    Enqueued,
    /// Such a command runs them, once this has been connected to the wait list.
    Relayed(Relay),
    /// They open a gate that the command waits for, and must be run once nothing else holds it back.
    Gated(Arc<Calls>),
}

/// An enqueue call, with the positions on either side of its command.
pub struct QueuedCommand<'a, 'r> {
    target: &'a Target<'a>,
    request: &'a mut Request<'r>,
    site: Site,
    /// The program's wait list, and the ends of the windows of its events.
    wait: WaitList<'a>,
    unchecked: Option<&'a UncheckedLaunch>,
    /// Why nothing can be put ahead of the command.
    obstacle: Option<Error>,
    /// Our command at the end of the queue, if this one's opening calls could run in it.
    previous_end: Option<(Arc<Calls>, Event)>,
    before: Placement<'a>,
    opening: Opening,
    /// The command's event, if it has been enqueued and anyone needs that.
    event: Option<Event>,
    /// When the session asked for its stamps, if it did, and where they go.
    stamps_asked_ns: Option<u64>,
    stamp_receiver: Option<(bool, StampReceiver)>,
    after: Option<Placement<'static>>,
    entry: Entry<'a, Previous>,
}

impl<'a, 'r> QueuedCommand<'a, 'r> {
    /// `entry` is the hold on the queue's lock, and `previous` what the last holder left.
    pub fn new(
        target: &'a Target<'a>,
        request: &'a mut Request<'r>,
        wait: WaitList<'a>,
        (entry, previous): (Entry<'a, Previous>, Option<Previous>),
        unchecked: Option<&'a UncheckedLaunch>,
    ) -> Self {
        let site = target.site(entry.entered_alone && request.kind != Kind::Spread);
        let (previous, previous_end) = match previous {
            Some(Previous::Stamped(event)) => (Some(event), None),
            Some(Previous::WindowEnd(calls, event)) => (None, calls.upgrade().map(|calls| (calls, event))),
            None => (None, None),
        };
        let next = Next {
            previous,
            may_delay: target.session.settings.serialize,
            may_overlap: site.quirks.is_cpu
                && (site.lane != site.queue.key() as u64 || queues::are_several()),
            is_stamped: site.queue.has_profiling(),
            ..Next::default()
        };
        let ignores_us = match request.kind {
            Kind::Spread => true,
            Kind::Unknown => site.queue.is_out_of_order() || !site.quirks.is_cpu,
            Kind::Device | Kind::Open => false,
        };
        Self {
            target,
            request,
            site,
            wait,
            unchecked,
            obstacle: ignores_us.then(|| Error::state("the command cannot be made to wait for ours")),
            previous_end,
            before: Placement::new(site, wait, Some(next)),
            opening: Opening::Enqueued,
            event: None,
            stamps_asked_ns: None,
            stamp_receiver: None,
            after: None,
            entry,
        }
    }

    /// Says why the command cannot be measured. Windows that it may run in are marked.
    pub fn put_nothing_ahead(&mut self, reason: Error) {
        self.obstacle = Some(reason);
    }

    fn next(&mut self) -> &mut Next {
        self.before.next.get_or_insert_default()
    }

    /// Arranges for `calls` to run just before the command, which must wait for what is added to `gates`.
    fn place_opening(&mut self, calls: Vec<HostCall>, gates: &mut Vec<Event>) -> Result<Opening, Code> {
        let Site { queue, quirks, .. } = self.site;
        if queue.is_out_of_order() && quirks.is_cpu && quirks.has_workers {
            let gate = queue.user_event()?;
            gates.push(gate.clone());
            return Ok(Opening::Gated(Calls::new(calls, Some(gate))));
        }
        let Err(calls) = self.join_previous_end(calls) else { return Ok(Opening::Enqueued) };
        let is_deferred = || queue.retain_events(self.wait).iter().any(|event| event.outcome().is_none());
        if quirks.hangs_on_deferred_commands && is_deferred() {
            return Err(opencl_sys::CL_INVALID_OPERATION);
        }
        let may_wait_for_program = || match quirks.locks_busy_events {
            // Such a runtime cannot be asked, and starts another queue's command only once that is flushed.
            true => !queue.owns_all(self.wait) || user_events::any_open(),
            false => user_events::any_open() && is_deferred(),
        };
        let needs_relay =
            quirks.is_cpu && !quirks.runs_only_when_asked && !self.wait.is_empty() && may_wait_for_program();
        let mut relay = needs_relay.then(|| Relay::new(&self.site)).transpose()?;
        let wait = relay.as_ref().map_or(self.wait, |relay| relay.stand_in().as_list());
        let command = self.site.enqueue_calls(calls, wait, |_| ())?;
        if let Some(relay) = &mut relay {
            relay.calls = Arc::downgrade(&command.calls);
        }
        // An in-order queue has this wait anyway. Naming it makes `Site::guard` keep the program's event, should
        // that fail, until ours has finished.
        if queue.is_out_of_order() || (relay.is_some() && quirks.frees_failed_events_early) {
            gates.push(command.event);
        }
        Ok(relay.map_or(Opening::Enqueued, Opening::Relayed))
    }

    /// Has the command that ends the previous window run `calls` too, which saves a command and a read.
    fn join_previous_end(&mut self, calls: Vec<HostCall>) -> Result<(), Vec<HostCall>> {
        // A callback that has moved behind that command would be timed as part of this one.
        let may_call_back = self.site.quirks.callbacks_delay_commands && callbacks::any_on_events();
        match self.previous_end.take() {
            // The calls of a command that has failed never run.
            Some((end, event)) if self.wait.is_empty() && !may_call_back && event.outcome().is_none() => {
                end.follow_with(calls)
            }
            _ => Err(calls),
        }
    }

    /// For a command that has nothing of ours around it: marks every window from now until it is over.
    fn report_unguarded(&mut self) {
        if let Some(progress) = self.before.next_command().and_then(|next| next.progress()) {
            self.target.facts.report_running(queues::own_lane(), progress);
        }
    }

    /// Makes the program's call behind `gates`, and says whether it succeeded.
    fn call(&mut self, gates: &[Event], has_opening: bool) -> bool {
        let Site { queue, quirks, .. } = self.site;
        let is_split = self.request.is_blocking && quirks.blocking != Blocking::Unknown;
        let next = self.before.next.get_or_insert_default();
        // An unmeasured command on a CPU is remembered by its event. See `QueueState::note_unreported`.
        let is_for_us = is_split
            || next.stamp_slot.is_some()
            || self.stamps_asked_ns.is_some()
            || next.may_overlap
            || queue.is_out_of_order()
            || !self.wait.is_empty()
            || (quirks.is_cpu && (!has_opening || quirks.outlives_failures || quirks.compiles_at_launch));
        let mut raw = null_mut();
        let place = if is_for_us || !self.request.event.is_null() { &raw mut raw } else { null_mut() };
        let (request, site) = (&mut *self.request, self.site);
        self.wait.with(gates, |wait| {
            // With no workers, a native kernel runs inside the call, and may launch kernels of its own.
            let runs_program =
                request.kind == Kind::Open && !quirks.has_workers && !quirks.runs_only_when_asked;
            let mut call = || (request.call)(wait, place, request.is_blocking && !is_split);
            let succeeded = if runs_program { reentry::as_program(call) } else { call() };
            if succeeded && !raw.is_null() {
                // SAFETY: the runtime has given us this reference, and the request's maker vouches for the
                // program's place.
                let event = self.event.insert(unsafe { request.share_event(raw) });
                request.blocked_on = is_split.then(|| BlockedOn(queue, quirks.blocking, event.clone()));
                if quirks.frees_failed_events_early && !wait.is_empty() && user_events::any_open() {
                    site.guard(event, wait);
                }
            }
            succeeded
        })
    }

    /// Enqueues what goes behind the command, and lets it start.
    pub fn finish(mut self) {
        let opening = std::mem::replace(&mut self.opening, Opening::Enqueued);
        let (mut turn, mut when_ready) = (None, None);
        let mut connected = Ok(());
        match (opening, &self.event) {
            (Opening::Gated(calls), Some(event)) => {
                if self.target.session.settings.serialize && self.request.kind == Kind::Device {
                    let (claimed, call) = self.target.state.turns.claim(event.clone(), calls);
                    (turn, when_ready) = (Some(claimed.into_call()), Some(call));
                } else {
                    when_ready = Some(Box::new(move |_| calls.run_all(false)) as HostCall);
                }
            }
            (Opening::Relayed(relay), Some(_)) => {
                let own_queue = self.target.state.own_queue(self.site.queue, &self.site.quirks);
                connected = own_queue.and_then(|own_queue| relay.connect(&self.site, own_queue, self.wait));
                // No callback comes if the wait list fails, and our command would hold the queue.
                cleanup::release_when_finished();
            }
            _ => {}
        }
        let is_measured = self.after.is_some();
        let closed = self.place_closing(turn);
        if connected.and(closed).is_err() {
            self.report_unguarded();
        }
        if when_ready.is_some_and(|call| self.call_when_ready(call).is_err()) {
            self.report_unguarded();
        }
        let (unfinished, may_overlap) = (self.next().unfinished.take(), self.next().may_overlap);
        let Some(event) = self.event else { return };
        if let (Some(asked_ns), Some((is_first, receiver))) = (self.stamps_asked_ns, self.stamp_receiver) {
            self.target.facts.await_stamps((event.clone(), asked_ns..monotonic_ns()), is_first, receiver);
        }
        match unfinished {
            Some(unfinished) => unfinished.until(&event, &self.site.quirks),
            None if self.site.quirks.is_cpu && !is_measured && !may_overlap => {
                self.target.state.note_unreported(self.target.facts, event);
            }
            None => {}
        }
    }

    /// Enqueues what the back end wants behind the command. `then` runs after its calls.
    fn place_closing(&mut self, then: Option<HostCall>) -> Result<(), Code> {
        let (calls, has_native_commands) = match &mut self.after {
            Some(after) => (std::mem::take(&mut after.calls), after.has_native_commands),
            None => (Vec::new(), false),
        };
        if !calls.is_empty() || then.is_some() {
            let (site, event) = (self.site, self.event.as_ref());
            let wait = event.filter(|_| site.queue.is_out_of_order()).map_or(WaitList::EMPTY, Event::as_list);
            let mut end = None;
            let command = site.enqueue_calls(calls, wait, |calls| {
                let held_by_program = event.filter(|_| !self.request.event.is_null());
                end = held_by_program
                    .map(|event| WindowEnd::register(event.clone(), site, calls, !has_native_commands));
                if let Some(event) = event.filter(|_| site.quirks.is_cpu && site.quirks.outlives_failures) {
                    calls.measure(event.clone());
                }
                if let Some(then) = then {
                    let _ = calls.follow_with(vec![then]);
                }
            })?;
            if let Some(end) = end.as_ref().filter(|_| site.quirks.runs_inside_completion) {
                // Otherwise the host call would be the one to release the program's event.
                let keep = Some(Arc::clone(end) as _);
                in_flight::track(in_flight::Command {
                    keep,
                    ..in_flight::Command::new(command.event.clone())
                });
            }
            if let Some(end) = end.filter(|_| self.entry.is_alone()) {
                end.done.get_or_init(|| command.gate.unwrap_or_else(|| command.event.clone()));
            }
            let can_be_joined = !site.queue.is_out_of_order() && !has_native_commands;
            self.entry.handover =
                can_be_joined.then(|| Previous::WindowEnd(Arc::downgrade(&command.calls), command.event));
        }
        if let Some(mut after) = self.after.take().filter(|after| !after.gates.is_empty()) {
            self.entry.handover = None;
            after.submit()?;
        }
        Ok(())
    }

    /// Has `call` run once the command's wait list, and any barrier ahead of it, have completed.
    fn call_when_ready(&self, call: HostCall) -> Result<(), Code> {
        let barriers = &self.target.state.barriers;
        let enqueued = barriers.enqueued.load(Ordering::Relaxed);
        if self.wait.is_empty() && barriers.completed.load(Ordering::Relaxed) == enqueued {
            call(false);
            return Ok(());
        }
        let barriers = Arc::clone(barriers);
        let note_passed = move |_| _ = barriers.completed.fetch_max(enqueued, Ordering::Relaxed);
        self.site.enqueue_calls(vec![Box::new(note_passed), call], self.wait, |_| ()).map(drop)
    }
}

impl Command for QueuedCommand<'_, '_> {
    fn before(&mut self) -> Result<&mut dyn Position> {
        self.obstacle.clone().map_or(Ok(&mut self.before), Err)
    }

    fn enqueue(&mut self) -> Enqueued {
        let (calls, mut gates) =
            (std::mem::take(&mut self.before.calls), std::mem::take(&mut self.before.gates));
        let has_opening = !calls.is_empty();
        let placed = if has_opening { self.place_opening(calls, &mut gates) } else { Ok(Opening::Enqueued) };
        if placed.is_err() || self.obstacle.is_some() {
            self.report_unguarded();
        }
        self.unchecked.inspect(|launch| launch.await_gates(&mut gates));
        if !self.call(&gates, has_opening) {
            return Enqueued::Refused;
        }
        self.unchecked.inspect(|launch| launch.note_accepted());
        if let (Some(slot), Some(event)) = (self.next().stamp_slot.take(), &self.event) {
            slot.get_or_init(|| event.clone());
            self.entry.handover = Some(Previous::Stamped(event.clone()));
        }
        placed.map_or_else(
            |code| Enqueued::Alone(opencl::explain(code)),
            |opening| {
                self.opening = opening;
                Enqueued::Yes
            },
        )
    }

    fn after(&mut self) -> &mut dyn Position {
        self.after.insert(Placement::new(self.site, WaitList::EMPTY, None))
    }

    fn correction(&mut self, is_first: bool) -> Option<Correction> {
        // The thread that had the lock did not expect us, so its command may be in this window unreported.
        let is_doubtful = self.site.quirks.is_cpu && !self.entry.entered_alone;
        let may_compile = is_first && stamps::can_tell_compilation(&self.site.quirks);
        let compiled =
            self.event.as_ref().filter(|_| may_compile && self.request.kind == Kind::Device).cloned();
        let is_needed = is_doubtful || compiled.is_some();
        let correct = move |mut measured: Measurement| {
            if let (Some(event), Some(window), true) = (&compiled, measured.span, measured.loaded_code) {
                measured.compile_ns = stamps::compile_ns(window, event);
            }
            if is_doubtful { measured.overlapped() } else { measured }
        };
        is_needed.then(|| Box::new(|result: Result<Measurement>| result.map(correct)) as _)
    }

    fn ask_for_stamps(&mut self) -> bool {
        self.stamps_asked_ns = self.request.is_stamped(self.target.facts).then(monotonic_ns);
        self.stamps_asked_ns.is_some()
    }

    fn when_stamped(&mut self, is_first: bool, receiver: StampReceiver) {
        self.stamp_receiver = Some((is_first, receiver));
    }
}
