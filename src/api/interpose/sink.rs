//! Where finished launches go: into a recording, or into a summary that is reported at exit.

use crate::model::error::{Error, Result};
use crate::model::event::{Launch, Process};
use crate::record::{LaunchCount, Writer};
use crate::report::{self, Destination, Format, Grouping, Summary};
use crate::session::settings::Output;
use crate::sys::logging::tell_user;
use crate::sys::process;
use crate::sys::sync::lock;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

enum Store {
    Recording(Box<Writer>),
    Report { summary: Summary, file: Option<PathBuf>, format: Format },
}

impl Store {
    /// What takes over from a recording that has failed, so that no launch goes unreported.
    fn after(failure: &Error) -> Self {
        tell_user(&format_args!("{failure}. What is not recorded is reported here at exit"));
        Self::Report { summary: Summary::default(), file: None, format: Format::Table }
    }
}

/// One process's results.
pub struct Sink {
    /// Empty once the results are out.
    store: Mutex<Option<Store>>,
    recorded_count: Option<LaunchCount>,
    awaited: AtomicU64,
    started: SystemTime,
}

impl Sink {
    /// Creates the recording, if `output` is one.
    pub fn open(output: &Output) -> Self {
        let (store, recorded_count) = match output {
            Output::Recording(folder) => match Writer::create(folder, &Process::current()) {
                Ok((writer, count)) => (Store::Recording(writer.into()), Some(count)),
                Err(error) => (Store::after(&error), None),
            },
            Output::Report(file, format) => {
                (Store::Report { summary: Summary::default(), file: file.clone(), format: *format }, None)
            }
        };
        Self {
            store: Mutex::new(Some(store)),
            recorded_count,
            awaited: AtomicU64::new(0),
            started: SystemTime::now(),
        }
    }

    /// Notes a launch whose result will come.
    pub fn expect(&self) {
        self.awaited.fetch_add(1, Ordering::Relaxed);
        self.recorded_count.as_ref().inspect(|count| count.increment());
    }

    /// How many expected launches have no result yet.
    pub fn awaited(&self) -> u64 {
        self.awaited.load(Ordering::Relaxed)
    }

    /// Takes an expected launch.
    pub fn add(&self, launch: &Launch) {
        let mut store = lock(&self.store);
        if let Some(Store::Recording(writer)) = &mut *store
            && let Err(error) = writer.write(&launch.clone().into())
        {
            *store = Some(Store::after(&error));
        }
        if let Some(Store::Report { summary, .. }) = &mut *store {
            summary.add(launch);
        }
        self.awaited.fetch_sub(1, Ordering::Relaxed);
    }

    /// Whether the results are out.
    pub fn is_finished(&self) -> bool {
        lock(&self.store).is_none()
    }

    /// Puts the results out. Later calls, and later launches, do nothing.
    pub fn finish(&self) -> Result<()> {
        let store = lock(&self.store).take();
        match store {
            None => Ok(()),
            Some(Store::Recording(writer)) => writer.finish(),
            Some(Store::Report { summary, file, format }) => {
                if let unfinished @ 1.. = self.awaited() {
                    tell_user(&format_args!("{unfinished} launches had not finished when the program ended"));
                }
                let mut text = Vec::new();
                let _ = report::write_summary(&summary, format, Grouping::Name, &mut text);
                let written = file
                    .map(|file| Destination::open(&self.own_file(&file))?.write(|out| out.write_all(&text)));
                // If the file cannot be written, the results are still not lost.
                if !matches!(written, Some(Ok(()))) {
                    process::write_stderr(&text);
                }
                written.unwrap_or(Ok(()))
            }
        }
    }

    /// `file` with `%p` filled in; or a name beside it, if another process of this run has written it.
    fn own_file(&self, file: &Path) -> PathBuf {
        let pid = std::process::id().to_string();
        if let Some(name) = file.file_name().and_then(|name| name.to_str()).filter(|name| name.contains("%p"))
        {
            return file.with_file_name(name.replace("%p", &pid));
        }
        let changed = file
            .symlink_metadata()
            .ok()
            .filter(|found| found.is_file())
            .and_then(|found| found.modified().ok());
        if changed.is_none_or(|changed| changed < self.started) {
            return file.to_owned();
        }
        let mut ending = OsString::from(pid);
        ending.extend(file.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
        file.with_extension(ending)
    }
}
