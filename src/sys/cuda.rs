//! The few CUDA driver calls that lead from an OpenCL device to CUPTI's index for it.

use super::library::Library;
use crate::model::error::{Error, Result};
use std::ffi::{c_int, c_uint};

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;

/// The CUDA device with this UUID.
pub fn device_index(uuid: [u8; 16]) -> Result<usize> {
    let library = Library::load("libcuda.so.1").map_err(|error| {
        Error::unavailable(format!(
            "NVIDIA's CUDA driver cannot be loaded ({error}); install it beside the OpenCL driver"
        ))
    })?;
    // SAFETY: the types are those of cuda.h, and each pointer is a valid place for its result.
    unsafe {
        let init: unsafe extern "C" fn(c_uint) -> c_int = bind(&library, "cuInit")?;
        let get_count: unsafe extern "C" fn(*mut c_int) -> c_int = bind(&library, "cuDeviceGetCount")?;
        let get: unsafe extern "C" fn(*mut c_int, c_int) -> c_int = bind(&library, "cuDeviceGet")?;
        let get_uuid: unsafe extern "C" fn(*mut [u8; 16], c_int) -> c_int =
            bind(&library, "cuDeviceGetUuid_v2")?;
        let mut count = 0;
        check("cuInit", init(0))?;
        check("cuDeviceGetCount", get_count(&mut count))?;
        for index in 0..count {
            let (mut device, mut found) = (0, [0; 16]);
            check("cuDeviceGet", get(&mut device, index))?;
            check("cuDeviceGetUuid_v2", get_uuid(&mut found, device))?;
            if found == uuid {
                return Ok(index as usize);
            }
        }
    }
    Err(Error::unavailable("CUDA has no device with this OpenCL device's UUID; check CUDA_VISIBLE_DEVICES"))
}

/// # Safety
/// As for [`Library::symbol`].
unsafe fn bind<T: Copy>(library: &Library, name: &str) -> Result<T> {
    // SAFETY: the contract is the same.
    unsafe { library.symbol(name) }.ok_or_else(|| {
        Error::unavailable(format!(
            "NVIDIA's CUDA driver is too old (it lacks {name}); install version 560 or later"
        ))
    })
}

fn check(function: &str, code: c_int) -> Result<()> {
    let advice = match code {
        0 => return Ok(()),
        OUT_OF_MEMORY => "it is out of memory, so free some on the host or the GPU",
        NO_DEVICE => "it sees no GPU, so check CUDA_VISIBLE_DEVICES",
        _ => "check that nvidia-smi works",
    };
    Err(Error::unavailable(format!("{function} failed with CUDA error {code}; {advice}")))
}
