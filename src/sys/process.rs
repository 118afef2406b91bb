//! Facts about the host process, and its clock.

pub use super::environment::setting;

use super::environment;
use super::streams::{STDERR, STDOUT};
use std::ffi::CStr;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

/// Notes clpmu's settings and the standard streams, before the program can change them. It opens nothing.
pub fn remember_start() {
    environment::remember();
    STDOUT.remember();
    STDERR.remember();
}

/// `CLOCK_MONOTONIC` in nanoseconds.
pub fn monotonic_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the result, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The machine's name.
pub fn host_name() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length leaves the buffer's last byte as a terminator.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// The soft limit on open descriptors.
pub fn descriptor_limit() -> u64 {
    soft_limit(libc::RLIMIT_NOFILE)
}

/// The soft limit on a file's size, beyond which the kernel sends a signal that ends the process.
pub fn file_size_limit() -> u64 {
    soft_limit(libc::RLIMIT_FSIZE)
}

fn soft_limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is a valid place for the result.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

/// Writes to the stderr that the process started with, and ignores failure. That raises no signal.
pub fn write_stderr(bytes: &[u8]) {
    let _ = STDERR.write(bytes);
}

static FORKS: AtomicU32 = AtomicU32::new(0);

/// The process in which something was made. A fork child inherits the object, but not what it measures.
#[derive(Clone, Copy, Debug)]
pub struct Origin(u32);

impl Origin {
    /// The present process.
    pub fn here() -> Self {
        extern "C" fn in_child() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        static WATCH: Once = Once::new();
        // SAFETY: the handler only touches an atomic, and the library is never unloaded.
        WATCH.call_once(|| unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
        });
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Whether the caller is still that process. It makes no system call.
    pub fn is_here(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}
