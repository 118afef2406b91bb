//! The library as a whole: its version, its errors and its log.

use super::abi::*;
use super::boundary::export;
use crate::model::error::Error;
use crate::sys::guard;
use crate::sys::logging;
use std::ffi::{CString, c_char, c_void};

/// The library's version as text, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_version_string() -> *const c_char {
    const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");
    guard::boundary(|| VERSION.as_ptr().cast()).unwrap_or(c"".as_ptr())
}

/// The library's version as 1000000 times the major, plus 1000 times the minor, plus the patch number.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_version() -> u32 {
    let parts =
        [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    guard::boundary(|| parts.iter().fold(0, |packed, part| packed * 1000 + part.parse().unwrap_or(0)))
        .unwrap_or(0)
}

/// Why the calling thread's last failed call into this library failed, with the fix where there is one.
///
/// The text is never NULL, and is valid until that thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_last_error() -> *const c_char {
    guard::boundary(guard::last_error).unwrap_or(c"".as_ptr())
}

/// Sends log messages up to `level` to `callback`. With NULL they go where `CLPMU_LOG` says again.
///
/// Once this returns, the earlier callback is not running and will not be called.
///
/// # Safety
/// `callback` must be callable with `user_data` from any thread, until it is replaced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_set_log_callback(
    callback: clpmu_log_callback,
    level: u32,
    user_data: *mut c_void,
) -> clpmu_result {
    export(|| {
        let Some(callback) = callback else {
            logging::redirect(None);
            return Ok(());
        };
        let level = log::LevelFilter::iter().nth(level as usize);
        let level = level.ok_or_else(|| Error::invalid("the log level is not a CLPMU_LOG_* value"))?;
        let user_data = user_data as usize;
        let receiver = move |level: log::Level, message: &str| {
            let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
            // SAFETY: the caller vouched for the callback, and the message outlives the call.
            unsafe { callback(level as u32, message.as_ptr(), user_data as *mut c_void) };
        };
        logging::redirect(Some((level, Box::new(receiver))));
        Ok(())
    })
}
