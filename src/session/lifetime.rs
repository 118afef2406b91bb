//! A process's session, from the first call that needs it to the exit.

use super::activities::Activities;
use super::device_session::DeviceSession;
use super::interval::Intervals;
use super::settings::Settings;
use super::sink::Sink;
use super::tally::Tallies;
use crate::backend::Flush;
use crate::device::Profiler;
use crate::model::event::{Event, Sampled, SourceFile};
use crate::sys::exit::{self, Stage};
use crate::sys::library;
use crate::sys::logging::tell_user;
use crate::sys::process::{Origin, monotonic_ns};
use crate::sys::sync::lock;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

static BEGINNING: OnceLock<Beginning> = OnceLock::new();

/// Where and when the program started. It may have moved, or forked, by its first launch.
struct Beginning {
    folder: PathBuf,
    time_ns: u64,
    origin: Origin,
}

impl Beginning {
    fn get() -> &'static Self {
        BEGINNING.get_or_init(|| Self {
            folder: std::env::current_dir().unwrap_or_default(),
            time_ns: monotonic_ns(),
            origin: Origin::here(),
        })
    }
}

/// The first session of this address space. Those of fork children hang on it.
static FIRST: OnceLock<Box<Session>> = OnceLock::new();

/// Set once it is certain that no launch will be counted.
static IS_RULED_OUT: AtomicBool = AtomicBool::new(false);

/// A process whose launches are counted.
pub struct Session {
    /// What the environment asked for.
    pub settings: Settings,
    /// What it does besides launching.
    pub activities: Activities,
    intervals: Intervals,
    tallies: Tallies,
    /// Devices are never freed, and nor are these.
    devices: Mutex<Vec<&'static DeviceSession>>,
    has_used_a_device: AtomicBool,
    queues: AtomicU32,
    warnings: Mutex<HashSet<String>>,
    origin: Origin,
    /// In a fork child: that child's own session.
    child: OnceLock<Box<Session>>,
}

impl Session {
    /// Notes the working folder, from which a relative output is taken, and the start of the wall time.
    pub fn remember_start() {
        Beginning::get();
    }

