//! What every intercepted call has in common: it reaches the runtime exactly once, whatever we do.

use crate::api::guard;
use crate::sys::opencl::{Code, Runtime};
use std::cell::Cell;

thread_local! {
    /// Set while a hook runs. A call that comes through two routes is then handled by the first.
    static INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// What an entry point returns.
pub trait Outcome: Copy {
    /// The answer when there is no runtime to ask.
    const NO_RUNTIME: Self;
}

impl Outcome for Code {
    const NO_RUNTIME: Self = opencl_sys::CL_INVALID_OPERATION;
}

impl<T> Outcome for *mut T {
    const NO_RUNTIME: Self = std::ptr::null_mut();
}

/// The program's call, on its way to the runtime.
pub struct Call<'a, R> {
    /// The entry points below us.
    pub runtime: Runtime,
    unchanged: &'a dyn Fn() -> R,
    outcome: Option<R>,
}

impl<R: Outcome> Call<'_, R> {
    /// Passes the call on as it came.
    pub fn forward(&mut self) -> R {
        *self.outcome.get_or_insert_with(self.unchanged)
    }

    /// Gives the program `outcome`, in place of what forwarding would give.
    pub fn answer(&mut self, outcome: R) -> R {
        *self.outcome.insert(outcome)
    }
}

/// Runs `hook`. If it neither forwards nor answers, or panics first, the call is forwarded for it.
pub fn intercept<R: Outcome>(
    runtime: Runtime,
    unchanged: &dyn Fn() -> R,
    hook: impl FnOnce(&mut Call<'_, R>),
) -> R {
    let mut call = Call { runtime, unchanged, outcome: None };
    if !INSIDE.replace(true) {
        if let Err(bug) = guard::boundary(|| hook(&mut call)) {
            guard::remember(&bug);
        }
        INSIDE.set(false);
    }
    call.forward()
}

/// The runtime below a preloaded entry point.
pub fn loader() -> Option<Runtime> {
    guard::boundary(Runtime::loader).ok()?.ok()
}
