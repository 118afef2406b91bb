//! What may have been planted in a sticky folder that others can write, such as `/tmp`.
//!
//! The kernel has such rules too, but they can be switched off, and none covers a rename.

use crate::sys::threads;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// What is at `path`, if anything. It fails if that, or a link on the way, is another user's in a shared folder.
pub fn replaceable(path: &Path) -> io::Result<Option<Metadata>> {
    refuse_others_links_above(path)?;
    let found = entry(path)?;
    if found.as_ref().is_some_and(|found| found.uid() != threads::user()) && is_shared(path)? {
        return Err(refusal(path, "another user's"));
    }
    Ok(found)
}

/// Fails if `path` is anyone's link in a shared folder, or leads through another user's.
pub fn refuse_planted_links(path: &Path) -> io::Result<()> {
    refuse_others_links_above(path)?;
    if entry(path)?.is_some_and(|found| found.is_symlink()) && is_shared(path)? {
        return Err(refusal(path, "a link"));
    }
    Ok(())
}

fn refuse_others_links_above(path: &Path) -> io::Result<()> {
    const ROOT: u32 = 0;
    for step in path.ancestors().skip(1) {
        let is_others_link =
            |found: Metadata| found.is_symlink() && ![threads::user(), ROOT].contains(&found.uid());
        if entry(step)?.is_some_and(is_others_link) && is_shared(step)? {
            return Err(refusal(step, "another user's link"));
        }
    }
    Ok(())
}

/// It does not follow a link.
fn entry(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// Whether `path` is in a shared folder.
fn is_shared(path: &Path) -> io::Result<bool> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mode = folder.metadata()?.mode();
    Ok(mode & libc::S_ISVTX != 0 && mode & (libc::S_IWGRP | libc::S_IWOTH) != 0)
}

fn refusal(path: &Path, what: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::PermissionDenied,
        format!("{} is {what} in a shared folder", path.display()),
    )
}
