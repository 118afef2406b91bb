//! The end of the process. aqlprofile's destructor frees what its calls use, while the runtime's thread
//! still reports kernels and the program's own destructors may still launch some.

use crate::api::interpose::session::Session;
use crate::sys::guard;
use crate::sys::process;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, RwLock};
use std::time::{Duration, Instant};

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IN_USE: RwLock<()> = RwLock::new(());

/// Must come before a device is opened, so that the session's last results are decoded first.
pub fn watch() {
    static WATCH: Once = Once::new();
    WATCH.call_once(|| process::at_exit(close));
}

/// Runs `body`, unless the results are out already.
pub fn unless_exiting<T>(body: impl FnOnce() -> T) -> Option<T> {
    let _in_use = IN_USE.read();
    (!IS_EXITING.load(Ordering::SeqCst)).then(body)
}

extern "C" fn close() {
    const PATIENCE: Duration = Duration::from_secs(1);
    let _ = guard::boundary(|| {
        IS_EXITING.store(true, Ordering::SeqCst);
        // A fork child has the lock without the thread that held it.
        let started = Instant::now();
        while Session::running().is_some() && IN_USE.try_write().is_err() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
    });
}
