//! The events of recordings, as one stream.

use crate::choice::{Choice, Fate};
use crate::messages::Messages;
use crate::remarks::Remarks;
use clpmu::model::device_id::DeviceId;
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Event, Launch, Process};
use clpmu::record::{self, Reader};
use clpmu::report::{DeviceNames, Grouping, Run};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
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
    choice: Choice,
    device_names: Rc<DeviceNames>,
    /// When the first process started, in real time. It is 0 if no file says.
    pub origin_unix_ns: u64,
    /// It shows only on a terminal.
    progress: ProgressBar,
    /// How much of the current file the bar has been told of.
    shown_bytes: u64,
    remarks: Remarks,
    /// What is missing from each file that is not whole.
    warnings: Vec<String>,
    /// Why a file that could be opened at first could not be read after all.
    failure: Option<Error>,
}

impl Launches {
    /// Fails before any output if one of `files` is no recording that we can read.
    /// Devices that `earlier` knows keep the names that they have there.
    pub fn open(files: Vec<PathBuf>, choice: Choice, earlier: &DeviceNames) -> Result<Self> {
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
            choice,
            device_names: device_names.into(),
            origin_unix_ns,
            remarks: Remarks::default(),
            warnings: Vec::new(),
            failure: None,
        })
    }

    /// The names of the devices.
    pub fn device_names(&self) -> &DeviceNames {
        &self.device_names
    }

    /// Adds up the remaining events. Kernels that `--kernel` does not match are kept, to take their share of the whole.
    pub fn add_up(&mut self, grouping: Grouping) -> Run {
        let mut run = Run::new(grouping);
        while self.current.is_some() || self.start_next_file() {
            match self.next_of_file() {
                Some((event, Fate::Skipped)) => run.add_to_overview(&event),
                Some((event, _)) => run.add(&event),
                None => run.end_process(),
            }
        }
        run
    }

    /// What [`Self::finish`] will say, once every event has been read.
    pub fn messages(&self) -> Vec<String> {
        [self.warnings.clone(), self.remarks.messages(), Vec::from_iter(self.choice.message())].concat()
    }

    /// Says what was missing from the files that have been read. It fails if one was left out.
    pub fn finish(self, messages: Messages) -> Result<()> {
        // These say that rows are missing, which even a program that parses stderr must not overlook.
        self.warnings.iter().for_each(|warning| Messages::Stderr.tell(warning));
        self.failure.map_or(Ok(()), Err)?;
        self.remarks.tell(messages);
        self.choice.message().inspect(|message| messages.tell(message));
        Ok(())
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
        self.fated_events()
            .filter_map(|(process, event, fate)| (fate == Fate::Wanted).then_some((process, event)))
    }

    /// The same, with those that the user does not want to see.
    pub fn fated_events(&mut self) -> impl Iterator<Item = (Arc<Process>, Event, Fate)> {
        std::iter::from_fn(|| {
            while self.current.is_some() || self.start_next_file() {
                if let Some((event, fate)) = self.next_of_file() {
                    return Some((Arc::clone(&self.current.as_ref()?.0), event, fate));
                }
            }
            None
        })
    }

    /// The next event of the current file, which is closed at its end.
    fn next_of_file(&mut self) -> Option<(Event, Fate)> {
        let (process, reader) = self.current.as_mut()?;
        let Some(event) = reader.next() else {
            self.warnings.extend(reader.warning().map(|warning| format!("warning: {process}: {warning}")));
            self.remarks.end_file(reader);
            (self.current, self.shown_bytes) = (None, 0);
            return None;
        };
        self.remarks.add(&event);
        if reader.offset() > self.shown_bytes + (1 << 20) {
            self.progress.inc(reader.offset() - std::mem::replace(&mut self.shown_bytes, reader.offset()));
        }
        let fate = self.choice.decide(&event);
        Some((event, fate))
    }

    /// Gives whether there was another file.
    fn start_next_file(&mut self) -> bool {
        while let Some(file) = self.files.next() {
            match Reader::open(&file) {
                Ok(reader) => {
                    self.start_file(reader);
                    return true;
                }
                Err(error) => self.failure = Some(error),
            }
        }
        self.progress.finish_and_clear();
        false
    }
}

/// The folders inside `folder`, in order.
pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut folders = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| path.is_dir()));
    folders.retain(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    folders.sort();
    folders
}

/// The files of the recordings at `paths`, each once. A folder that has none stands for the folders in it,
/// and it is an error if those have none either.
pub fn files_of(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut files, mut passed_over, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in paths {
        let mut found = record::files_in(path)?;
        let inner = subfolders(path).into_iter().flat_map(|run| record::files_in(&run).unwrap_or_default());
        let inner = Vec::from_iter(inner);
        if found.is_empty() {
            found = inner;
        } else {
            passed_over.extend(inner);
        }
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
    passed_over.retain(|file| !seen.contains(&file.canonicalize().unwrap_or(file.clone())));
    if let Some((run, outer)) =
        passed_over.first().and_then(|file| file.parent().zip(file.ancestors().nth(2)))
    {
        Messages::Stderr.tell(&format!(
            "warning: {} has a recording of its own, so those in its folders, such as {}, are left out; \
             move its files into a folder beside them",
            outer.display(),
            run.display()
        ));
    }
    Ok(files)
}
