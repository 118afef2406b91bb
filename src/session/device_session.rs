//! The path of every command through the session: number it, filter it, measure it, record it.

use super::command::{Command, Enqueued, Shape, Work};
use super::numbering::{KernelLog, Kernels};
use super::phase::Phase;
use super::settings::Settings;
use super::sink::Sink;
use crate::backend::{Delivery, Flush, OtherWork, Purpose};
use crate::device::{Profiler, Selection};
use crate::model::event::{self, Event, Launch};
use crate::sys::exit;
use std::sync::{Arc, OnceLock};

/// The counters and kernels of one device.
pub struct DeviceSession {
    pub(super) profiler: Arc<Profiler>,
    /// Opened only when needed: a process whose kernels are all left out must not take a GPU's sampler.
    counters: OnceLock<Counters>,
    pub(super) kernels: Kernels,
    settings: &'static Settings,
    sink: &'static Sink,
}

struct Counters {
    selection: Selection,
    description: Arc<event::Device>,
}

impl DeviceSession {
    /// It opens nothing yet.
    pub(super) fn new(profiler: &Arc<Profiler>, settings: &'static Settings, sink: &'static Sink) -> Self {
        Self {
            profiler: Arc::clone(profiler),
            counters: OnceLock::new(),
            kernels: Kernels::default(),
            settings,
            sink,
        }
    }

    /// Has `command` enqueued. If it is a launch that passes the filters, it is measured and recorded as one
    /// of the queue with this number. Otherwise it is kept out of the launches that are.
    pub fn submit(&'static self, queue: u32, work: Work<'_>, command: &mut dyn Command) {
        let Work::Launch { name, symbol, shape } = work else {
            self.pass_unmeasured(command, false);
            return;
        };
        let log = self.kernels.log(name, symbol, &self.settings.kernels);
        let Phase { range, is_counted } = Phase::current(self.settings);
        // A filter on numbers needs the number before the launch is made. A launch that is left out uses one up
        // too, so that a launch has the same number whatever is counted.
        let launches = &self.settings.launches;
        let mut reserved =
            (log.is_wanted && !(is_counted && launches.is_everything())).then(|| log.reserve_number());
        let number = reserved.as_ref().map(|reserved| reserved.number);
        let was_accepted =
            if log.is_wanted && is_counted && number.is_none_or(|number| launches.admit(number)) {
                self.measure(queue, &log, number, (shape, range), command)
            } else {
                let was_accepted = self.pass_unmeasured(command, true);
                if was_accepted {
                    self.note_filtered(&log, name, shape);
                }
                was_accepted
            };
        if let Some(reserved) = &mut reserved {
            reserved.is_used = was_accepted;
        }
    }

    /// Delivers the results that are ready.
    pub fn flush(&self, wait: Flush) {
        self.counters.get().inspect(|counters| counters.selection.set().flush(wait));
    }

    /// Leaves what the calling thread does out of the counts, until the guards are dropped.
    pub(super) fn exclude_calling_thread(&self, guards: &mut Vec<Box<dyn Send>>) {
        if let Some(counters) = self.counters.get() {
            counters.selection.set().exclude(OtherWork::CallingThread(guards));
        }
    }

    fn open_counters(&self) -> &Counters {
        self.counters.get_or_init(|| {
            let Settings { counters, serialize, pass, .. } = self.settings;
            let purpose = if *serialize { Purpose::Launches } else { Purpose::FreeLaunches };
            let selection = Selection::open(&self.profiler, counters, purpose, *pass);
            exit::run_before_loaded_libraries();
            Counters { description: selection.resolution().describe(&self.profiler).into(), selection }
        })
    }

    /// Gives whether the runtime took the command.
    fn pass_unmeasured(&self, command: &mut dyn Command, is_kernel: bool) -> bool {
        if let Ok(position) = command.before() {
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
            self.sink.add(&Event::Filtered { kernel: name.to_owned(), launches: 1 });
        }
    }

    /// Gives whether the runtime took the launch.
    fn measure(
        &'static self,
        queue: u32,
        log: &KernelLog,
        reserved_number: Option<u64>,
        (shape, range): (&dyn Fn() -> Shape, Option<Arc<str>>),
        command: &mut dyn Command,
    ) -> bool {
        let Counters { selection, description } = self.open_counters();
        let window = command.before().and_then(|position| selection.set().begin(position));
        let window = match command.enqueue() {
            Enqueued::Yes => window,
            Enqueued::Alone(reason) => window.and(Err(reason)),
            Enqueued::Refused => return false,
        };
        let number = reserved_number.unwrap_or_else(|| log.take_number());
        let (shape, correction) = (shape(), command.correction());
        let (kernel, first) = (log.variant(description, shape, range), log.note_compiled(shape));
        self.sink.expect_launch();
        let departures = exit::departures();
        let delivery = Delivery::new(move |result| {
            // A launch that the exit cuts short is reported as unfinished, and leaves its kernel's totals whole.
            if result.is_err() && exit::departures() != departures {
                return;
            }
            let result = match correction {
                Some(correct) => correct(result),
                None => result,
            };
            let measured = result.as_ref().ok();
            let span = measured.and_then(|measurement| measurement.span);
            let first = first || measured.is_some_and(|measurement| measurement.loaded_code);
            let fragment = measured.and_then(|measurement| measurement.fragment.clone());
            let readings = selection.readings(result);
            self.sink.add(&Event::Launch(Launch {
                kernel,
                number,
                queue,
                first,
                span,
                compile_ns: 0,
                readings,
                fragment,
            }));
        });
        match window {
            Ok(window) => window.end(command.after(), delivery),
            Err(reason) => delivery.deliver(Err(reason)),
        }
        // Such results are fetched from the driver, which has already been done if this is an exit handler.
        if self.profiler.capabilities().needs_timestamps {
            exit::run_again_if_past();
        }
        true
    }
}
