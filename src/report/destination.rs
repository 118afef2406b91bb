//! The file that a report goes to.

use crate::model::error::{Error, Result};
use crate::sys::shared_folder;
use crate::sys::{signals, threads};
use std::fs::{File, Metadata, OpenOptions, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(1);

/// A file that keeps its old contents until the new ones are whole.
///
/// The report is written beside it and then renamed, so a link is replaced and never followed. Devices and
/// pipes are written directly. In a shared folder, whatever is another user's is refused.
pub struct Destination {
    path: PathBuf,
    /// The open device or pipe, if the path names one.
    stream: Option<File>,
}

impl Destination {
    /// Makes sure that `path` can be written, without changing it yet.
    pub fn open(path: &Path) -> Result<Self> {
        let stream = Self::prepare(path).map_err(|error| failure(path, &error))?;
        Ok(Self { path: path.to_owned(), stream })
    }

    fn prepare(path: &Path) -> io::Result<Option<File>> {
        if names_a_descriptor(path) {
            return open_stream(path, 0).map(Some);
        }
        match shared_folder::replaceable(path)?.filter(|old| !old.is_file() && !old.is_symlink()) {
            Some(special) => open_special(path, &special).map(Some),
            // This draft is only a trial. A program that runs before the report should not come across it.
            None => Draft::create(path).map(|_| None),
        }
    }

    /// The device or pipe that the path names, if it names one.
    pub fn stream(&self) -> Option<&File> {
        self.stream.as_ref()
    }

    /// Writes the report and puts it in place.
    pub fn write(self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        self.write_noting_draft(|_| (), report)
    }

    /// The same, but `note` learns the draft's path, so that it can remove the draft if a signal comes.
    pub fn write_noting_draft(
        self,
        note: impl FnOnce(&Path),
        report: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        let written = match &self.stream {
            Some(stream) => Self::send(stream, report),
            None => Draft::create(&self.path).and_then(|draft| {
                note(&draft.path);
                Self::send(&draft.file, report)?;
                draft.put_at(&self.path)
            }),
        };
        written.map_err(|error| failure(&self.path, &error))
    }

    /// Writes a report to `stream`. That raises no signal, and waits while a pipe is full.
    pub fn send(stream: impl Write, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        signals::without_write_signals(|| {
            let mut out = BufWriter::with_capacity(1 << 16, Patient(stream));
            report(&mut out).and_then(|()| out.flush())
        })
    }
}

/// A new file beside the report's own name. It is removed unless it is put in place.
struct Draft {
    path: PathBuf,
    file: File,
    is_in_place: bool,
}

impl Draft {
    fn create(report: &Path) -> io::Result<Self> {
        let old = shared_folder::replaceable(report)?;
        let mode =
            old.filter(|old| old.is_file() && old.uid() == threads::user()).map(|old| old.mode() & 0o777);
        for attempt in 0.. {
            let path = report.with_file_name(format!(".clpmu-{}-{attempt}.tmp", std::process::id()));
            let file =
                match OpenOptions::new().write(true).create_new(true).mode(mode.unwrap_or(0o666)).open(&path)
                {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                    file => file?,
                };
            // The umask may have taken some of the old file's bits.
            let _ = mode.map(|mode| file.set_permissions(Permissions::from_mode(mode)));
            return Ok(Self { path, file, is_in_place: false });
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    fn put_at(mut self, report: &Path) -> io::Result<()> {
        // A network file system tells only now that it is full.
        match self.file.sync_data() {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS | libc::EPERM)) => {
            }
            synced => synced?,
        }
        shared_folder::replaceable(report)?;
        std::fs::rename(&self.path, report)?;
        self.is_in_place = true;
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.is_in_place {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

/// Whether `path` is one of the system's own links to an open file.
fn names_a_descriptor(path: &Path) -> bool {
    let is_numbered = path.parent().is_some_and(|folder| {
        folder == Path::new("/dev/fd")
            || (folder.ends_with("fd") && folder.ancestors().nth(2) == Some("/proc".as_ref()))
    });
    is_numbered || path == Path::new("/dev/stdout") || path == Path::new("/dev/stderr")
}

/// It never waits for a pipe's reader.
fn open_stream(path: &Path, flags: i32) -> io::Result<File> {
    OpenOptions::new().append(true).custom_flags(flags | libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Opens the device or pipe that was `found` at `path`, and nothing that has taken its place.
fn open_special(path: &Path, found: &Metadata) -> io::Result<File> {
    // A reader that was started along with us gets about a second to arrive.
    for _ in 0..100 {
        let file = match open_stream(path, libc::O_NOFOLLOW) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) && found.file_type().is_fifo() => {
                std::thread::sleep(10 * PAUSE);
                continue;
            }
            file => file?,
        };
        let opened = file.metadata()?;
        if (opened.dev(), opened.ino()) != (found.dev(), found.ino()) {
            return Err(io::Error::other("another file has taken its place"));
        }
        return Ok(file);
    }
    Err(io::Error::other("it is a pipe that no program reads"))
}

/// Writes to a stream that does not block as if it did.
struct Patient<W>(W);

impl<W> Patient<W> {
    fn retry<T>(&mut self, attempt: impl Fn(&mut W) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&mut self.0) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::sleep(PAUSE),
                outcome => return outcome,
            }
        }
    }
}

impl<W: Write> Write for Patient<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.retry(W::flush)
    }
}

fn failure(path: &Path, error: &io::Error) -> Error {
    Error::system(format!(
        "cannot write {}: {error}; name a file in a folder that exists, is writable and has room",
        path.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_report_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.csv");
        std::fs::write(&path, "old").unwrap();
        assert!(Destination::open(&path).unwrap().write(|_| Err(io::ErrorKind::StorageFull.into())).is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn a_planted_link_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let (path, victim) = (folder.path().join("out.csv"), folder.path().join("victim"));
        std::fs::write(&victim, "precious").unwrap();
        std::os::unix::fs::symlink(&victim, &path).unwrap();
        Destination::open(&path).unwrap().write(|out| out.write_all(b"new")).unwrap();
        assert_eq!(std::fs::read_to_string(&victim).unwrap(), "precious");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "new");
    }
}
