//! The program's callbacks. Runtimes run them on threads that we count, and ahead of our reads.

use super::quirks::rusticl;
use super::reentry;
use super::window_ends::WindowEnd;
use crate::session::Session;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::guard;
use crate::sys::opencl::{Code, HostWork};
use crate::sys::sync::lock;
use opencl_sys::{CL_COMPLETE, CL_SUCCESS, cl_event, cl_int};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The type of an event's callback.
pub type EventCallback = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);
/// The type of the callback for the end of an object whose handle is a `T`.
pub type Destructor<T> = unsafe extern "C" fn(*mut T, *mut c_void);

/// One of the program's callbacks with its data. It takes the object's address and an event's status.
type Callback = Box<dyn FnOnce(usize, cl_int) + Send>;

/// By the number that the runtime has as their data. Runtimes never call back for a failed command, so a
/// pointer would be reported as a leak.
static WAITING: ForkSafe<BTreeMap<usize, Callback>> = ForkSafe::new(BTreeMap::new());
static EVENT_CALLBACKS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// Set inside `clSetEventCallback`, which calls back at once for an event that has completed.
    static IS_REGISTERING: Cell<bool> = const { Cell::new(false) };
    /// Set while a callback runs, since one can trigger another.
    static IS_EXCLUDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether the program has set a callback on any event.
pub fn any_on_events() -> bool {
    EVENT_CALLBACKS.load(Ordering::Relaxed) > 0
}

/// Has `register` set a callback of ours, which calls `callback`.
///
/// # Safety
/// `callback` must be sound to call with `data` whenever the runtime would call it.
pub unsafe fn set_on_event(
    callback: EventCallback,
    data: *mut c_void,
    register: impl FnOnce(EventCallback, *mut c_void) -> Code,
) -> Code {
    unsafe extern "C" fn entry(event: cl_event, status: cl_int, id: *mut c_void) {
        let _ = guard::boundary(|| {
            reentry::as_library(|| take(id).map(|callback| deliver(callback, event, status)))
        });
    }
    EVENT_CALLBACKS.fetch_add(1, Ordering::Relaxed);
    let data = data as usize;
    // SAFETY: the caller vouches for the call.
    let call = move |event, status| unsafe { callback(event as cl_event, status, data as _) };
    let outer = IS_REGISTERING.replace(true);
    let code = keep(Box::new(call), |id| register(entry, id));
    IS_REGISTERING.set(outer);
    code
}

/// The same for the callback that comes when an object is freed, which a worker may be the one to do.
///
/// # Safety
/// As for [`set_on_event`].
pub unsafe fn set_destructor<T: 'static>(
    callback: Destructor<T>,
    data: *mut c_void,
    register: impl FnOnce(Destructor<T>, *mut c_void) -> Code,
) -> Code {
    unsafe extern "C" fn entry<T>(object: *mut T, id: *mut c_void) {
        let run = || take(id).map(|callback| run_excluded(|| callback(object as usize, 0)));
        let _ = guard::boundary(|| reentry::as_library(run));
    }
    let data = data as usize;
    // SAFETY: the caller vouches for the call.
    keep(Box::new(move |object, _| unsafe { callback(object as _, data as _) }), |id| {
        register(entry::<T>, id)
    })
}

fn keep(callback: Callback, register: impl FnOnce(*mut c_void) -> Code) -> Code {
    static LAST_ID: AtomicUsize = AtomicUsize::new(0);
    let id = LAST_ID.fetch_add(1, Ordering::Relaxed) + 1;
    WAITING.lock().insert(id, callback);
    let code = register(id as _);
    if code != CL_SUCCESS {
        take(id as _);
    }
    code
}

fn take(id: *mut c_void) -> Option<Callback> {
    WAITING.lock().remove(&(id as usize))
}

/// Ends the window of `event`'s command, if it has one, and then has the callback run.
fn deliver(callback: Callback, event: cl_event, status: cl_int) {
    let address = event as usize;
    let call = move || callback(address, status);
    let is_complete = status == CL_COMPLETE && Session::running().is_some();
    let end = is_complete.then(|| WindowEnd::of(event)).flatten();
    // Not even a bug of ours may keep the callback from running.
    let _ = guard::boundary(|| end.as_ref().inspect(|end| end.finish()));
    match end {
        Some(end) if end.site.quirks.callbacks_delay_commands && !IS_REGISTERING.get() => {
            move_behind(end, Box::new(call));
        }
        // SAFETY: the runtime keeps the event alive during its callback.
        _ => unsafe { rusticl::run_callback(event, || run_excluded(call)) },
    }
}

/// Has `call` run as a callback of our command, which follows the program's. Run now, it would keep that
/// command from starting, and a `clFinish` would wait for a callback that may be waiting for its caller.
fn move_behind(end: Arc<WindowEnd>, call: Box<dyn FnOnce() + Send>) {
    struct Moved {
        call: Mutex<Option<Box<dyn FnOnce() + Send>>>,
        /// It keeps the program's event alive for the callback.
        end: Arc<WindowEnd>,
    }
    impl HostWork for Moved {
        fn run(&self) {
            let call = lock(&self.call).take();
            call.into_iter().for_each(run_excluded);
        }
    }
    let moved = Arc::new(Moved { call: Mutex::new(Some(call)), end });
    let done = moved.end.done.get().filter(|done| done.outcome().is_none());
    if done.is_none_or(|done| reentry::as_library(|| done.when_complete(&moved)).is_err()) {
        moved.run();
    }
}

/// Runs the program's code, which is no kernel's work.
fn run_excluded(call: impl FnOnce()) {
    let is_nested = IS_EXCLUDED.replace(true);
    let session = Session::running().filter(|_| !is_nested);
    let guards = guard::boundary(|| session.map(Session::exclude_calling_thread));
    let outer = IS_REGISTERING.replace(false);
    reentry::as_program(call);
    IS_REGISTERING.set(outer);
    drop(guards);
    IS_EXCLUDED.set(is_nested);
}
