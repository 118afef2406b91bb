//! AMD's clock modes.

use super::abi::*;
use super::failure::{Failure, status};
use super::objects::device_of;
use crate::api::info::write_optional;
use crate::model::error::Error;
use crate::sys::opencl::AMD;
use crate::sys::opencl::amd::Extension;
use opencl_sys::{cl_device_id, cl_int};

/// Passes the mode on to AMD's own runtime. On any other, it accepts every valid mode and changes no clock.
///
/// A ratio that is not known comes back as NaN.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clSetDeviceClockModeAMD(
    device: cl_device_id,
    set_clock_mode_input: cl_set_device_clock_mode_input_amd,
    set_clock_mode_output: *mut cl_set_device_clock_mode_output_amd,
) -> cl_int {
    status(|| {
        // SAFETY: the caller vouches for the device.
        let device = unsafe { device_of(device) }?;
        let is_amd = device.vendor_id()? == AMD;
        let mode = set_clock_mode_input.clock_mode;
        if mode >= CL_DEVICE_CLOCK_MODE_COUNT_AMD {
            return Err(Error::invalid(format!("{mode} is not a clock mode; use 0 to 7")).into());
        }
        let passed_on = is_amd.then(|| Extension::of(device)?.set_clock_mode(mode)).flatten();
        let [memory, engine] = passed_on.unwrap_or(Ok([f32::NAN; 2])).map_err(|code| {
            Failure::new(code, "AMD's runtime refused the clock mode; use CL_DEVICE_CLOCK_MODE_DEFAULT_AMD")
        })?;
        let ratios = cl_set_device_clock_mode_output_amd {
            memory_clock_ratio_to_peak: memory,
            engine_clock_ratio_to_peak: engine,
        };
        // SAFETY: the caller vouches for the output.
        unsafe { write_optional(set_clock_mode_output, ratios) };
        Ok(())
    })
}
