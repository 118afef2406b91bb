//! The few CUDA driver calls that lead from an OpenCL device to CUPTI's index for it.

use super::library::Library;
use crate::error::{Error, Result};
use std::ffi::{c_int, c_uint};

/// The CUDA device with this UUID.
pub fn device_index(uuid: [u8; 16]) -> Result<usize> {
    let library = Library::load("libcuda.so.1").map_err(|error| {
        Error::unavailable(format!(
            "NVIDIA's CUDA driver cannot be loaded ({error}); install it beside the OpenCL driver"
        ))
    })?;
    let old = || Error::unavailable("NVIDIA's CUDA driver is too old; install version 560 or later");
    let check = |code: c_int| match code {
        0 => Ok(()),
        _ => Err(Error::unavailable(format!(
            "the CUDA driver failed with error {code}; check that nvidia-smi works"
        ))),
    };
    // SAFETY: the types are those of cuda.h, and each pointer is a valid place for its result.
    unsafe {
        let init: unsafe extern "C" fn(c_uint) -> c_int = library.symbol("cuInit").ok_or_else(old)?;
        let get_count: unsafe extern "C" fn(*mut c_int) -> c_int =
            library.symbol("cuDeviceGetCount").ok_or_else(old)?;
        let get: unsafe extern "C" fn(*mut c_int, c_int) -> c_int =
            library.symbol("cuDeviceGet").ok_or_else(old)?;
        let get_uuid: unsafe extern "C" fn(*mut [u8; 16], c_int) -> c_int =
            library.symbol("cuDeviceGetUuid_v2").ok_or_else(old)?;
        let mut count = 0;
        check(init(0))?;
        check(get_count(&mut count))?;
        for index in 0..count {
            let (mut device, mut found) = (0, [0; 16]);
            check(get(&mut device, index))?;
            check(get_uuid(&mut found, device))?;
            if found == uuid {
                return Ok(index as usize);
            }
        }
    }
    Err(Error::unavailable("CUDA has no device with this OpenCL device's UUID; check CUDA_VISIBLE_DEVICES"))
}
