//! Recording the clock samples of one CPU device's launches, added up by variant.

use super::settings::Settings;
use super::sink::Sink;
use crate::backend::cpu_profile::Profile;
use crate::backend::perf::Coverage;
use crate::device::Profiler;
use crate::model::counter::Status;
use crate::model::error::Result;
use crate::model::event::{Event, Kernel, Launch, Sampled, Samples};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use crate::sys::{guard, threads};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// How often the rings are emptied. Some runtimes keep a kernel's code only while it runs.
const COLLECT_EVERY: Duration = Duration::from_millis(40);
/// How often samples are written, which is also the most that a killed process loses.
const WRITE_EVERY_NS: u64 = 250_000_000;
/// How long samples are kept while no launch is expected. One may start before its enqueue call has returned.
const UNCLAIMED_NS: u64 = 1_000_000_000;

/// The sampling of one device.
pub struct Sampling {
    state: Mutex<State>,
    sink: &'static Sink,
}

struct State {
    profile: Profile,
    /// By the kernel's address.
    unwritten: HashMap<usize, (Arc<Kernel>, Samples)>,
    written_ns: u64,
    written_code: HashSet<u64>,
}

impl Sampling {
    /// Starts to sample `profiler`'s device until the process ends, if it is a CPU. A failure becomes a warning.
    pub fn start_if_asked(
        settings: &Settings,
        profiler: &Profiler,
        sink: &'static Sink,
    ) -> Option<Arc<Self>> {
        let coverage = profiler.threads().filter(|_| settings.samples_lines)?;
        let warn =
            |error| sink.add(&Event::Warning(format!("{} has no source lines: {error}", profiler.name())));
        Self::start(coverage, sink).map_err(warn).ok()
    }

    fn start(coverage: &Coverage, sink: &'static Sink) -> Result<Arc<Self>> {
        let (profile, written_code) = (Profile::start(coverage)?, HashSet::new());
        let state = Mutex::new(State { profile, unwritten: HashMap::new(), written_ns: 0, written_code });
        let sampling = Arc::new(Self { state, sink });
        let shared = Arc::clone(&sampling);
        threads::spawn("clpmu-samples", move || {
            while guard::boundary(|| shared.collect()).is_ok() {
                std::thread::sleep(COLLECT_EVERY);
            }
        })?;
        Ok(sampling)
    }

    /// The calling thread is about to launch a kernel.
    pub fn expect_launch(&self) {
        lock(&self.state).profile.admit_calling_thread();
    }

    /// Takes the samples of `launch`, which has just ended.
    pub fn add(&self, launch: &Launch) {
        let Some(span) = launch.running_span() else { return };
        let ran_alone = launch.readings.iter().all(|reading| reading.status() != Status::Overlapped);
        let state = &mut *lock(&self.state);
        let (samples, codes) = state.profile.take(&launch.kernel.name, span, ran_alone);
        for code in codes.into_values().filter(|code| state.written_code.insert(code.id)) {
            self.sink.add(&Event::Sampled(Sampled::Code(code)));
        }
        let new = || (Arc::clone(&launch.kernel), Samples::default());
        state.unwritten.entry(Arc::as_ptr(&launch.kernel) as usize).or_insert_with(new).1.add(&samples);
        self.write_if_due(state);
    }

    /// Writes what has been added.
    pub fn flush(&self) {
        self.write(&mut lock(&self.state));
    }

    fn collect(&self) {
        let state = &mut *lock(&self.state);
        state.profile.collect();
        if self.sink.awaited() == 0 {
            state.profile.forget(monotonic_ns().saturating_sub(UNCLAIMED_NS));
        }
        self.write_if_due(state);
    }

    fn write_if_due(&self, state: &mut State) {
        if !state.unwritten.is_empty() && monotonic_ns() - state.written_ns >= WRITE_EVERY_NS {
            self.write(state);
        }
    }

    fn write(&self, state: &mut State) {
        state.written_ns = monotonic_ns();
        for (_, (kernel, samples)) in state.unwritten.drain() {
            self.sink.add(&Event::Sampled(Sampled::Samples(kernel, samples)));
        }
    }
}
