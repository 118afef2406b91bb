//! A thread for checks that no OpenCL call or callback is sure to trigger. It exists only while there are any.

use super::reentry;
use crate::sys::exit::{self, Stage};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::process::Origin;
use crate::sys::sync::lock;
use crate::sys::{guard, threads};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(16);
/// The thread waits this long for another check before it ends.
const LINGER: Duration = Duration::from_millis(100);

/// Called again and again, until it returns false.
pub type Check = Box<dyn FnMut() -> bool + Send>;

struct Inbox {
    checks: Vec<Check>,
    /// The process in which the thread is running, if it is.
    thread: Option<Origin>,
}

static INBOX: ForkSafe<Inbox> = ForkSafe::new(Inbox { checks: Vec::new(), thread: None });
/// Held while checks run, since they call the runtime.
static CHECKING: Mutex<()> = Mutex::new(());
static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// Has `check` called every few milliseconds.
pub fn add(check: Check) {
    let here = Origin::here();
    let mut inbox = INBOX.lock();
    inbox.checks.push(check);
    let is_running = inbox.thread.replace(here).is_some_and(Origin::is_here);
    drop(inbox);
    if !is_running {
        exit::at(Stage::LeaveVendors, stop);
        exit::run_again_if_past();
        if let Err(error) = threads::spawn("clpmu-watch", || reentry::as_library(run)) {
            log::warn!("{error}");
            INBOX.lock().thread = None;
        }
    }
}

fn run() {
    let (mut checks, mut pause, mut last_needed) = (Vec::new(), SHORTEST_PAUSE, Instant::now());
    loop {
        std::thread::sleep(pause);
        let mut inbox = INBOX.lock();
        pause = if inbox.checks.is_empty() { LONGEST_PAUSE.min(2 * pause) } else { SHORTEST_PAUSE };
        checks.append(&mut inbox.checks);
        if !checks.is_empty() {
            last_needed = Instant::now();
        } else if last_needed.elapsed() > LINGER {
            inbox.thread = None;
            return;
        }
        drop(inbox);
        let _checking = lock(&CHECKING);
        if IS_STOPPED.load(Ordering::SeqCst) {
            // Dropping a check could release an event, and the runtime may be gone.
            INBOX.lock().checks.append(&mut checks);
            return;
        }
        let started = Instant::now();
        checks.retain_mut(|check| guard::boundary(check).unwrap_or(false));
        // However much is pending, the checks take at most a tenth of a core.
        pause = pause.max(10 * started.elapsed());
    }
}

fn stop() {
    const PATIENCE: Duration = Duration::from_millis(200);
    IS_STOPPED.store(true, Ordering::SeqCst);
    let (is_running, started) = (INBOX.lock().thread.is_some_and(Origin::is_here), Instant::now());
    while is_running && CHECKING.try_lock().is_err() && started.elapsed() < PATIENCE {
        std::thread::yield_now();
    }
}
