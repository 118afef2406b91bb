//! The types and constants of `clpmu_cl.h`.

#![allow(non_camel_case_types, dead_code)]

use opencl_sys::{cl_float, cl_uint, cl_ulong};

/// What a counter handle points to, in name only: handles are never dereferenced.
pub struct _cl_perfcounter_amd;

/// A counter of one device.
pub type cl_perfcounter_amd = *mut _cl_perfcounter_amd;
/// A key or a value in the list that describes a counter.
pub type cl_perfcounter_property = cl_ulong;
/// What to ask about a counter.
pub type cl_perfcounter_info = cl_uint;

/// Ends a property list.
pub const CL_PERFCOUNTER_NONE: cl_uint = 0;
/// Query, `cl_uint`: how many references the program holds.
pub const CL_PERFCOUNTER_REFERENCE_COUNT: cl_uint = 1;
/// Query, `cl_ulong`: the count of the last window.
pub const CL_PERFCOUNTER_DATA: cl_uint = 2;
/// Property and query, `cl_ulong`: the block.
pub const CL_PERFCOUNTER_GPU_BLOCK_INDEX: cl_uint = 3;
/// Property and query, `cl_ulong`: the register. It is given back, and otherwise ignored.
pub const CL_PERFCOUNTER_GPU_COUNTER_INDEX: cl_uint = 4;
/// Property and query, `cl_ulong`: the event within the block.
pub const CL_PERFCOUNTER_GPU_EVENT_INDEX: cl_uint = 5;
/// One past AMD's last key.
pub const CL_PERFCOUNTER_LAST: cl_uint = 6;

/// Query, `char[]`: the counter's name.
pub const CL_PERFCOUNTER_NAME_CLPMU: cl_uint = 0x10000;
/// Query, `char[]`: the counter's unit.
pub const CL_PERFCOUNTER_UNIT_CLPMU: cl_uint = 0x10001;
/// Query, `char[]`: whose work it includes: "thread", "workers", "process" or "device".
pub const CL_PERFCOUNTER_SCOPE_CLPMU: cl_uint = 0x10002;
/// Query, `char[]`: the last window's status: "exact", "scaled", "interpolated", "overlapped" or "lost".
pub const CL_PERFCOUNTER_STATUS_CLPMU: cl_uint = 0x10003;
/// Query, `cl_double`: the last window's value, for ratios and averages.
pub const CL_PERFCOUNTER_REAL_DATA_CLPMU: cl_uint = 0x10004;

/// The `CL_EVENT_COMMAND_TYPE` of Begin and End. AMD's runtime uses this value without naming it.
pub const CL_COMMAND_PERFCOUNTER_CLPMU: cl_uint = 1;

/// One of the `CL_DEVICE_CLOCK_MODE_*_AMD` values.
pub type cl_DeviceClockMode_AMD = cl_uint;

/// The driver's own clock management.
pub const CL_DEVICE_CLOCK_MODE_DEFAULT_AMD: cl_uint = 0;
/// Only asks for the present ratios.
pub const CL_DEVICE_CLOCK_MODE_QUERY_AMD: cl_uint = 1;
/// Steady clocks for profiling.
pub const CL_DEVICE_CLOCK_MODE_PROFILING_AMD: cl_uint = 2;
/// The lowest memory clock.
pub const CL_DEVICE_CLOCK_MODE_MINIMUMMEMORY_AMD: cl_uint = 3;
/// The lowest engine clock.
pub const CL_DEVICE_CLOCK_MODE_MINIMUMENGINE_AMD: cl_uint = 4;
/// The highest clocks.
pub const CL_DEVICE_CLOCK_MODE_PEAK_AMD: cl_uint = 5;
/// Only asks for the profiling mode's ratios.
pub const CL_DEVICE_CLOCK_MODE_QUERYPROFILING_AMD: cl_uint = 6;
/// Only asks for the peak mode's ratios.
pub const CL_DEVICE_CLOCK_MODE_QUERYPEAK_AMD: cl_uint = 7;
/// How many modes there are.
pub const CL_DEVICE_CLOCK_MODE_COUNT_AMD: cl_uint = 8;

/// The mode to set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cl_set_device_clock_mode_input_amd {
    pub clock_mode: cl_DeviceClockMode_AMD,
}

/// The clocks that result, as fractions of their peaks.
#[repr(C)]
pub struct cl_set_device_clock_mode_output_amd {
    pub memory_clock_ratio_to_peak: cl_float,
    pub engine_clock_ratio_to_peak: cl_float,
}
