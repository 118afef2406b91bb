//! From recordings to a report.

use crate::arguments::{By, View};
use crate::findings::Findings;
use crate::messages::Messages;
use crate::output::Output;
use crate::views::{explanation, findings, html, imbalance, per_launch, ranges, trace};
use clpmu::model::device_id::DeviceId;
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Event, Launch, Process};
use clpmu::record::{self, Reader};
use clpmu::report::{self, DeviceNames, Format, Grouping, Summary};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

/// Recordings larger than this take long enough to read for a progress bar to help.
const LONG_READ_BYTES: u64 = 16 << 20;

/// The launches of several files, one file after another.
///
/// Devices come under the names that the report shows. Each has that name as its identity too, so that the
/// same device of each host adds up. The identities stay empty if no file has any.
pub struct Launches {
    files: std::vec::IntoIter<PathBuf>,
    current: Option<(Arc<Process>, Reader)>,
    skip_first: bool,
    device_names: Rc<DeviceNames>,
    /// When the first process started, in real time. It is 0 if no file says.
    origin_unix_ns: u64,
    /// It shows only on a terminal.
    progress: ProgressBar,
    /// How much of the current file the bar has been told of.
    shown_bytes: u64,
    findings: Findings,
    /// What is missing from each file that is not whole.
    warnings: Vec<String>,
    /// Why a file that could be opened at first could not be read after all.
    failure: Option<Error>,
}

impl Launches {
    /// Fails before any output if one of `files` is no recording that we can read.
    /// Devices that `earlier` knows keep the names that they have there.
    pub fn open(files: Vec<PathBuf>, skip_first: bool, earlier: &DeviceNames) -> Result<Self> {
        let (device_names, origin_unix_ns) = first_look(&files, earlier)?;
        let bytes = files.iter().filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum();
        let progress = if bytes > LONG_READ_BYTES { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
        if let Ok(style) = ProgressStyle::with_template("reading {wide_bar} {percent}%") {
            progress.set_style(style);
        }
        Ok(Self {
            progress,
            shown_bytes: 0,
            files: files.into_iter(),
            current: None,
            skip_first,
            device_names: device_names.into(),
            origin_unix_ns,
            findings: Findings::default(),
            warnings: Vec::new(),
            failure: None,
        })
    }

    /// The names of the devices.
    pub fn device_names(&self) -> &DeviceNames {
        &self.device_names
    }

    /// Adds up the remaining launches.
    pub fn summarize(&mut self, grouping: Grouping) -> Summary {
        let mut summary = Summary::for_grouping(grouping);
        self.for_each(|(_, launch)| summary.add(&launch));
        summary
    }

    /// Says what was missing from the files that have been read. It fails if one was left out.
    pub fn finish(self, messages: Messages) -> Result<()> {
        // These say that rows are missing, which even a program that parses stderr must not overlook.
        self.warnings.iter().for_each(|warning| Messages::Stderr.tell(warning));
        self.failure.map_or(Ok(()), Err).inspect(|()| self.findings.tell(messages))
    }

    fn start_file(&mut self, mut reader: Reader) {
        let process = Arc::new(reader.process().clone());
        if !self.device_names.is_empty() {
            let (names, host) = (Rc::clone(&self.device_names), process.host.clone());
            reader.change_devices(move |device| {
                device.name = names.name(&host, device);
                device.id = DeviceId::from_text(&device.name);
            });
        }
        self.current = Some((process, reader));
    }
}

/// A device's name depends on which others there are, so this takes a quick first look at every file.
/// It also finds the earliest start.
fn first_look(files: &[PathBuf], earlier: &DeviceNames) -> Result<(DeviceNames, u64)> {
    let (mut devices, mut starts) = (Vec::new(), Vec::new());
    for file in files {
        let mut reader = Reader::open(file)?;
        reader.skip_launches();
        starts.extend(reader.by_ref().filter_map(|event| match event {
            Event::Started(start) => Some(start.unix_ns),
            _ => None,
        }));
        devices.extend(
            reader.devices().iter().map(|device| (reader.process().host.clone(), Arc::clone(device))),
        );
    }
    let names = DeviceNames::of(devices.iter().map(|(host, device)| (host.as_str(), &**device)), earlier);
    Ok((names, starts.into_iter().min().unwrap_or(0)))
}

impl Iterator for Launches {
    type Item = (Arc<Process>, Launch);

