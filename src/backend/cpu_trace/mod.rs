//! Thread trace on a CPU: timer samples of the threads that run a device's kernels. It needs no PMU.

mod sources;
mod store;

pub use sources::{explain, probe};

use super::perf::Coverage;
use crate::model::counter::{Scope, Span};
use crate::model::error::Result;
use crate::sys::perf_ring::{RING_SAMPLES, Sample};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use crate::sys::threads;
use sources::Sources;
use std::ops::RangeInclusive;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use store::Store;

/// The periods that can be asked for. Below these, a thread does little but take the timer's interrupts.
pub const PERIODS_NS: RangeInclusive<u32> = 20_000..=1_000_000_000;

/// How to sample.
#[derive(Clone, Copy)]
pub struct Options {
    /// A thread's CPU time between two of its samples.
    pub period_ns: u32,
    /// Whether the latest samples are kept when not all fit, in place of the earliest.
    pub keep_latest: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { period_ns: 250_000, keep_latest: false }
    }
}

/// A finished trace.
pub struct Trace {
    /// In order of time.
    pub samples: Vec<Sample>,
    /// How many more were taken, and did not fit.
    pub dropped: u64,
    /// Whether an unknown number of samples were never taken.
    pub has_gaps: bool,
    /// From its start to its end, unless it never started.
    pub span: Option<Span>,
    /// Whose samples they are.
    pub scope: Scope,
}

struct State {
    /// `None` once the trace has finished.
    sources: Option<Sources>,
    store: Store,
    start_ns: Option<u64>,
}

impl State {
    fn collect(&mut self) {
        if let Some(sources) = &mut self.sources {
            let (samples, has_gaps) = sources.drain();
            self.store.add(samples);
            self.store.has_gaps |= has_gaps;
        }
    }

    fn set_running(&mut self, running: bool) {
        self.store.has_gaps |= self.sources.as_ref().is_some_and(|sources| !sources.set_running(running));
    }
}

/// One trace, from before its start to its end. Dropping it ends the sampling.
pub struct Recorder {
    state: Arc<Mutex<State>>,
    scope: Scope,
    /// The thread that empties the rings ends when this is dropped.
    _reader: Sender<()>,
}

impl Recorder {
    /// Gets everything that can fail, for a trace of up to `capacity` samples. It takes none yet.
    pub fn open(coverage: &Coverage, options: Options, capacity: usize) -> Result<Self> {
        // Timers cannot be limited to the time in which a thread waits.
        let coverage = if coverage.includes_waiters() { &Coverage::Process } else { coverage };
        let store = Store::new(capacity, options.keep_latest);
        let state = Arc::new(Mutex::new(State { sources: None, store, start_ns: None }));
        // A ring fills in eight of these at the soonest, so the reader may be late.
        let interval = Duration::from_nanos(options.period_ns.into()) * (RING_SAMPLES / 8) as u32;
        let (reader, stopped) = mpsc::channel();
        let shared = Arc::downgrade(&state);
        let (introduction, reader_id) = mpsc::channel();
        // Before the timers, which it would otherwise inherit.
        threads::spawn("clpmu-trace", move || {
            let _ = introduction.send(threads::current());
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                shared.upgrade().inspect(|state| lock(state).collect());
            }
        })?;
        let sources = Sources::cover(coverage, reader_id.recv().ok(), options.period_ns)?;
        lock(&state).sources = Some(sources);
        Ok(Self { state, scope: coverage.scope(), _reader: reader })
    }

    /// Starts the trace.
    pub fn start(&self) {
        let mut state = lock(&self.state);
        state.start_ns = Some(monotonic_ns());
        state.set_running(true);
    }

    /// Pauses or resumes a trace that has started.
    pub fn set_running(&self, running: bool) {
        let mut state = lock(&self.state);
        if state.start_ns.is_some() {
            state.set_running(running);
        }
    }

    /// Ends the trace, and frees its timers and rings.
    pub fn finish(&self) -> Trace {
        let mut state = lock(&self.state);
        state.set_running(false);
        let span = state.start_ns.map(|start_ns| Span::between(start_ns, monotonic_ns()));
        state.collect();
        state.sources = None;
        let Store { dropped, has_gaps, .. } = state.store;
        Trace { samples: state.store.take(), dropped, has_gaps, span, scope: self.scope }
    }
}
