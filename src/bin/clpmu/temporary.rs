//! Temporary folders and files, which are removed however the command ends, short of `SIGKILL`.

use crate::sys::signals;
use clpmu::model::error::{Error, Result};
use clpmu::record::TEMPORARY_FOLDER_SUFFIX;
use clpmu::report::Destination;
use clpmu::sys::sync::lock;
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// What a signal must remove.
static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Arranges for the removal on a signal. Call it before any driver is loaded.
pub fn prepare() -> Result<()> {
    fn remove_everything() {
        let paths = lock(&PATHS);
        paths.iter().for_each(|path| remove(path));
        // The lock stays held, so that the main thread makes nothing new before the process ends.
        std::mem::forget(paths);
    }
    signals::watch(remove_everything)
        .map_err(|error| Error::system(format!("cannot make the thread that handles signals: {error}")))
}

/// Has a signal remove `path`, for as long as this value lives.
pub struct RemovedOnSignal(PathBuf);

impl RemovedOnSignal {
    pub fn new(path: &Path) -> Self {
        lock(&PATHS).push(path.to_owned());
        Self(path.to_owned())
    }
}

impl Drop for RemovedOnSignal {
    fn drop(&mut self) {
        lock(&PATHS).retain(|path| *path != self.0);
    }
}

/// A private folder that is removed when it is dropped. The library never makes it again.
pub struct Folder {
    path: RemovedOnSignal,
    is_kept: bool,
}

impl Folder {
    pub fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("clpmu-").suffix(TEMPORARY_FOLDER_SUFFIX).permissions(Permissions::from_mode(0o700));
        // Under the lock, so that no signal finds the folder made and not yet listed.
        let mut paths = lock(&PATHS);
        let made = builder.tempdir().map_err(|error| {
            Error::system(format!("cannot make a temporary folder: {error}; set TMPDIR to a writable one"))
        })?;
        paths.push(made.path().to_owned());
        Ok(Self { path: RemovedOnSignal(made.keep()), is_kept: false })
    }

    pub fn path(&self) -> &Path {
        &self.path.0
    }

    /// Keeps the results in `folders`, which could not be put where they belong, and says where they are.
    /// A folder is removed as usual if it is empty, or if stderr is broken and no one would learn of it.
    pub fn keep_results(folders: impl IntoIterator<Item = Self>) {
        for mut folder in folders {
            let is_empty = match folder.path().read_dir() {
                Ok(mut entries) => entries.next().is_none(),
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            let path = folder.path().display();
            let tell = |out: &mut dyn Write| {
                writeln!(out, "clpmu: the results are kept in {path}: `clpmu report` reads that folder")
            };
            folder.is_kept = !is_empty && Destination::send(std::io::stderr(), tell).is_ok();
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if !self.is_kept {
            remove(self.path());
        }
    }
}

fn remove(path: &Path) {
    const ATTEMPTS: usize = 100;
    let _ = fs::remove_file(path);
    // A process that has outlived the program may add its file while the folder is being emptied.
    (0..ATTEMPTS)
        .find(|_| fs::remove_dir_all(path).err().is_none_or(|error| error.kind() == ErrorKind::NotFound));
}
