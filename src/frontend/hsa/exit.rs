//! Keeping away from aqlprofile at exit. Its destructor frees what its calls use, while the runtime's
//! thread still reports kernels and the program's own destructors may still launch some.

use crate::session::Session;
use crate::sys::exit::{self, Stage};
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Read-locked by every thread that may be inside aqlprofile.
static IN_USE: RwLock<()> = RwLock::new(());

/// Joins the shutdown.
pub fn watch() {
    exit::at(Stage::LeaveVendors, stop_using_aqlprofile);
}

/// Runs `body`, unless aqlprofile may be gone.
pub fn unless_exiting<T>(body: impl FnOnce() -> T) -> Option<T> {
    let _in_use = IN_USE.read();
    (!IS_EXITING.load(Ordering::SeqCst)).then(body)
}

fn stop_using_aqlprofile() {
    const PATIENCE: Duration = Duration::from_secs(1);
    IS_EXITING.store(true, Ordering::SeqCst);
    // A fork child has the lock without the thread that held it.
    let started = Instant::now();
    while Session::running().is_some() && IN_USE.try_write().is_err() && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_micros(100));
    }
}
