//! Writing one process's recording as it goes.

mod activities;
mod findings;
mod sampled;

use super::codec::{self, Encoder, flag, tag};
use super::{EXTENSION, is_temporary_folder};
use crate::model::counter::{Status, Value};
use crate::model::error::{Error, Result};
use crate::model::event::{Device, Event, Kernel, Launch, Process};
use crate::sys::mapped_file::{MappedFile, MappedWord};
use crate::sys::shared_folder;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// One process's file.
pub struct Writer {
    path: PathBuf,
    file: MappedFile,
    body: Encoder,
    record: Encoder,
    devices: Vec<Arc<Device>>,
    /// By address. Holding the kernel keeps its address from being reused.
    kernels: HashMap<usize, (u64, Arc<Kernel>)>,
    reasons: HashMap<String, u64>,
    names: BTreeMap<Arc<str>, u64>,
    /// That of the latest build that had any.
    source: Arc<str>,
}

/// The header's count of enqueued launches, from which a reader learns how many have no result.
pub struct LaunchCount(MappedWord);

impl LaunchCount {
    /// Notes one more launch.
    pub fn increment(&self) {
        self.add(1);
    }

    /// Notes several more launches.
    pub fn add(&self, launches: u64) {
        self.0.add(launches);
    }
}

impl Writer {
    /// Starts a new file in `directory`, which is made if need be, unless it is a launcher's temporary
    /// folder. No existing file is touched.
    pub fn create(directory: &Path, process: &Process) -> Result<(Self, LaunchCount)> {
        Self::start(directory, process).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if is_temporary_folder(directory) => Error::system(format!(
                "process {} cannot be recorded: {} is gone, as it is once the clpmu command has ended",
                process.pid,
                directory.display()
            )),
            _ => failure(directory, &error),
        })
    }

    /// Makes `directory` if need be. It refuses a link that anyone may have planted.
    pub fn make_folder(directory: &Path) -> io::Result<()> {
        // This drops a closing slash, with which a link would be followed.
        let directory = directory.components().as_path();
        shared_folder::refuse_planted_links(directory)?;
        if !is_temporary_folder(directory) {
            std::fs::create_dir_all(directory)?;
        }
        // One may have been planted just before the folder was made.
        shared_folder::refuse_planted_links(directory)
    }

    fn start(directory: &Path, process: &Process) -> io::Result<(Self, LaunchCount)> {
        Self::make_folder(directory)?;
        let host: String = process.host.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        // A process that calls exec keeps its id, and containers repeat ids.
        let mut attempt = 0;
        let (path, mut file) = loop {
            let path = directory.join(format!("{host}-{}-{attempt}.{EXTENSION}", process.pid));
            match MappedFile::create(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                file => break (path, file?),
            }
        };
        file.append(&[codec::MAGIC, codec::VERSION.to_le_bytes(), [0; 8]].concat())?;
        let enqueued = LaunchCount(file.word(codec::ENQUEUED_WORD)?);
        let mut writer = Self {
            path,
            file,
            body: Encoder::default(),
            record: Encoder::default(),
            devices: Vec::new(),
            kernels: HashMap::new(),
            reasons: HashMap::new(),
            names: BTreeMap::new(),
            source: Arc::default(),
        };
        writer.body.text(&process.host).number(process.pid.into());
        writer
            .body
            .number(process.rank.map_or(0, |rank| u64::from(rank) + 1))
            .number(process.command.len() as u64);
        for word in &process.command {
            writer.body.text(word);
        }
        writer.emit(tag::PROCESS)?;
        Ok((writer, enqueued))
    }

    /// Appends `event`, after whatever it refers to.
    pub fn write(&mut self, event: &Event) -> Result<()> {
        let written = match event {
            Event::Launch(launch) | Event::Interval(launch) => self.write_launch(launch),
            Event::Transfer(transfer) => self.write_transfer(transfer),
            Event::Build(build) => self.write_build(build),
            Event::Wait(wait) => self.write_wait(wait),
            Event::Range(range) => self.write_range(range),
            Event::Facts(facts) => self.write_facts(facts),
            Event::Finding(finding) => self.write_finding(finding),
            Event::Started(start) => {
                self.body.number(start.monotonic_ns).number(start.unix_ns);
                self.emit(tag::STARTED)
            }
            Event::Sampled(sampled) => self.write_sampled(sampled),
            Event::Ended { monotonic_ns } => {
                self.body.number(*monotonic_ns);
                self.emit(tag::ENDED)
            }
            Event::Filtered { kernel, launches } => {
                self.body.text(kernel).number(*launches);
                self.emit(tag::FILTERED)
            }
            Event::Warning(text) => {
                self.body.text(text);
                self.emit(tag::WARNING)
            }
        };
        written.map_err(|error| failure(&self.path, &error))
    }

    /// Marks the file as whole.
    pub fn finish(mut self) -> Result<()> {
        self.emit(tag::END).map_err(|error| failure(&self.path, &error))?;
        if let Err(error) = self.file.finish() {
            log::warn!("{} is whole, but keeps its unused space: {error}", self.path.display());
        }
        Ok(())
    }

    fn write_launch(&mut self, launch: &Launch) -> io::Result<()> {
        let kernel = self.define_kernel(&launch.kernel)?;
        if self.reasons.len() + launch.readings.len() > codec::MAX_DEFINITIONS {
            self.reasons.clear();
        }
        for reason in launch.readings.iter().filter_map(|reading| reading.value().err()) {
            self.define_reason(reason.message())?;
        }
        let flags = if launch.first { flag::FIRST } else { 0 }
            | launch.span.map_or(0, |_| flag::TIMED)
            | launch.fragment.as_ref().map_or(0, |_| flag::FRAGMENT)
            | if launch.compile_ns > 0 { flag::COMPILED } else { 0 };
        self.body.number(kernel).number(launch.number).number(launch.queue.into()).number(flags);
        if let Some(span) = launch.span {
            self.body.span(span);
        }
        for reading in &launch.readings {
            let status = reading.status() as u64;
            match reading.value() {
                Ok(Value::Count(count)) => self.body.number(status).number(count),
                Ok(Value::Real(real)) => self.body.number(status | codec::REAL).number(real.to_bits()),
                Err(reason) => self.body.number(status).number(self.reasons[reason.message()]),
            };
            if reading.value().is_ok() && reading.status() != Status::Exact {
                self.body.number(reading.fraction().to_bits().into());
            }
        }
        if let Some(fragment) = &launch.fragment {
            self.body.number(fragment.len() as u64).0.extend_from_slice(fragment);
        }
        if launch.compile_ns > 0 {
            self.body.number(launch.compile_ns);
        }
        self.emit(tag::LAUNCH)
    }

    fn define_kernel(&mut self, kernel: &Arc<Kernel>) -> io::Result<u64> {
        let address = Arc::as_ptr(kernel) as usize;
        if let Some(&(id, _)) = self.kernels.get(&address) {
            return Ok(id);
        }
        if self.kernels.len() == codec::MAX_DEFINITIONS {
            self.kernels.clear();
        }
        let (id, device) = (self.kernels.len() as u64, self.define_device(&kernel.device)?);
        self.body.number(id).number(device).text(&kernel.name).number(kernel.variant.build);
        for size in kernel.variant.global.into_iter().chain(kernel.variant.local) {
            self.body.number(size);
        }
        self.body.text(&kernel.range);
        self.emit(tag::KERNEL)?;
        self.kernels.insert(address, (id, Arc::clone(kernel)));
        Ok(id)
    }

    fn define_device(&mut self, device: &Arc<Device>) -> io::Result<u64> {
        if let Some(id) = self.devices.iter().position(|known| Arc::ptr_eq(known, device)) {
            return Ok(id as u64);
        }
        let id = self.devices.len() as u64;
        self.body.number(id).text(&device.name).number(device.counters.len() as u64);
        for counter in &device.counters {
            self.body.text(&counter.name).text(&counter.unit).number(counter.scope as u64);
            self.body.number(counter.rollup as u64);
            self.body.text(&counter.formula.as_ref().map(ToString::to_string).unwrap_or_default());
        }
        self.body.text(device.id.as_str());
        self.emit(tag::DEVICE)?;
        self.devices.push(Arc::clone(device));
        Ok(id)
    }

    fn define_reason(&mut self, reason: &str) -> io::Result<()> {
        if !self.reasons.contains_key(reason) {
            let id = self.reasons.len() as u64;
            self.body.number(id).text(reason);
            self.emit(tag::REASON)?;
            self.reasons.insert(reason.to_owned(), id);
        }
        Ok(())
    }

    fn emit(&mut self, tag: u8) -> io::Result<()> {
        let length = self.body.0.len();
        self.record.0.clear();
        self.record.0.push(tag);
        self.record.number(length as u64).0.append(&mut self.body.0);
        if length > codec::MAX_RECORD_BYTES {
            return Err(io::Error::other("a record is longer than the format allows"));
        }
        self.file.append(&self.record.0)
    }
}

fn failure(path: &Path, error: &io::Error) -> Error {
    Error::system(format!(
        "cannot write the recording {}: {error}; choose a folder that is writable and has room",
        path.display()
    ))
}
