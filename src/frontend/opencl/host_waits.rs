//! The calls in which one of the program's threads waits for a device.

use super::stamps;
use crate::session::{Begun, Session};
use std::cell::Cell;

/// Runs `wait`, which makes the program's `call` and says whether the runtime took it.
pub fn record(call: &'static str, wait: impl FnOnce() -> bool) {
    thread_local!(static IS_WAITING: Cell<bool> = const { Cell::new(false) });
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_WAITING.set(false);
        }
    }
    // A call can reach us by two routes, and a callback can wait inside it. The outermost covers the time.
    let Some(session) = Session::running().filter(|_| !IS_WAITING.replace(true)) else {
        wait();
        return;
    };
    let (_leave, begun) = (Leave, Begun::now(call, &session.settings));
    if wait() {
        session.activities.add_wait(begun);
        stamps::collect();
    }
}