    /// The calling process's session, if it has started one.
    #[inline]
    pub fn running() -> Option<&'static Self> {
        Self::latest().filter(|session| session.origin.is_here())
    }

    /// The session, started now if the environment asks for one.
    #[inline]
    pub fn start() -> Option<&'static Self> {
        Self::running().or_else(Self::start_new)
    }

    /// The same, for a launch. If there is none by the first launch, the environment is not asked again.
    pub fn start_or_rule_out() -> Option<&'static Self> {
        let session = Self::start();
        if session.is_none() && Self::latest().is_none() {
            IS_RULED_OUT.store(true, Ordering::Relaxed);
        }
        session
    }

    /// Whether it is certain that this process counts no launches.
    #[inline]
    pub fn is_ruled_out() -> bool {
        IS_RULED_OUT.load(Ordering::Relaxed)
    }

    /// Whether this is a fork child that cannot count, since its parent had begun to. The counters, the
    /// queued commands and the locks that it has inherited are the parent's.
    pub fn is_barred_by_fork() -> bool {
        Self::latest()
            .is_some_and(|latest| !latest.origin.is_here() && latest.has_used_a_device.load(Ordering::SeqCst))
    }

    /// The session's part for `profiler`'s device.
    pub fn device(&'static self, profiler: &Arc<Profiler>) -> &'static DeviceSession {
        self.has_used_a_device.store(true, Ordering::SeqCst);
        let mut devices = lock(&self.devices);
        devices.iter().copied().find(|known| Arc::ptr_eq(&known.profiler, profiler)).unwrap_or_else(|| {
            if let Some(doubt) = self.settings.job.doubt_about(profiler.id()) {
                self.warn(format!("{}: {doubt}", profiler.name()));
            }
            let new = DeviceSession::new(profiler, &self.settings, &self.activities, &self.tallies);
            let new = Box::leak(Box::new(new));
            devices.push(new);
            new
        })
    }

    /// The number by which reports will know a queue. They count from 1, whatever the API.
    pub fn number_queue(&self) -> u32 {
        self.queues.fetch_add(1, Ordering::Relaxed).wrapping_add(1).max(1)
    }

    /// Leaves what the calling thread does out of every launch, until the result is dropped.
    pub fn exclude_calling_thread(&self) -> Vec<Box<dyn Send>> {
        let mut guards = Vec::new();
        self.devices().iter().for_each(|device| device.exclude_calling_thread(&mut guards));
        guards
    }

    /// Says, once for each text, that something is missing from the results.
    pub fn warn(&self, text: String) {
        if lock(&self.warnings).insert(text.clone()) {
            self.activities.sink.add(&Event::Warning(text));
        }
    }

    /// Records text that a build was made from.
    pub fn record_source(&self, file: SourceFile) {
        self.activities.sink.add(&Event::Sampled(Sampled::Source(file)));
    }

    /// Notes a launch that ran without passing through [`DeviceSession::submit`], because of `cause`.
    pub fn note_uncounted_launch(&self, cause: &str) {
        self.activities.sink.expect_launch();
        self.warn(format!("a launch is not counted: {cause}"));
    }

    /// Notes a kernel by which the runtime copies or fills memory. It is no launch, but rocprof's `range` counts it.
    pub fn note_runtimes_dispatch(&self) {
        lock(&self.tallies.dispatches).take();
    }

    /// Delivers the results that have arrived, and says whether any are still to come.
    pub fn collect_arrived(&self) -> bool {
        self.devices().iter().for_each(|device| device.flush(Flush::Arrived));
        self.activities.sink.awaited() > 0
    }

    fn devices(&self) -> Vec<&'static DeviceSession> {
        lock(&self.devices).clone()
    }

    /// The session of this process, or else of its nearest ancestor that has one.
    #[inline]
    fn latest() -> Option<&'static Self> {
        std::iter::successors(FIRST.get(), |session| session.child.get()).last().map(|session| &**session)
    }

    #[cold]
    fn start_new() -> Option<&'static Self> {
        if Self::is_ruled_out()
            || Self::is_barred_by_fork()
            || !Settings::requested()
            || library::is_later_copy()
        {
            return None;
        }
        let (place, settings) = match Self::latest() {
            Some(latest) if latest.origin.is_here() => return Some(latest),
            Some(parent) => (&parent.child, Ok(parent.settings.clone())),
            None => (&FIRST, Settings::from_environment(&Beginning::get().folder)),
        };
        let settings = settings.inspect_err(|error| {
            if !IS_RULED_OUT.swap(true, Ordering::Relaxed) {
                tell_user(&format_args!("{error}. Nothing is counted"));
            }
        });
        // Of threads that race here, one sets the place. The others' sessions have done nothing yet.
        if place.set(Box::new(Self::new(settings.ok()?))).is_ok() {
            place.get()?.begin();
        }
        Self::running()
    }

    fn new(settings: Settings) -> Self {
        let beginning = Beginning::get();
        let start_ns = if beginning.origin.is_here() { beginning.time_ns } else { monotonic_ns() };
        Self {
            activities: Activities::new(Sink::new(settings.output.clone(), start_ns)),
            settings,
            intervals: Intervals::default(),
            tallies: Tallies::default(),
            devices: Mutex::default(),
            has_used_a_device: AtomicBool::new(false),
            queues: AtomicU32::new(0),
            warnings: Mutex::default(),
            origin: Origin::here(),
            child: OnceLock::new(),
        }
    }

    fn begin(&'static self) {
        exit::at(Stage::Collect, || _ = Self::running().map(Self::collect_finished));
        exit::at(Stage::Report, || _ = Self::running().map(Self::report));
        if let Some(period) = self.settings.interval
            && let Err(error) = self.intervals.start(&self.settings.counters, period, &self.activities.sink)
        {
            tell_user(&error);
        }
    }

    /// Delivers the results of all launches that have finished, and waits briefly for those that come late.
    pub fn collect_finished(&self) {
        self.devices().iter().for_each(|device| device.flush(Flush::Finished));
    }

    fn report(&self) {
        self.intervals.finish();
        self.devices().iter().filter_map(|device| device.sampling()).for_each(|sampling| sampling.flush());
        self.activities.warn_of_unfinished();
        let mut filtered = BTreeMap::new();
        for (kernel, launches) in self.devices().iter().flat_map(|device| device.kernels.filtered()) {
            *filtered.entry(kernel).or_default() += launches;
        }
        filtered
            .into_iter()
            .for_each(|(kernel, launches)| self.activities.sink.add(&Event::Filtered { kernel, launches }));
        if let Err(error) = self.activities.sink.finish() {
            tell_user(&error);
        }
    }
}
