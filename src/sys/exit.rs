//! The one ordered shutdown.
//!
//! Exit handlers run in reverse order of registration, and vendors' libraries free their state in theirs.
//! So the stages that call a vendor run from a handler that is registered after that vendor's library has
//! started. The report needs no vendor, and comes after every handler and destructor that could launch.

use super::fork_safe::ForkSafe;
use super::{guard, sanitizer};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// The steps of the shutdown, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Front ends find out which of their commands have failed.
    FindFailures,
    /// Back ends deliver the results of the work that has finished.
    Collect,
    /// Our threads stop calling vendors' libraries.
    LeaveVendors,
    /// The results are written out.
    Report,
}

type Step = (Stage, fn());

static STEPS: ForkSafe<Vec<Step>> = ForkSafe::new(Vec::new());
/// Whether a handler is registered that has yet to run the stages before the report.
static IS_ARMED: AtomicBool = AtomicBool::new(false);
static DEPARTURES: AtomicU32 = AtomicU32::new(0);
static IS_REPORT_DUE: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

/// Has `step` run at `stage`. A step may run again, in a fork child too, and must allow for that.
pub fn at(stage: Stage, step: fn()) {
    let mut steps = STEPS.lock();
    if !steps.iter().any(|&(_, known)| std::ptr::fn_addr_eq(known, step)) {
        steps.push((stage, step));
        steps.sort_by_key(|&(stage, _)| stage);
    }
}

/// Has the stages before the report run ahead of the exit handlers of every library that has started.
pub fn run_before_loaded_libraries() {
    extern "C" fn handler() {
        if IS_ARMED.load(Ordering::Relaxed) {
            leave_vendors();
        }
    }
    IS_ARMED.store(true, Ordering::Relaxed);
    // SAFETY: the C library runs the handler before this code can be unloaded.
    unsafe { libc::atexit(handler) };
}

/// For work that one of the program's exit handlers submits: has those stages run again after it.
pub fn run_again_if_past() {
    if !IS_ARMED.load(Ordering::Relaxed) && !IS_REPORT_DUE.load(Ordering::Relaxed) {
        run_before_loaded_libraries();
    }
}

/// Runs the stages before the report now, for a vendor's library that is about to go.
pub fn leave_vendors() {
    IS_ARMED.store(false, Ordering::Relaxed);
    run(|stage| stage < Stage::LeaveVendors);
    DEPARTURES.fetch_add(1, Ordering::SeqCst);
    run(|stage| stage == Stage::LeaveVendors);
}

/// How often [`Stage::LeaveVendors`] has begun. Work that is pending then is given up.
pub fn departures() -> u32 {
    DEPARTURES.load(Ordering::SeqCst)
}

/// For the shared library's destructor: has the report written once every other destructor has run.
pub fn report_last() {
    extern "C" fn handler(_: c_int, _: *mut c_void) {
        run(|stage| stage == Stage::Report);
    }
    IS_REPORT_DUE.store(true, Ordering::Relaxed);
    // A handler from `atexit` would run with this library's destructors, and not after all the others.
    // SAFETY: the shared library is never unloaded, and the handler ignores its data.
    if unsafe { on_exit(handler, std::ptr::null_mut()) } != 0 {
        handler(0, std::ptr::null_mut());
    }
}

fn run(is_due: impl Fn(Stage) -> bool) {
    let steps = STEPS.lock().clone();
    steps
        .into_iter()
        .filter(|&(stage, _)| is_due(stage))
        .for_each(|(_, step)| _ = guard::boundary(|| sanitizer::run_as(true, step)));
}
