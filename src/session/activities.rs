//! Recording what a process spends its time on besides kernels.

use super::command::Command;
use super::phase::Phase;
use super::settings::Settings;
use super::sink::Sink;
use crate::device::Profiler;
use crate::model::counter::Span;
use crate::model::error::ErrorKind;
use crate::model::event::{Build, Device, Direction, Event, Range, Transfer, Wait};
use crate::sys::process::{Origin, monotonic_ns};
use crate::sys::sync::lock;
use crate::sys::threads;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// One process's transfers, builds, waits and ranges, on their way to its sink.
pub struct Activities {
    pub(super) sink: Sink,
    devices: Mutex<Vec<Arc<Device>>>,
    unfinished_transfers: AtomicU64,
}

/// The start of a call that is to be recorded.
#[derive(Clone)]
pub struct Begun {
    call: &'static str,
    thread: u32,
    start_ns: u64,
    phase: Phase,
}

impl Begun {
    /// The calling thread is about to make `call`.
    pub fn now(call: &'static str, settings: &Settings) -> Self {
        Self { call, thread: own_thread(), phase: Phase::current(settings), start_ns: monotonic_ns() }
    }

    /// The call as a build that ends now, of which nothing else is known yet.
    pub fn into_build(self) -> Build {
        let span = Span::between(self.start_ns, monotonic_ns());
        plain_build(self.call, self.thread, span, self.phase.range.unwrap_or_default())
    }
}

impl Activities {
    pub(super) fn new(sink: Sink) -> Self {
        Self { sink, devices: Mutex::default(), unfinished_transfers: AtomicU64::new(0) }
    }

    /// What transfers and builds call `profiler`'s device.
    pub fn device(&self, profiler: &Profiler) -> Arc<Device> {
        let mut devices = lock(&self.devices);
        devices.iter().find(|known| known.id == *profiler.id()).cloned().unwrap_or_else(|| {
            let (id, name) = (profiler.id().clone(), profiler.name().to_owned());
            let new = Arc::new(Device { id, name, counters: Vec::new() });
            devices.push(Arc::clone(&new));
            new
        })
    }

    /// Records a build.
    pub fn add_build(&self, build: Build) {
        self.sink.add(&Event::Build(build));
    }

    /// Records the runtime's compilation of a kernel that was launched in `range`.
    pub(super) fn add_compilation(&self, span: Span, range: &str) {
        if span.duration_ns > 0 {
            self.add_build(plain_build(Build::AT_LAUNCH, 0, span, range.into()));
        }
    }

    /// Records a call that has waited for a device until now.
    pub fn add_wait(&self, Begun { call, thread, start_ns, phase }: Begun) {
        if phase.is_counted {
            let (span, range) = (Span::between(start_ns, monotonic_ns()), phase.range.unwrap_or_default());
            self.sink.add(&Event::Wait(Wait { call: call.into(), thread, span, range }));
        }
    }

    /// Records that the calling thread leaves the range which it entered at `start_ns`.
    pub fn add_range(&self, path: Arc<str>, start_ns: u64) {
        let span = Span::between(start_ns, monotonic_ns());
        self.sink.add(&Event::Range(Range { path, thread: own_thread(), span }));
    }

    /// Records `transfer`, which has been enqueued. If `stamped` is its command, that happens once it has run.
    pub(super) fn add_transfer(&'static self, transfer: Transfer, stamped: Option<&mut dyn Command>) {
        let Some(command) = stamped else { return self.sink.add(&Event::Transfer(transfer)) };
        // Many programs end with an unmap that nothing waits for, and lose nothing by it.
        let awaited = u64::from(transfer.direction != Direction::Map);
        self.unfinished_transfers.fetch_add(awaited, Ordering::Relaxed);
        command.when_stamped(
            false,
            Box::new(move |stamps| {
                // One that failed has moved nothing.
                if !stamps.as_ref().is_err_and(|reason| reason.kind() == ErrorKind::Lost) {
                    let span = stamps.ok().map(|stamps| stamps.running);
                    self.sink.add(&Event::Transfer(Transfer { span, ..transfer }));
                }
                self.unfinished_transfers.fetch_sub(awaited, Ordering::Relaxed);
            }),
        );
    }

    /// At exit: says how many transfers have no record.
    pub(super) fn warn_of_unfinished(&self) {
        let transfers = match self.unfinished_transfers.load(Ordering::Relaxed) {
            0 => return,
            1 => "1 transfer".to_owned(),
            many => format!("{many} transfers"),
        };
        self.sink.add(&Event::Warning(format!("{transfers} had not finished when the program ended")));
    }
}

fn plain_build(call: &str, thread: u32, span: Span, range: Arc<str>) -> Build {
    let (options, source, targets) = Default::default();
    Build { call: call.into(), thread, span, range, succeeded: true, options, source, targets }
}

/// The calling thread's id, with no system call after the first.
fn own_thread() -> u32 {
    thread_local!(static KNOWN: Cell<Option<(Origin, u32)>> = const { Cell::new(None) });
    let known = KNOWN.get().filter(|(origin, _)| origin.is_here());
    let (origin, thread) = known.unwrap_or_else(|| (Origin::here(), threads::current() as u32));
    KNOWN.set(Some((origin, thread)));
    thread
}
