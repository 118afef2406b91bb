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

/// What a trace handle points to, in name only: handles are never dereferenced.
pub struct _cl_threadtrace_amd;

/// A thread trace of one device.
pub type cl_threadtrace_amd = *mut _cl_threadtrace_amd;
/// One of the `CL_THREAD_TRACE_PARAM_*` values.
pub type cl_thread_trace_param = cl_uint;
/// What to ask about a trace.
pub type cl_threadtrace_info = cl_uint;
/// One of the `CL_THREAD_TRACE_*_COMMAND` values.
pub type cl_threadtrace_command_name_amd = cl_uint;

/// The `CL_EVENT_COMMAND_TYPE` of a bind.
pub const CL_COMMAND_THREAD_TRACE_MEM: cl_uint = 0x4500;
/// The `CL_EVENT_COMMAND_TYPE` of begin, end, pause and resume.
pub const CL_COMMAND_THREAD_TRACE: cl_uint = 0x4501;

/// Starts a trace.
pub const CL_THREAD_TRACE_BEGIN_COMMAND: cl_uint = 0;
/// Ends it, and writes it to the bound buffer.
pub const CL_THREAD_TRACE_END_COMMAND: cl_uint = 1;
/// Stops sampling for now.
pub const CL_THREAD_TRACE_PAUSE_COMMAND: cl_uint = 2;
/// Goes on sampling.
pub const CL_THREAD_TRACE_RESUME_COMMAND: cl_uint = 3;

/// Query, `size_t`: how many buffers to bind.
pub const CL_THREAD_TRACE_SE: cl_uint = 0;
/// Query, `cl_uint`: how many buffers were too small for the last trace.
pub const CL_THREAD_TRACE_BUFFERS_FILLED: cl_uint = 1;
/// Query, one `cl_uint` for each buffer: how many bytes to read. Until End has run, that is all of them.
pub const CL_THREAD_TRACE_BUFFERS_SIZE: cl_uint = 2;

/// For a GPU: which tokens to record, up to 0xffff.
pub const CL_THREAD_TRACE_PARAM_TOKEN_MASK: cl_uint = 0;
/// For a GPU: which register writes to record, up to 0xff.
pub const CL_THREAD_TRACE_PARAM_REG_MASK: cl_uint = 1;
/// For a GPU: the compute unit.
pub const CL_THREAD_TRACE_PARAM_COMPUTE_UNIT_TARGET: cl_uint = 2;
/// For a GPU: the shader array.
pub const CL_THREAD_TRACE_PARAM_SHADER_ARRAY_TARGET: cl_uint = 3;
/// For a GPU: the SIMD units.
pub const CL_THREAD_TRACE_PARAM_SIMD_MASK: cl_uint = 4;
/// For a GPU: the address spaces, up to 2.
pub const CL_THREAD_TRACE_PARAM_VM_ID_MASK: cl_uint = 5;
/// For a GPU: the seed by which waves are chosen.
pub const CL_THREAD_TRACE_PARAM_RANDOM_SEED: cl_uint = 6;
/// For a GPU: which waves to record, up to 2.
pub const CL_THREAD_TRACE_PARAM_CAPTURE_MODE: cl_uint = 7;
/// For a GPU: which instructions to record, up to 3.
pub const CL_THREAD_TRACE_PARAM_INSTRUCTION_MASK: cl_uint = 8;
/// Any number. It comes back in the trace's header.
pub const CL_THREAD_TRACE_PARAM_USER_DATA: cl_uint = 9;
/// If not 0, a full buffer keeps the latest samples, in place of the earliest.
pub const CL_THREAD_TRACE_PARAM_IS_WRAPPED: cl_uint = 10;
/// A thread's CPU time between two samples, in nanoseconds: 20000 to 1000000000, and 250000 by default.
pub const CL_THREAD_TRACE_PARAM_PERIOD_CLPMU: cl_uint = 0x10000;

/// The values of `CL_THREAD_TRACE_PARAM_TOKEN_MASK`.
pub const CL_THREAD_TRACE_TOKEN_MASK_TIME_SI: cl_uint = 0x1;
pub const CL_THREAD_TRACE_TOKEN_MASK_TIMESTAMP_SI: cl_uint = 0x2;
pub const CL_THREAD_TRACE_TOKEN_MASK_REG_SI: cl_uint = 0x4;
pub const CL_THREAD_TRACE_TOKEN_MASK_WAVE_START_SI: cl_uint = 0x8;
pub const CL_THREAD_TRACE_TOKEN_MASK_WAVE_PS_ALLOC_SI: cl_uint = 0x10;
pub const CL_THREAD_TRACE_TOKEN_MASK_WAVE_VS_ALLOC_SI: cl_uint = 0x20;
pub const CL_THREAD_TRACE_TOKEN_MASK_WAVE_END_SI: cl_uint = 0x40;
pub const CL_THREAD_TRACE_TOKEN_MASK_EVENT_SI: cl_uint = 0x80;
pub const CL_THREAD_TRACE_TOKEN_MASK_EVENT_CS_SI: cl_uint = 0x100;
pub const CL_THREAD_TRACE_TOKEN_MASK_EVENT_GFX_SI: cl_uint = 0x200;
pub const CL_THREAD_TRACE_TOKEN_MASK_INST_SI: cl_uint = 0x400;
pub const CL_THREAD_TRACE_TOKEN_MASK_INST_PC_SI: cl_uint = 0x800;
pub const CL_THREAD_TRACE_TOKEN_MASK_INST_USERDATA_SI: cl_uint = 0x1000;
pub const CL_THREAD_TRACE_TOKEN_MASK_ISSUE_SI: cl_uint = 0x2000;
pub const CL_THREAD_TRACE_TOKEN_MASK_PERF_SI: cl_uint = 0x4000;
pub const CL_THREAD_TRACE_TOKEN_MASK_MISC_SI: cl_uint = 0x8000;
pub const CL_THREAD_TRACE_TOKEN_MASK_ALL_SI: cl_uint = 0xffff;

