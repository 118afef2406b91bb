//! What this process inherited, which is what the program would have inherited without clpmu.
//!
//! By the time that the program starts, much of it has changed. Rust's runtime ignores `SIGPIPE` and opens
//! `/dev/null` on closed standard descriptors. Drivers that the command loads to check counters edit the
//! environment, install signal handlers, leave descriptors open, raise limits and bind threads to processors.

use libc::{c_char, c_int};
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// Linux numbers its signals from 1 to this.
const SIGNALS: usize = 64;
/// It numbers its resource limits from 0, and has this many.
const LIMITS: usize = 16;

/// The kernel's own `struct sigaction`: a handler, flags, a restorer and a mask. glibc's `sigaction` refuses
/// the two signals that glibc uses itself, though a process inherits their dispositions like any other.
type Disposition = [libc::sighandler_t; 4];

/// The state of the process before any code but the dynamic loader had run.
pub struct StartState {
    /// Each `NAME=value`, in order.
    pub environment: Vec<CString>,
    dispositions: [Disposition; SIGNALS],
    mask: libc::sigset_t,
    /// The open descriptors, if `/proc` could list them.
    descriptors: Option<BTreeSet<c_int>>,
    limits: [libc::rlimit; LIMITS],
    umask: libc::mode_t,
    affinity: libc::cpu_set_t,
}

static STATE: OnceLock<StartState> = OnceLock::new();

/// The loader calls this before `main` and before the constructors of all libraries, even preloaded ones.
#[used]
#[unsafe(link_section = ".preinit_array")]
static CAPTURE: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = capture;

/// # Safety
///
/// `environment` must be an array of C strings that ends with a null pointer.
unsafe extern "C" fn capture(_: c_int, _: *const *const c_char, environment: *const *const c_char) {
    // SAFETY: the array is read only up to its null pointer, and each entry before that is a C string.
    let environment = unsafe {
        let entries = (0..).map(|index| *environment.add(index)).take_while(|entry| !entry.is_null());
        entries.map(|entry| CStr::from_ptr(entry).to_owned()).collect()
    };
    STATE.get_or_init(|| StartState::read(environment));
}

impl StartState {
    /// The state in which this process started.
    pub fn get() -> &'static Self {
        STATE.get().expect("the loader runs .preinit_array before main")
    }

    fn read(environment: Vec<CString>) -> Self {
        // SAFETY: all zeros is a valid signal set, limit and processor set. Each call only fills in the
        // field that it is given, whose size it knows. The umask is put back before another thread exists.
        unsafe {
            let mut state = Self {
                environment,
                dispositions: [[libc::SIG_DFL; 4]; SIGNALS],
                mask: zeroed(),
                descriptors: open_descriptors(),
                limits: zeroed(),
                umask: libc::umask(0),
                affinity: affinity(),
            };
            libc::umask(state.umask);
            libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut state.mask);
            for (signal, disposition) in (1..).zip(&mut state.dispositions) {
                kernel_sigaction(signal, null(), disposition);
            }
            for (resource, limit) in (0..).zip(&mut state.limits) {
                libc::getrlimit(resource, limit);
            }
            state
        }
    }

    /// Whether the process was started with `signal` ignored or blocked, as `nohup` does with `SIGHUP`.
    pub fn shuts_out(&self, signal: c_int) -> bool {
        // SAFETY: the mask is a valid set.
        let is_blocked = unsafe { libc::sigismember(&self.mask, signal) == 1 };
        is_blocked || self.dispositions[signal as usize - 1][0] == libc::SIG_IGN
    }

    /// Marks the descriptors so that a new program gets those that this process inherited, and no others.
    pub fn pass_on_only_inherited_descriptors(&self) {
        let Some(inherited) = &self.descriptors else { return };
        for descriptor in open_descriptors().unwrap_or_default() {
            let flags = if inherited.contains(&descriptor) { 0 } else { libc::FD_CLOEXEC };
            // SAFETY: this passes no memory, and leaves the descriptor open for whoever owns it.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, flags) };
        }
    }

    /// Puts back all but the environment and the descriptors. It only makes system calls, and so may run
    /// between `fork` and `exec`.
    ///
    /// # Safety
    ///
    /// The caller must be about to call `exec`, since this takes away the handlers of Rust and of every library.
    pub unsafe fn restore(&self) {
        // SAFETY: each call only reads a value that the kernel gave us. No disposition names a handler,
        // because a process starts with none.
        unsafe {
            libc::umask(self.umask);
            for (resource, limit) in (0..).zip(&self.limits) {
                libc::setrlimit(resource, limit);
            }
            // A process that has never chosen processors follows its cpuset, so the same choice is not harmless.
            if !libc::CPU_EQUAL(&affinity(), &self.affinity) {
                libc::sched_setaffinity(0, size_of_val(&self.affinity), &self.affinity);
            }
            for (signal, disposition) in (1..).zip(&self.dispositions) {
                kernel_sigaction(signal, disposition, null_mut());
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, null_mut());
        }
    }
}

/// # Safety
///
/// Each pointer must be null or valid, and `new` must name no handler.
unsafe fn kernel_sigaction(signal: libc::c_long, new: *const Disposition, old: *mut Disposition) {
    // SAFETY: the caller's promise; and the kernel's structure is no larger than a `Disposition`.
    unsafe { libc::syscall(libc::SYS_rt_sigaction, signal, new, old, SIGNALS / 8) };
}

fn affinity() -> libc::cpu_set_t {
    // SAFETY: all zeros is a valid set, and the call is told its size.
    unsafe {
        let mut processors = zeroed();
        libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut processors);
        processors
    }
}

fn open_descriptors() -> Option<BTreeSet<c_int>> {
    let entries = std::fs::read_dir("/proc/self/fd").ok()?.flatten();
    let mut listed: BTreeSet<c_int> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // The listing included its own descriptor, which is closed by now.
    // SAFETY: this only asks about a number, and passes no memory.
    listed.retain(|&descriptor| unsafe { libc::fcntl(descriptor, libc::F_GETFD) } >= 0);
    Some(listed)
}
