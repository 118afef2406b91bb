//! Extensions: serving AMD's, and wrapping the functions by which others enqueue commands.

use crate::api::info::Answer;
use crate::api::interpose::hook::{Call, entry_points};
use crate::api::opencl::{lookup_exports, trace};
use crate::device;
use crate::frontend::opencl::extension_commands;
use crate::session::Session;
use crate::sys::opencl::{Code, Device, amd};
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};

entry_points! { call if true =>
    clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
        serve(call, name);
    }

    clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
        serve(call, name);
    }

    clGetDeviceInfo(device: cl_device_id, name: cl_device_info, size: usize, value: *mut c_void, size_ret: *mut usize) -> Code {
        if name == CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD
            && !device.is_null()
            && let Ok(profiler) = device::for_opencl_device(Device::new(call.runtime, device))
        {
            let supported = cl_bool::from(trace::check_support(&profiler).is_ok());
            let given = Answer::new(size, value, size_ret).give(&supported.to_ne_bytes());
            call.answer(given.map_or(CL_INVALID_VALUE, |()| CL_SUCCESS));
        }
    }
}

/// # Safety
/// `name` must be null or a string.
unsafe fn serve(call: &mut Call<'_, *mut c_void>, name: *const c_char) {
    if name.is_null() || amd::is_asking_driver() {
        return;
    }
    // SAFETY: the caller vouches for the name.
    let (ours, name) = unsafe { (lookup_exports::clpmu_cl_extension_address(name), CStr::from_ptr(name)) };
    if !ours.is_null() {
        call.answer(ours);
    } else if !call.forward().is_null()
        && let Some(wrapper) =
            extension_commands::wrap(Session::start(), &name.to_string_lossy(), call.forward() as usize)
    {
        call.answer(wrapper as _);
    }
}