/// The values of `CL_THREAD_TRACE_PARAM_REG_MASK`.
pub const CL_THREAD_TRACE_REG_MASK_EVENT_SI: cl_uint = 0x1;
pub const CL_THREAD_TRACE_REG_MASK_DRAW_SI: cl_uint = 0x2;
pub const CL_THREAD_TRACE_REG_MASK_DISPATCH_SI: cl_uint = 0x4;
pub const CL_THREAD_TRACE_REG_MASK_USERDATA_SI: cl_uint = 0x8;
pub const CL_THREAD_TRACE_REG_MASK_GFXDEC_SI: cl_uint = 0x20;
pub const CL_THREAD_TRACE_REG_MASK_SHDEC_SI: cl_uint = 0x40;
pub const CL_THREAD_TRACE_REG_MASK_OTHER_SI: cl_uint = 0x80;
pub const CL_THREAD_TRACE_REG_MASK_ALL_SI: cl_uint = 0xff;

/// The values of `CL_THREAD_TRACE_PARAM_VM_ID_MASK`.
pub const CL_THREAD_TRACE_VM_ID_MASK_SINGLE: cl_uint = 0;
pub const CL_THREAD_TRACE_VM_ID_MASK_ALL: cl_uint = 1;
pub const CL_THREAD_TRACE_VM_ID_MASK_SINGLE_DETAIL: cl_uint = 2;

/// The values of `CL_THREAD_TRACE_PARAM_CAPTURE_MODE`.
pub const CL_THREAD_TRACE_CAPTURE_ALL: cl_uint = 0;
pub const CL_THREAD_TRACE_CAPTURE_SELECT: cl_uint = 1;
pub const CL_THREAD_TRACE_CAPTURE_SELECT_DETAIL: cl_uint = 2;

/// The values of `CL_THREAD_TRACE_PARAM_INSTRUCTION_MASK`.
pub const CL_THREAD_TRACE_INST_MASK_ALL: cl_uint = 0;
pub const CL_THREAD_TRACE_INST_MASK_STALLED: cl_uint = 1;
pub const CL_THREAD_TRACE_INST_MASK_STALLED_AND_IMMEDIATE: cl_uint = 2;
pub const CL_THREAD_TRACE_INST_MASK_IMMEDIATE_CI: cl_uint = 3;

/// The first word of a CPU trace.
pub const CLPMU_CPU_TRACE_MAGIC: u32 = 0x5450_4c43;
/// The layout that this header describes.
pub const CLPMU_CPU_TRACE_VERSION: u32 = 1;

/// Flag: the buffer was too small, and `dropped` samples are not in it.
pub const CLPMU_CPU_TRACE_TRUNCATED: u32 = 1;
/// Flag, with `CLPMU_CPU_TRACE_TRUNCATED`: the earliest samples were dropped, and not the latest.
pub const CLPMU_CPU_TRACE_WRAPPED: u32 = 2;
/// Flag: the kernel left out an unknown number of samples.
pub const CLPMU_CPU_TRACE_GAPS: u32 = 4;
/// Flag: Begin never ran, so there are no samples and no times.
pub const CLPMU_CPU_TRACE_NOT_STARTED: u32 = 8;

/// The start of a CPU trace. Its samples follow, in order of time.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct clpmu_cpu_trace_header {
    pub magic: u32,
    pub version: u32,
    /// The offset of the first sample.
    pub header_size: u32,
    /// The distance from one sample to the next.
    pub sample_size: u32,
    /// `CLPMU_CPU_TRACE_*` flags.
    pub flags: u32,
    /// The `CLPMU_SCOPE_*` value that says which threads were sampled.
    pub scope: u32,
    pub period_ns: u32,
    pub user_data: u32,
    pub sample_count: u64,
    /// How many samples did not fit.
    pub dropped: u64,
    /// When Begin ran, on `CLOCK_MONOTONIC`.
    pub start_ns: u64,
    /// When End ran.
    pub end_ns: u64,
}

/// Where one thread was at one moment.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct clpmu_cpu_trace_sample {
    /// On `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// The instruction pointer.
    pub address: u64,
    /// As from `gettid()`.
    pub thread: u32,
    /// The processor that it ran on.
    pub cpu: u32,
}
