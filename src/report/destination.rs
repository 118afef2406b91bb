//! The file that a report goes to.

use crate::error::{Error, Result};
use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A file that keeps its old contents until the new ones are whole.
///
/// The report is written beside it and then renamed, so a link that someone has planted in a shared
/// folder is replaced and never followed. Devices and pipes are written directly.
pub struct Destination {
    path: PathBuf,
    draft: Option<PathBuf>,
    file: File,
}

impl Destination {
    /// Makes sure that `path` can be written, without changing it yet.
    pub fn open(path: &Path) -> Result<Self> {
        Self::prepare(path).map_err(|error| failure(path, &error))
    }

    fn prepare(path: &Path) -> io::Result<Self> {
        let is_stream =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
        if is_stream || path.symlink_metadata().is_ok_and(|found| !found.is_file() && !found.is_symlink()) {
            return Ok(Self {
                path: path.to_owned(),
                draft: None,
                file: OpenOptions::new().append(true).open(path)?,
            });
        }
        for attempt in 0.. {
            let draft = path.with_file_name(format!(".clpmu-{}-{attempt}.tmp", std::process::id()));
            match File::create_new(&draft) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                file => return Ok(Self { path: path.to_owned(), file: file?, draft: Some(draft) }),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    /// Writes the report and puts it in place.
    pub fn write(mut self, report: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, &self.file);
        report(&mut out).and_then(|()| out.flush()).map_err(|error| failure(&self.path, &error))?;
        if let Some(draft) = &self.draft {
            if let Some(old) = self.path.symlink_metadata().ok().filter(|old| old.is_file()) {
                let _ = self.file.set_permissions(old.permissions());
            }
            std::fs::rename(draft, &self.path).map_err(|error| failure(&self.path, &error))?;
        }
        self.draft = None;
        Ok(())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            let _ = std::fs::remove_file(draft);
        }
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
