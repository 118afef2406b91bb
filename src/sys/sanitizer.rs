//! Letting a program that was built with AddressSanitizer start behind `LD_PRELOAD`.

use std::ffi::c_char;

/// AddressSanitizer's shared runtime refuses to start unless it is the first library, in case an earlier one
/// replaces `malloc`. We replace nothing that it watches.
///
/// It finds this definition only when we do come first. A program's own definition and `ASAN_OPTIONS` both
/// take precedence. The call comes before any constructor has run, so nothing else may be done here.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
