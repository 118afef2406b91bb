//! What to say when the process lacks descriptors, memory or the kernel's own files.

use crate::model::error::Error;
use crate::sys::process;
use std::io;

/// Explains `error`, which came from reading /proc or /sys.
pub fn unreadable(what: &str, error: &io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => {
            Error::unavailable(out_of_descriptors(process::descriptor_limit()))
        }
        Some(libc::ENOENT) => {
            Error::unavailable(format!("cannot read {what}: {error}; mount /proc and /sys"))
        }
        Some(libc::ENOMEM) => Error::unavailable(OUT_OF_MEMORY),
        Some(_) => Error::unavailable(format!("cannot read {what}: {error}; check what a sandbox allows")),
        None => Error::unavailable(error.to_string()),
    }
}

pub const OUT_OF_MEMORY: &str = "the kernel is out of memory; free some, or ask for fewer counters";

pub fn out_of_descriptors(limit: u64) -> String {
    format!(
        "out of descriptors (the limit is {limit}, and each counter takes one for each thread); \
         raise it with `ulimit -n`, or ask for fewer counters"
    )
}
