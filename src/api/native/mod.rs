//! The native API of `clpmu.h`, which needs no SDK.

use super::guard;
use std::ffi::c_char;

/// Why the calling thread's last failed call into this library failed, with the fix where there is one.
///
/// The text is never NULL, and is valid until that thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_last_error() -> *const c_char {
    guard::boundary(guard::last_error).unwrap_or(c"".as_ptr())
}
