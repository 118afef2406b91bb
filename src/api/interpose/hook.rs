//! What every intercepted call has in common: it reaches the runtime exactly once, whatever we do.

use crate::frontend::opencl::quirks::oclgrind;
use crate::frontend::opencl::reentry;
use crate::sys::guard;
use crate::sys::library;
use crate::sys::opencl::{Code, Runtime};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

/// What an entry point returns.
pub trait Outcome: Copy {
    /// The answer when there is no runtime to ask.
    const NO_RUNTIME: Self;

    /// Whether the call did what it was asked.
    fn succeeded(self) -> bool;

    /// The answer of a call that fails with `code`.
    fn failure(code: Code) -> Self;
}

impl Outcome for Code {
    const NO_RUNTIME: Self = opencl_sys::CL_INVALID_OPERATION;

    fn succeeded(self) -> bool {
        self == opencl_sys::CL_SUCCESS
    }

    fn failure(code: Code) -> Self {
        code
    }
}

impl<T> Outcome for *mut T {
    const NO_RUNTIME: Self = std::ptr::null_mut();

    fn succeeded(self) -> bool {
        !self.is_null()
    }

    fn failure(_: Code) -> Self {
        std::ptr::null_mut()
    }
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

    /// The same for a call in which the runtime may run the program's callbacks, whose calls we must see.
    pub fn forward_as_program(&mut self) -> R {
        reentry::as_program(|| self.forward())
    }

    /// Gives the program `outcome`, in place of what forwarding would give.
    pub fn answer(&mut self, outcome: R) -> R {
        *self.outcome.insert(outcome)
    }
}

/// Runs `hook`. If it neither forwards nor answers, or panics first, the call is forwarded for it.
#[inline(never)]
pub fn intercept<R: Outcome>(
    runtime: Runtime,
    unchanged: &dyn Fn() -> R,
    hook: impl FnOnce(&mut Call<'_, R>),
) -> R {
    let mut call = Call { runtime, unchanged, outcome: None };
    // A call that comes through two routes, or two copies of the library, is handled by the first.
    if !reentry::is_inside() {
        let handle = || (!library::is_later_copy()).then(|| reentry::as_library(|| hook(&mut call)));
        if let Err(bug) = guard::boundary(handle) {
            guard::remember(&bug);
        }
    }
    call.forward()
}

/// Set once a call that a preloaded entry point passed on has come back through our layer. From then on
/// the layer does the work, so that our own calls go below it and are never taken for the program's.
static LAYER_FOLLOWS: AtomicBool = AtomicBool::new(false);

/// Whether a preloaded entry point should leave its call to the layer.
pub fn layer_follows() -> bool {
    LAYER_FOLLOWS.load(Ordering::Relaxed)
}

/// The runtime below the layer in `slot`.
#[inline]
pub fn below_layer(slot: usize) -> Option<Runtime> {
    if !layer_follows() && reentry::is_inside() {
        LAYER_FOLLOWS.store(true, Ordering::Relaxed);
    }
    BELOW[slot].get().copied()
}

/// The runtime below a preloaded entry point.
#[inline]
pub fn loader() -> Option<Runtime> {
    Runtime::known_loader().or_else(|| guard::boundary(Runtime::loader).ok()?.ok())
}

/// For a call that has come back to the export that passed it on: the driver's own function, if it has one.
///
/// # Safety
/// As for [`oclgrind::drivers_own`].
pub unsafe fn drivers_own<F: Copy>(object: usize, name: &str) -> Option<F> {
    // SAFETY: the contract is the same.
    guard::boundary(|| unsafe { oclgrind::drivers_own(object, name) }).ok()?
}

/// How many loaders of one process can have us as a layer.
pub const LAYER_SLOTS: usize = 4;

/// The entry points below each of those layers.
pub static BELOW: [OnceLock<Runtime>; LAYER_SLOTS] = [const { OnceLock::new() }; LAYER_SLOTS];

/// Each entry is a function's signature, then its hook. The hook gets the call as `$call`, and runs only
/// while `$wanted` holds.
macro_rules! entry_points {
    ($call:ident if $wanted:expr => $($name:ident($($argument:ident: $type:ty),*) -> $outcome:ty $hook:block)*) => {
        /// Each function's one body.
        mod hooked {
            use super::*;
            $(
                #[allow(clippy::too_many_arguments, unused_variables)]
                pub unsafe fn $name(runtime: Option<$crate::sys::opencl::Runtime>, $($argument: $type),*) -> $outcome {
                    let Some(runtime) = runtime else { return $crate::api::interpose::hook::Outcome::NO_RUNTIME };
                    let Some(next) = runtime.table().$name else { return $crate::api::interpose::hook::Outcome::NO_RUNTIME };
                    // SAFETY: these are the program's own arguments, under the OpenCL function's contract.
                    unsafe {
                        match $wanted {
                            true => $crate::api::interpose::hook::intercept(runtime, &move || next($($argument),*), |$call| $hook),
                            false => next($($argument),*),
                        }
                    }
                }
            )*
        }

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($argument: $type),*) -> $outcome {
                use $crate::api::interpose::hook;
                thread_local!(static ENTERED: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
                let (loader, nested) = (hook::loader(), ENTERED.replace(true));
                // SAFETY: the contract is the same, and a driver's function of this name has this type.
                let outcome = unsafe {
                    let object = ($($argument,)*).0 as usize;
                    let direct = nested.then(|| hook::drivers_own(object, stringify!($name))).flatten();
                    match direct.or(loader.filter(|_| hook::layer_follows()).and_then(|loader| loader.table().$name)) {
                        Some(next) => next($($argument),*),
                        None => hooked::$name(loader, $($argument),*),
                    }
                };
                ENTERED.set(nested);
                outcome
            }
        )*

        /// Puts our entry points for `SLOT` in `table`, wherever it has one.
        pub fn install<const SLOT: usize>(table: &mut $crate::sys::opencl::Table) {
            $(
                unsafe extern "C" fn $name<const SLOT: usize>($($argument: $type),*) -> $outcome {
                    // SAFETY: the contract is the same.
                    unsafe { hooked::$name($crate::api::interpose::hook::below_layer(SLOT), $($argument),*) }
                }
                if table.$name.is_some() {
                    table.$name = Some($name::<SLOT>);
                }
            )*
        }
    };
}
pub(super) use entry_points;

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    /// How often the runtime got the call, and what the program was told.
    fn under(hook: impl FnOnce(&mut Call<'_, Code>)) -> (u32, Code) {
        // SAFETY: no entry of the table is read.
        let runtime = unsafe { Runtime::below_layer(std::ptr::dangling(), 0) };
        let calls = Cell::new(0);
        let unchanged = || {
            calls.set(calls.get() + 1);
            -7
        };
        let outcome = intercept(runtime, &unchanged, hook);
        (calls.get(), outcome)
    }

    #[test]
    fn the_runtime_gets_the_call_once_wherever_a_hook_panics() {
        assert_eq!(under(|_| panic!("before")), (1, -7));
        assert_eq!(under(|call| panic!("after {}", call.forward())), (1, -7));
        assert_eq!(under(|call| panic!("after {}", call.answer(3))), (0, 3));
        assert!(!reentry::is_inside(), "later calls would not be seen");
    }
}
