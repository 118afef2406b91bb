//! Where events go: into a recording, or into a summary that is reported at exit.

use super::settings::Output;
use crate::model::error::{Error, Result};
use crate::model::event::{Event, Process, Start};
use crate::record::{LaunchCount, Writer};
use crate::report::{self, Destination, Format, Notices, Run, Selection};
use crate::sys::logging::tell_user;
use crate::sys::process;
use crate::sys::streams::Stream;
use crate::sys::sync::lock;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::SystemTime;

enum Store {
    Recording(Box<Writer>),
    Report(Box<Report>),
    /// The results are out, and later events are dropped.
    Finished,
}

struct Report {
    run: Run,
    notices: Notices,
    file: Option<PathBuf>,
    format: Format,
    /// A process that only builds, as the parent of a pool of workers may, must not take the report's file.
    is_worth_writing: bool,
}

impl Store {
    fn report(file: Option<PathBuf>, format: Format) -> Self {
        Self::Report(Box::new(Report {
            run: Run::default(),
            notices: Notices::default(),
            file,
            format,
            is_worth_writing: false,
        }))
    }

    fn add(&mut self, event: &Event) {
        if let Self::Recording(writer) = self
            && let Err(error) = writer.write(event)
        {
            *self = Self::after(&error);
        }
        if let Self::Report(report) = self {
            report.notices.add(event);
            report.run.add(event);
            report.is_worth_writing |= !matches!(
                event,
                Event::Started(_) | Event::Ended { .. } | Event::Build(_) | Event::Wait(_) | Event::Range(_)
            );
        }
    }

    /// What takes over from a recording that has failed, so that no launch goes unreported.
    fn after(failure: &Error) -> Self {
        tell_user(&format_args!("{failure}. What is not recorded is reported here at exit"));
        Self::report(None, Format::Table)
    }
}

struct Opened {
    store: Mutex<Store>,
    /// The count of enqueued launches in a recording's header.
    recorded_count: Option<LaunchCount>,
    since: SystemTime,
}

/// One process's results. A process with no event leaves no file and no report.
pub struct Sink {
    output: Output,
    start: Start,
    opened: OnceLock<Opened>,
    awaited: AtomicU64,
}

impl Sink {
    /// For a process whose wall time began at `start_ns`. It creates nothing yet.
    pub fn new(output: Output, start_ns: u64) -> Self {
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64);
        let unix_ns = since_1970.saturating_sub(process::monotonic_ns() - start_ns);
        Self {
            output,
            start: Start { monotonic_ns: start_ns, unix_ns },
            opened: OnceLock::new(),
            awaited: AtomicU64::new(0),
        }
    }

    /// Notes a launch or an interval whose event will come. If it never does, the report says so.
    pub fn expect_launch(&self) {
        self.awaited.fetch_add(1, Ordering::Relaxed);
        self.opened().recorded_count.as_ref().inspect(|count| count.increment());
    }

    /// How many expected launches have no result yet.
    pub fn awaited(&self) -> u64 {
        self.awaited.load(Ordering::Relaxed)
    }

    /// Takes an event. A launch or an interval must have been expected.
    pub fn add(&self, event: &Event) {
        lock(&self.opened().store).add(event);
        if let Event::Launch(_) | Event::Interval(_) = event {
            self.awaited.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Puts the results out. Later calls do nothing.
    pub fn finish(&self) -> Result<()> {
        let Some(opened) = self.opened.get() else { return Ok(()) };
        let mut store = std::mem::replace(&mut *lock(&opened.store), Store::Finished);
        store.add(&Event::Ended { monotonic_ns: process::monotonic_ns() });
        match store {
            Store::Finished => Ok(()),
            Store::Recording(writer) => writer.finish(),
            Store::Report(report) if !report.is_worth_writing && self.awaited() == 0 => Ok(()),
            Store::Report(report) => opened.write_report(*report, self.awaited()),
        }
    }

    fn opened(&self) -> &Opened {
        self.opened.get_or_init(|| {
            let (mut store, recorded_count) = match &self.output {
                Output::Recording(folder) => match Writer::create(folder, &Process::current()) {
                    Ok((writer, count)) => (Store::Recording(writer.into()), Some(count)),
                    Err(error) => (Store::after(&error), None),
                },
                Output::Report(file, format) => (Store::report(file.clone(), *format), None),
            };
            store.add(&Event::Started(self.start));
            Opened { store: Mutex::new(store), recorded_count, since: SystemTime::now() }
        })
    }
}

impl Opened {
    fn write_report(
        &self,
        Report { run, mut notices, file, format, .. }: Report,
        unfinished: u64,
    ) -> Result<()> {
        if unfinished > 0 {
            notices.add_unfinished_launch();
            tell_user(&format_args!(
                "{} had not finished when the program ended",
                report::text::launches(unfinished)
            ));
        }
        notices.end_process();
        // CSV or JSON on stderr must stay readable by a program.
        let is_for_people = file.is_some() || format == Format::Table;
        for message in notices.messages() {
            if is_for_people { tell_user(&message) } else { log::warn!("{message}") }
        }
        let mut text = Vec::new();
        let _ = report::write(&run, &Selection::default(), format, &mut text);
        let written = file.map(|file| match Stream::named(&file) {
            // The program may have put a file of its own at that descriptor.
            Some(stream) => stream
                .write(&text)
                .map_err(|error| Error::system(format!("cannot write {}: {error}", file.display()))),
            None => Destination::open(&self.own_file(&file))?.write(|out| out.write_all(&text)),
        });
        // If the file cannot be written, the results are still not lost.
        if !matches!(written, Some(Ok(()))) {
            process::write_stderr(&text);
        }
        written.unwrap_or(Ok(()))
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
        if changed.is_none_or(|changed| changed < self.since) {
            return file.to_owned();
        }
        let mut ending = OsString::from(pid);
        ending.extend(file.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
        file.with_extension(ending)
    }
}
