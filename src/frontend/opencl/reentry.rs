//! Telling the program's OpenCL calls from our own, which can come back to us through a second route.

use crate::sys::sanitizer;
use std::cell::Cell;

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is already handling one of the program's calls.
#[inline]
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// Runs `body`, whose OpenCL calls are not intercepted.
#[inline]
pub fn as_library<T>(body: impl FnOnce() -> T) -> T {
    with_flag(true, body)
}

/// Runs `body`, which may run the program's code. That code's OpenCL calls are intercepted.
pub fn as_program<T>(body: impl FnOnce() -> T) -> T {
    with_flag(false, body)
}

#[inline]
fn with_flag<T>(is_inside: bool, body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_INSIDE.set(self.0);
        }
    }
    let _restore = Restore(IS_INSIDE.replace(is_inside));
    sanitizer::run_as(is_inside, body)
}
