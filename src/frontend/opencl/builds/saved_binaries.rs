//! Which build each binary came from, so that a run from a program's own cache names its kernels as the
//! run that compiled them did.
//!
//! Each is a link in the user's cache folder, from the binary's hash to the build's. A link is made and read
//! in one step, so processes need no lock.

use crate::sys::fork_safe::ForkSafe;
use crate::sys::process;
use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

/// Those of this process, which hold even if the folder cannot be written.
static SAVED: ForkSafe<BTreeMap<u64, u64>> = ForkSafe::new(BTreeMap::new());

/// Notes that the binary with this hash is of `build`.
pub fn remember(binary: u64, build: u64) {
    SAVED.lock().insert(binary, build);
    let Some(link) = link_of(binary).filter(|_| read_link(binary) != Some(build)) else { return };
    let _ = std::fs::remove_file(&link);
    let made = DirBuilder::new().recursive(true).mode(0o700).create(link.with_file_name(""));
    if let Err(error) = made.and_then(|()| std::os::unix::fs::symlink(format!("{build:016x}"), &link)) {
        log::info!("cannot make {}: {error}", link.display());
    }
}

/// The build that the binary with this hash came from, if we saw it being saved.
pub fn recall(binary: u64) -> Option<u64> {
    let known = SAVED.lock().get(&binary).copied();
    known.or_else(|| read_link(binary))
}

fn read_link(binary: u64) -> Option<u64> {
    u64::from_str_radix(link_of(binary)?.read_link().ok()?.to_str()?, 16).ok()
}

fn link_of(binary: u64) -> Option<PathBuf> {
    let folder = |variable| process::setting(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
    Some(cache.join(format!("clpmu/builds/{binary:016x}")))
}
