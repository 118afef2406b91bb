//! Errors as OpenCL callers get them: a code to return, and a reason to ask for.

use crate::api::info::write_optional;
use crate::model::error::{Error, ErrorKind};
use crate::sys::guard;
use crate::sys::opencl::{self, Code};
use opencl_sys::*;

/// A failed call.
pub struct Failure {
    pub code: Code,
    pub reason: Error,
}

impl Failure {
    /// `code`, because of `reason`.
    pub fn new(code: Code, reason: &str) -> Self {
        Self { code, reason: Error::invalid(reason) }
    }
}

impl From<Error> for Failure {
    fn from(reason: Error) -> Self {
        let code = match reason.kind() {
            ErrorKind::Invalid | ErrorKind::Unknown => CL_INVALID_VALUE,
            ErrorKind::Unavailable | ErrorKind::State | ErrorKind::System => CL_INVALID_OPERATION,
            ErrorKind::Lost => CL_PROFILING_INFO_NOT_AVAILABLE,
        };
        Self { code, reason }
    }
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self { code, reason: opencl::explain(code) }
    }
}

fn run<T>(body: impl FnOnce() -> Result<T, Failure>) -> Result<T, Code> {
    guard::boundary(body).unwrap_or_else(|bug| Err(bug.into())).map_err(|failure| {
        guard::remember(&failure.reason);
        failure.code
    })
}

/// Runs an export that returns its status.
pub fn status(body: impl FnOnce() -> Result<(), Failure>) -> Code {
    run(body).err().unwrap_or(CL_SUCCESS)
}

/// Runs an export that returns a handle, and always writes its status.
///
/// # Safety
/// `errcode_ret` must be null or writable.
pub unsafe fn creation<H>(errcode_ret: *mut Code, body: impl FnOnce() -> Result<*mut H, Failure>) -> *mut H {
    let created = run(body);
    // SAFETY: the caller vouches for the pointer.
    unsafe { write_optional(errcode_ret, created.err().unwrap_or(CL_SUCCESS)) };
    created.unwrap_or(std::ptr::null_mut())
}
