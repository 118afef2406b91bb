//! The path of every command through the session: number it, filter it, measure it, record it.

use super::activities::{Activities, Begun};
use super::command::{Command, Correction, Enqueued, Repeatable, Shape, Stamps, Work};
use super::numbering::{KernelLog, Kernels};
use super::phase::Phase;
use super::repeat::{Repeater, Turn};
use super::sampling::Sampling;
use super::settings::Settings;
use super::tally::{Taken, Tallies};
use crate::backend::{Delivery, Flush, OtherWork, Purpose};
use crate::device::{Profiler, Selection};
use crate::model::counter::{Measurement, Span};
use crate::model::error::Result;
use crate::model::event::{self, Direction, Event, Facts, Kernel, Launch, Transfer, Wait};
use crate::sys::exit;
use std::sync::{Arc, OnceLock};

/// The counters and kernels of one device.
pub struct DeviceSession {
    pub(super) profiler: Arc<Profiler>,
    /// Opened only when needed: a process whose kernels are all left out must not take a GPU's sampler.
    counters: OnceLock<Counters>,
    /// Started by the first launch that is measured, if it is asked for and can be had.
    sampling: OnceLock<Option<Arc<Sampling>>>,
    pub(super) kernels: Kernels,
    /// Set if launches may be repeated.
    repeater: Option<Repeater>,
    settings: &'static Settings,
    activities: &'static Activities,
    tallies: &'static Tallies,
    /// The device without its counters.
    identity: Arc<event::Device>,
}

struct Counters {
    selection: Selection,
    description: Arc<event::Device>,
    /// Whether a launch needs no window, if its own stamps can time it.
    needs_only_stamps: bool,
}

/// A launch that has been enqueued, and has no result yet.
struct Numbered {
    kernel: Arc<Kernel>,
    number: u64,
    queue: u32,
    first: bool,
    /// Puts in the readings of passes that were counted apart from it.
    with_passes: Option<Correction>,
}

impl DeviceSession {
    /// It opens nothing yet.
    pub(super) fn new(
        profiler: &Arc<Profiler>,
        settings: &'static Settings,
        activities: &'static Activities,
        tallies: &'static Tallies,
    ) -> Self {
        Self {
            profiler: Arc::clone(profiler),
            counters: OnceLock::new(),
            sampling: OnceLock::new(),
            kernels: Kernels::default(),
            repeater: settings.repeat.map(Repeater::new),
            settings,
            activities,
            tallies,
            identity: activities.device(profiler),
        }
    }

    /// Has `command` enqueued. If it is a launch that passes the filters, it is measured and recorded as one
    /// of the queue with this number. Otherwise it is kept out of the launches that are, and recorded if it
    /// is a transfer.
    pub fn submit(&'static self, queue: u32, work: Work<'_>, command: &mut dyn Command) {
        self.repeater.as_ref().inspect(|repeater| repeater.await_device());
        let (name, symbol, shape, repeatable) = match work {
            Work::Launch { name, symbol, shape, repeatable } => (name, symbol, shape, repeatable),
            Work::Transfer { call, direction } => return self.transfer(queue, call, direction, command),
            Work::Other => {
                self.pass_unmeasured(command, false);
                return;
            }
        };
        let Settings { kernels, launches, job, matches, .. } = self.settings;
        let log = self.kernels.log(name, || {
            kernels.admit_with_symbol(name, symbol)
                && job.admits_kernel(name, symbol)
                && job.admits_device(self.profiler.id())
        });
        let Phase { range, is_counted } = Phase::current(self.settings);
        // rocprof's two counts go on whatever else leaves the launch out.
        let mut taken = Taken::default();
        let is_in_range = taken.is_next_in(&job.dispatches, || Arc::clone(&self.tallies.dispatches));
        let is_iteration =
            log.is_wanted && taken.is_next_in(&job.iterations, || log.iterations(shape().build));
        let is_candidate = is_counted && is_in_range && is_iteration;
        // A filter on numbers needs the number before the launch is made. A launch that is left out uses one up
        // too, so that a launch has the same number whatever is counted.
        let is_sure = is_candidate && launches.is_everything() && matches.is_everything();
        let mut reserved = (log.is_wanted && !is_sure).then(|| log.reserve_number());
        let number = reserved.as_ref().map(|reserved| reserved.number);
        let is_chosen = is_candidate
            && number.is_none_or(|number| launches.admit(number))
            && taken.is_next_in(matches, || Arc::clone(&self.tallies.matches));
        let was_accepted = if is_chosen {
            self.measure(queue, &log, number, (name, shape, range), (command, repeatable))
        } else {
            let was_accepted = self.pass_unmeasured(command, true);
            if was_accepted {
                self.note_filtered(&log, name, shape);
            }
            was_accepted
        };
        if !was_accepted {
            taken.give_back();
        }
        if let Some(reserved) = &mut reserved {
            reserved.is_used = was_accepted;
        }
    }

