//! The extension's functions, by name.

use super::clock_exports::*;
use super::counter_exports::*;
use super::trace_exports::*;
use crate::sys::guard;
use std::ffi::{CStr, c_char, c_void};

/// The `cl*` function of this header that is called `name`, or NULL.
///
/// A runtime that links the library calls this from its own `clGetExtensionFunctionAddress`.
///
/// # Safety
/// `name` must be NULL or a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cl_extension_address(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller vouches for a non-null name.
    let found = guard::boundary(|| (!name.is_null()).then(|| address_of(unsafe { CStr::from_ptr(name) }))?);
    found.ok().flatten().unwrap_or(std::ptr::null_mut())
}

fn address_of(name: &CStr) -> Option<*mut c_void> {
    macro_rules! one_of {
        ($($function:ident)*) => {
            match name.to_str().ok()? {
                $(stringify!($function) => Some($function as *mut c_void),)*
                _ => None,
            }
        };
    }
    one_of! {
        clCreatePerfCounterAMD clRetainPerfCounterAMD clReleasePerfCounterAMD
        clEnqueueBeginPerfCounterAMD clEnqueueEndPerfCounterAMD
        clGetPerfCounterInfoAMD clGetPerfCounterInfo clSetDeviceClockModeAMD
        clCreatePerfCounterByNameCLPMU
        clCreateThreadTraceAMD clRetainThreadTraceAMD clReleaseThreadTraceAMD clSetThreadTraceParamAMD
        clEnqueueBindThreadTraceBufferAMD clEnqueueThreadTraceCommandAMD clGetThreadTraceInfoAMD
    }
}
