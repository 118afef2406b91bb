//! AMD's clock modes.

use super::abi::*;
use super::counter_exports::profiler_of;
use super::failure::status;
use crate::api::info::write_optional;
use crate::error::Error;
use opencl_sys::{cl_device_id, cl_int};

/// Accepts every valid mode and changes no clock, as AMD's own runtime does on ROCm.
///
/// Both ratios come back as NaN, because they are not known.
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
        unsafe { profiler_of(device) }?;
        let mode = set_clock_mode_input.clock_mode;
        if mode >= CL_DEVICE_CLOCK_MODE_COUNT_AMD {
            return Err(Error::invalid(format!("{mode} is not a clock mode; use 0 to 7")).into());
        }
        let unknown = cl_set_device_clock_mode_output_amd {
            memory_clock_ratio_to_peak: f32::NAN,
            engine_clock_ratio_to_peak: f32::NAN,
        };
        // SAFETY: the caller vouches for the output.
        unsafe { write_optional(set_clock_mode_output, unknown) };
        Ok(())
    })
}
