//! rusticl 22 runs a queue in batches, one for each flush, and calls back between them.
//!
//! We flush around every launch. So a callback that blocks, which would have come after the later launches
//! of its batch, now comes before them, and the program may be waiting for one of those.

use crate::sys::opencl::{Event, Runtime};
use crate::sys::sync::lock;
use crate::sys::threads;
use opencl_sys::cl_event;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

/// A callback that takes longer than this is taken to be waiting for the program.
const PATIENCE: Duration = Duration::from_millis(500);

static IS_IN_USE: AtomicBool = AtomicBool::new(false);

/// Notes that the program uses one of rusticl's devices.
pub(super) fn note_in_use() {
    IS_IN_USE.store(true, Ordering::Relaxed);
}

/// Runs the program's callback for `event`. If the caller is a queue's thread, the callback gets a thread of its
/// own, and the queue waits for it only so long.
///
/// # Safety
/// `event` must be alive during this call.
pub unsafe fn run_callback(event: cl_event, callback: impl FnOnce() + Send + 'static) {
    thread_local! {
        static IS_QUEUE_THREAD: bool =
            threads::name(threads::current()).is_ok_and(|name| name.starts_with("rusticl queue"));
    }
    if !IS_IN_USE.load(Ordering::Relaxed) || !IS_QUEUE_THREAD.with(|&is_queue_thread| is_queue_thread) {
        return callback();
    }
    let Ok(runtime) = Runtime::ambient() else { return callback() };
    // The callback may outlive the runtime's own reference.
    // SAFETY: the caller vouches for the event.
    let event = unsafe { Event::retain(runtime, event) };
    let (running, finished) = mpsc::channel::<()>();
    let callback = Arc::new(Mutex::new(Some(callback)));
    let shared = Arc::clone(&callback);
    match threads::spawn("clpmu-callback", move || (run(&shared), drop(running), drop(event))) {
        Ok(_) => _ = finished.recv_timeout(PATIENCE),
        Err(_) => run(&callback),
    }
}

fn run(callback: &Mutex<Option<impl FnOnce()>>) {
    if let Some(callback) = lock(callback).take() {
        callback();
    }
}
