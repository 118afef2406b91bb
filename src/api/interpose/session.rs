//! Counting every kernel of a process, from its first launch to its exit.

use super::due;
use super::kernels::Kernels;
use super::queues::Queues;
use super::sink::Sink;
use super::trial::Trials;
use crate::api::opencl::in_flight;
use crate::device::{self, Profiler, Selection};
use crate::model::error::Result;
use crate::model::event;
use crate::session::settings::Settings;
use crate::sys::guard;
use crate::sys::logging::tell_user;
use crate::sys::opencl::{Code, Device};
use crate::sys::process::{self, Origin};
use crate::sys::sync::lock;
use crate::sys::threads;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

/// The folder in which the program started. It may have moved by its first launch.
pub static START_FOLDER: OnceLock<PathBuf> = OnceLock::new();

static SESSION: OnceLock<Option<Session>> = OnceLock::new();

/// The counters and kernels of one device.
pub struct DeviceSession {
    pub selection: Selection,
    pub description: Arc<event::Device>,
    pub kernels: Mutex<Kernels>,
}

/// A process whose launches are counted.
pub struct Session {
    pub settings: Settings,
    pub sink: Sink,
    origin: Origin,
    /// Devices are never freed, and nor are these.
    devices: Mutex<Vec<(usize, &'static DeviceSession)>>,
    pub queues: Queues,
    pub trials: Trials,
}

impl Session {
    /// The session, started now if the environment asks for one.
    pub fn start() -> Option<&'static Self> {
        let started = SESSION.get_or_init(|| {
            let opened = Settings::requested().then(Self::open)?;
            opened.inspect_err(|error| tell_user(&format_args!("{error}. Nothing is counted"))).ok()
        });
        started.as_ref().filter(|session| session.origin.is_here())
    }

    /// The session, if this process has started one.
    pub fn running() -> Option<&'static Self> {
        SESSION.get()?.as_ref().filter(|session| session.origin.is_here())
    }

    /// Whether it is settled that this process counts no launches.
    #[inline]
    pub fn is_ruled_out() -> bool {
        SESSION.get().is_some() && Self::running().is_none()
    }

    fn open() -> Result<Self> {
        let settings = Settings::from_environment(
            START_FOLDER.get_or_init(|| std::env::current_dir().unwrap_or_default()),
        )?;
        let sink = Sink::open(&settings.output);
        process::at_exit(at_exit);
        Ok(Self {
            settings,
            sink,
            origin: Origin::here(),
            devices: Mutex::default(),
            queues: Queues::default(),
            trials: Trials::default(),
        })
    }

    /// Puts out the results of every launch that has finished.
    pub fn finish(&self) {
        if self.sink.is_finished() {
            return;
        }
        if self.sink.awaited() > 0 {
            due::await_results(ask_what_has_finished());
        }
        let devices = lock(&self.devices).clone();
        devices.iter().for_each(|(_, device)| device.selection.set().flush());
        if let Err(error) = self.sink.finish() {
            tell_user(&error);
        }
    }

    /// The counters of `device`, opened on first use.
    pub fn device(&self, device: Device) -> Result<&'static DeviceSession, Code> {
        let device = device.root();
        let mut devices = lock(&self.devices);
        if let Some(known) = find(&devices, device) {
            return Ok(known);
        }
        let opened = self.open_device(&device::for_opencl_device(device)?);
        devices.push((device.key(), opened));
        Ok(opened)
    }

    /// Opens the counters of a device that is not OpenCL's. `key` is an address that stands for it.
    pub fn other_device(&self, key: usize, profiler: &Arc<Profiler>) -> &'static DeviceSession {
        let opened = self.open_device(profiler);
        lock(&self.devices).push((key, opened));
        opened
    }

    fn open_device(&self, profiler: &Arc<Profiler>) -> &'static DeviceSession {
        let selection = Selection::open(profiler, &self.settings.counters);
        let description = selection.resolution().describe(profiler).into();
        // Again, so that it runs before the exit handlers of the libraries that this device has loaded.
        process::at_exit(at_exit);
        Box::leak(Box::new(DeviceSession { selection, description, kernels: Mutex::default() }))
    }

    /// The counters of `device`, if a launch has opened them.
    pub fn opened_device(&self, device: Device) -> Option<&'static DeviceSession> {
        find(&lock(&self.devices), device.root())
    }

    /// Notes that a program has been built at this address.
    pub fn forget_build(&self, program: usize) {
        self.trials.forget_build(program);
        lock(&self.devices).iter().for_each(|(_, device)| lock(&device.kernels).forget_build(program));
    }
}

fn find(devices: &[(usize, &'static DeviceSession)], root: Device) -> Option<&'static DeviceSession> {
    devices.iter().find(|&&(key, _)| key == root.key()).map(|&(_, known)| known)
}

/// Finds the launches that have failed, and returns those that have completed.
///
/// rusticl answers no question about a running kernel until that has ended, and an exit must not wait so long.
fn ask_what_has_finished() -> Vec<usize> {
    const PATIENCE: Duration = Duration::from_millis(200);
    let (sender, answer) = mpsc::channel();
    let _ = threads::spawn("clpmu-exit", move || {
        in_flight::sweep();
        let _ = sender.send(due::completed());
    });
    answer.recv_timeout(PATIENCE).unwrap_or_default()
}

extern "C" fn at_exit() {
    let _ = guard::boundary(|| Session::running().inspect(|session| session.finish()));
}
