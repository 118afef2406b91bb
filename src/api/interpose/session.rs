//! Counting every kernel of a process, from its first launch to its exit.

use super::kernels::Kernels;
use super::sink::Sink;
use crate::api::guard;
use crate::api::opencl::in_flight;
use crate::error::Result;
use crate::logging::tell_user;
use crate::profiler::{self, Column, Selection};
use crate::record::{self, Heading};
use crate::settings::Settings;
use crate::sync::lock;
use crate::sys::opencl::{Code, Device};
use crate::sys::process::{self, Origin};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

/// The folder in which the program started. It may have moved by its first launch.
pub static START_FOLDER: OnceLock<PathBuf> = OnceLock::new();

static SESSION: OnceLock<Option<Session>> = OnceLock::new();

/// The counters and kernels of one device.
pub struct DeviceSession {
    pub selection: Selection,
    pub description: std::sync::Arc<record::Device>,
    pub kernels: Mutex<Kernels>,
}

/// A process whose launches are counted.
pub struct Session {
    pub settings: Settings,
    pub sink: Sink,
    origin: Origin,
    /// Devices are never freed, and nor are these.
    devices: Mutex<Vec<(usize, &'static DeviceSession)>>,
    queue_numbers: Mutex<(u32, HashMap<usize, u32>)>,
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

    fn open() -> Result<Self> {
        extern "C" fn at_exit() {
            let _ = guard::boundary(|| Session::running().inspect(|session| session.finish()));
        }
        let settings = Settings::from_environment(
            START_FOLDER.get_or_init(|| std::env::current_dir().unwrap_or_default()),
        )?;
        let sink = Sink::open(&settings.output)?;
        process::at_exit(at_exit);
        Ok(Self {
            settings,
            sink,
            origin: Origin::here(),
            devices: Mutex::default(),
            queue_numbers: Mutex::default(),
        })
    }

    /// Puts out the results of every launch that has finished.
    pub fn finish(&self) {
        in_flight::await_due();
        if let Err(error) = self.sink.finish() {
            tell_user(&error);
        }
    }

    /// The counters of `device`, opened on first use.
    pub fn device(&self, device: Device) -> Result<&'static DeviceSession, Code> {
        let device = device.root();
        let mut devices = lock(&self.devices);
        if let Some(&(_, known)) = devices.iter().find(|&&(key, _)| key == device.key()) {
            return Ok(known);
        }
        let profiler = profiler::for_opencl_device(device)?;
        let selection = Selection::open(&profiler, &self.settings.counters);
        let heading = |Column { counter, .. }: &Column| Heading {
            name: counter.name.clone(),
            unit: counter.unit.clone(),
            scope: counter.scope,
            rollup: counter.rollup,
        };
        let counters = selection.columns().iter().map(heading).collect();
        let description = record::Device { name: profiler.name().to_owned(), counters }.into();
        let opened = Box::leak(Box::new(DeviceSession { selection, description, kernels: Mutex::default() }));
        devices.push((device.key(), opened));
        Ok(opened)
    }

    /// The small number by which reports know the queue at this address.
    pub fn queue_number(&self, queue: usize) -> u32 {
        let (last, numbers) = &mut *lock(&self.queue_numbers);
        *numbers.entry(queue).or_insert_with(|| {
            *last = last.wrapping_add(1);
            *last
        })
    }

    /// Notes that the queue at this address is about to be freed.
    pub fn forget_queue(&self, queue: usize) {
        lock(&self.queue_numbers).1.remove(&queue);
    }

    /// Notes that a program has been built at this address.
    pub fn forget_build(&self, program: usize) {
        lock(&self.devices).iter().for_each(|(_, device)| lock(&device.kernels).forget_build(program));
    }
}