    fn next(&mut self) -> Option<Self::Item> {
        self.events().find_map(|(process, event)| Some((process, event.into_launch()?)))
    }
}

impl Launches {
    /// The remaining events of every kind.
    pub fn events(&mut self) -> impl Iterator<Item = (Arc<Process>, Event)> {
        std::iter::from_fn(|| self.next_event())
    }

    fn next_event(&mut self) -> Option<(Arc<Process>, Event)> {
        loop {
            if let Some((process, reader)) = &mut self.current {
                let is_skipped =
                    |event: &Event| self.skip_first && matches!(event, Event::Launch(launch) if launch.first);
                let mut events = reader.by_ref().inspect(|event| self.findings.add(event));
                if let Some(event) = events.find(|event| !is_skipped(event)) {
                    if reader.offset() > self.shown_bytes + (1 << 20) {
                        self.progress
                            .inc(reader.offset() - std::mem::replace(&mut self.shown_bytes, reader.offset()));
                    }
                    return Some((Arc::clone(process), event));
                }
                let named = |warning| format!("warning: {process}: {warning}");
                self.warnings.extend(reader.warning().map(named));
                self.findings.end_file(reader);
                (self.current, self.shown_bytes) = (None, 0);
            }
            let Some(file) = self.files.next() else {
                self.progress.finish_and_clear();
                return None;
            };
            match Reader::open(&file) {
                Ok(reader) => self.start_file(reader),
                Err(error) => self.failure = Some(error),
            }
        }
    }
}

/// The files of the recordings at `paths`, each once. It fails on a folder that has none.
pub fn files_of(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let found = record::files_in(path)?;
        if found.is_empty() {
            return Err(Error::invalid(format!(
                "{} holds no recording; give a folder from `clpmu record`, of a program that launched a kernel",
                path.display()
            )));
        }
        files.extend(
            found.into_iter().filter(|file| seen.insert(file.canonicalize().unwrap_or(file.clone()))),
        );
    }
    Ok(files)
}

/// Reports the launches of `files`.
pub fn report(files: Vec<PathBuf>, view: &View, output: Output) -> Result<()> {
    let (format, messages) = (output.format, output.messages());
    let mut launches = Launches::open(files, view.skip_first, &DeviceNames::default())?;
    if !view.per_launch && matches!(view.by, By::Name | By::Variant) && !format.is_picture() {
        let grouping = if view.by == By::Variant { Grouping::Variant } else { Grouping::Name };
        let summary = launches.summarize(grouping);
        launches.finish(messages)?;
        return output.write(|out| report::write_summary(&summary, format, grouping, out));
    }
    let origin_unix_ns = launches.origin_unix_ns;
    output.write(|out| match format {
        Format::Trace => trace::write(launches.events(), origin_unix_ns, out),
        Format::Html => {
            let mut page = html::Gathered::default();
            launches.events().for_each(|(process, event)| page.add(&process, &event));
            page.write(&[launches.warnings.clone(), launches.findings.messages()].concat(), out)
        }
        _ if view.per_launch => per_launch::write(launches.by_ref(), format, out),
        _ if matches!(view.by, By::Finding | By::VariantFinding) => {
            let grouping = if view.by == By::Finding { Grouping::Name } else { Grouping::Variant };
            findings::write(
                &explanation::gather(launches.events().map(|(_, event)| event)),
                grouping,
                format,
                out,
            )
        }
        _ if view.by == By::Range => ranges::write(launches.by_ref().map(|(_, launch)| launch), format, out),
        _ => imbalance::write(launches.by_ref(), format, out),
    })?;
    // If the reader of a pipe left early, the rest has not been looked at, and nothing can be said of it.
    let is_read = launches.next().is_none();
    if is_read { launches.finish(messages) } else { Ok(()) }
}