    /// Delivers the results that are ready.
    pub fn flush(&self, wait: Flush) {
        if let Some(Counters { selection, .. }) = self.counters.get() {
            selection.set().flush(wait);
            selection.passes().iter().flat_map(|passes| passes.sets()).for_each(|set| set.flush(wait));
        }
    }

    /// Leaves what the calling thread does out of the counts, until the guards are dropped.
    pub(super) fn exclude_calling_thread(&self, guards: &mut Vec<Box<dyn Send>>) {
        if let Some(counters) = self.counters.get() {
            counters.selection.set().exclude(OtherWork::CallingThread(guards));
        }
    }

    pub(super) fn sampling(&self) -> Option<&Sampling> {
        self.sampling.get()?.as_deref()
    }

    fn open_counters(&self) -> &Counters {
        self.counters.get_or_init(|| {
            let Settings { counters, serialize, pass, .. } = self.settings;
            let purpose = if *serialize { Purpose::Launches } else { Purpose::FreeLaunches };
            let selection = match self.repeater.is_some() && *serialize && pass.is_none() {
                true => Selection::open_in_passes(&self.profiler, counters),
                false => Selection::open(&self.profiler, counters, purpose, *pass),
            };
            exit::run_before_loaded_libraries();
            let needs_only_stamps = !selection.has_counters()
                && (self.settings.is_time_only || self.profiler.capabilities().needs_timestamps);
            let description = selection.resolution().describe(&self.profiler).into();
            Counters { selection, description, needs_only_stamps }
        })
    }

    fn transfer(
        &self,
        queue: u32,
        call: &str,
        direction: &dyn Fn() -> (Direction, Option<u64>),
        command: &mut dyn Command,
    ) {
        let Phase { range, is_counted } = Phase::current(self.settings);
        let is_stamped = is_counted && command.ask_for_stamps();
        if self.pass_unmeasured(command, false) && is_counted {
            let ((direction, bytes), device) = (direction(), Arc::clone(&self.identity));
            let (call, range) = (call.into(), range.unwrap_or_default());
            let transfer = Transfer { call, direction, bytes, device, queue, span: None, range };
            self.activities.add_transfer(transfer, is_stamped.then_some(command));
        }
    }

    /// Gives whether the runtime took the command.
    fn pass_unmeasured(&self, command: &mut dyn Command, is_kernel: bool) -> bool {
        // With only time to measure there are no counts to keep it out of.
        if !self.settings.is_time_only
            && let Ok(position) = command.before()
        {
            // Work that can run beside another lane's may still be running at the first launch.
            let may_overlap = position.next_command().is_some_and(|next| next.progress().is_some());
            if let Some(counters) = if may_overlap { Some(self.open_counters()) } else { self.counters.get() }
            {
                let work = if is_kernel { OtherWork::Kernel(position) } else { OtherWork::Command(position) };
                counters.selection.set().exclude(work);
            }
        }
        !matches!(command.enqueue(), Enqueued::Refused)
    }

    fn note_filtered(&self, log: &KernelLog, name: &str, shape: &dyn Fn() -> Shape) {
        if log.is_wanted {
            // It does the compiling, so a later launch of this shape is not marked as the first.
            log.note_compiled(shape());
        }
        // The total follows at exit. This is for a process that never gets there.
        if log.note_filtered() {
            self.activities.sink.add(&Event::Filtered { kernel: name.to_owned(), launches: 1 });
        }
    }

