//! Errors as OpenCL callers get them: a code to return, and a reason to ask for.

use crate::api::info::write_optional;
use crate::model::error::{Error, ErrorKind};
use crate::sys::guard;
use crate::sys::opencl::Code;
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
        let reason = match code {
            CL_INVALID_DEVICE => "the device is not valid; pass one from clGetDeviceIDs",
            CL_INVALID_COMMAND_QUEUE => "the queue is not valid; pass a live host queue",
            CL_INVALID_EVENT_WAIT_LIST => {
                "the wait list is not valid; pass NULL with 0, or as many events as its count"
            }
            CL_INVALID_CONTEXT => {
                "an event in the wait list is of another context; pass events of the queue's own"
            }
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
                "an event in the wait list has already failed; leave it out"
            }
            _ => {
                return Self {
                    code,
                    reason: Error::system(format!("the OpenCL runtime failed with error {code}")),
                };
            }
        };
        Self::new(code, reason)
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