    /// Gives whether the runtime took the launch.
    fn measure(
        &'static self,
        queue: u32,
        log: &KernelLog,
        reserved_number: Option<u64>,
        (name, shape, range): (&str, &dyn Fn() -> Shape, Option<Arc<str>>),
        (command, repeatable): (&mut dyn Command, Option<&dyn Repeatable>),
    ) -> bool {
        let Counters { selection, description, needs_only_stamps } = self.open_counters();
        let turn = self.repeater.as_ref().map(|repeater| {
            let begun = Begun::now(Wait::REPEATING, self.settings);
            let turn = repeater.prepare(selection.passes(), (name, shape()), repeatable);
            if turn.was_due && repeatable.is_some() {
                self.activities.add_wait(begun);
            }
            turn
        });
        let Turn { set: pass, correction: with_passes, is_new, .. } = turn.unwrap_or_default();
        let is_stamped = *needs_only_stamps && pass.is_none() && command.ask_for_stamps();
        let set = pass.unwrap_or(selection.set());
        let window = (!is_stamped).then(|| command.before().and_then(|position| set.begin(position)));
        let start = || Sampling::start_if_asked(self.settings, &self.profiler, &self.activities.sink);
        self.sampling.get_or_init(start).as_ref().inspect(|sampling| sampling.expect_launch());
        let window = match command.enqueue() {
            Enqueued::Yes => window,
            Enqueued::Alone(reason) => window.map(|window| window.and(Err(reason))),
            Enqueued::Refused => return false,
        };
        let number = reserved_number.unwrap_or_else(|| log.take_number());
        let shape = shape();
        let (kernel, first) = (log.variant(description, shape, range), log.note_compiled(shape));
        if let Some(launch) = repeatable.filter(|_| is_new) {
            let values = launch.facts().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
            self.activities.sink.add(&Event::Facts(Facts { kernel: Arc::clone(&kernel), values }));
        }
        let launch = Numbered { kernel, number, queue, first, with_passes };
        self.activities.sink.expect_launch();
        let Some(window) = window else {
            command.when_stamped(first, Box::new(move |stamps| self.record_stamped(launch, stamps)));
            return true;
        };
        let (departures, correction) = (exit::departures(), command.correction(first));
        let delivery = Delivery::new(move |result| {
            // A launch that the exit cuts short is reported as unfinished, and leaves its kernel's totals whole.
            if result.is_err() && exit::departures() != departures {
                return;
            }
            let result = match correction {
                Some(correct) => correct(result),
                None => result,
            };
            self.record(launch, result);
        });
        match window {
            Ok(window) => window.end(command.after(), delivery),
            Err(reason) => delivery.deliver(Err(reason)),
        }
        // Nothing else keeps later commands out of a pass's window.
        if let Some((set, launch)) = pass.zip(repeatable)
            && launch.await_work_ahead(true).is_ok()
        {
            set.flush(Flush::Finished);
        }
        // Such results are fetched from the driver, which has already been done if this is an exit handler.
        if self.profiler.capabilities().needs_timestamps {
            exit::run_again_if_past();
        }
        true
    }

    fn record_stamped(&self, launch: Numbered, stamps: Result<Stamps>) {
        if let Ok(Stamps { running, compile_ns }) = stamps {
            let compiling = Span::between(running.start_ns.saturating_sub(compile_ns), running.start_ns);
            self.activities.add_compilation(compiling, &launch.kernel.range);
        }
        self.record(launch, stamps.map(|stamps| Measurement::new(stamps.running, Vec::new())));
    }

    fn record(&self, launch: Numbered, result: Result<Measurement>) {
        let Numbered { kernel, number, queue, first, with_passes } = launch;
        let result = with_passes.into_iter().fold(result, |result, correct| correct(result));
        let measured = result.as_ref().ok();
        let span = measured.and_then(|measurement| measurement.span);
        let first = first || measured.is_some_and(|measurement| measurement.loaded_code);
        let fragment = measured.and_then(|measurement| measurement.fragment.clone());
        let compile_ns = measured.map_or(0, |measurement| measurement.compile_ns);
        if let Some(span) = span {
            self.activities.add_compilation(Span { duration_ns: compile_ns, ..span }, &kernel.range);
        }
        let readings = self.open_counters().selection.readings(result);
        let launch = Launch { kernel, number, queue, first, span, compile_ns, readings, fragment };
        self.sampling().inspect(|sampling| sampling.add(&launch));
        self.activities.sink.add(&Event::Launch(launch));
    }
}
