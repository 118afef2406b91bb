//! AMD's thread-trace functions. Each checks its arguments in AMD's order, then makes one call inward.

use super::abi::*;
use super::failure::{Failure, creation, status};
use super::objects::{host_queue, profiler_of};
use super::trace::{ENGINES, ThreadTrace};
use super::trace_format;
use crate::api::handles::Handles;
use crate::api::info::Answer;
use crate::api::native::abi::clpmu_result;
use crate::api::native::boundary::{export, input_list, output};
use crate::device;
use crate::frontend::opencl::placement::Site;
use crate::frontend::opencl::{amd_commands, cleanup, own_events};
use crate::model::error::Error;
use crate::sys::opencl::{Buffer, Runtime, WaitList};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

static TRACES: Handles<ThreadTrace> = Handles::new();

/// Makes a thread trace. It fails with `CL_INVALID_OPERATION` unless the device is a CPU whose threads
/// this process may sample. The device query `CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD`, from `CL/cl_ext.h`,
/// says whether it is.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clCreateThreadTraceAMD(
    device: cl_device_id,
    errcode_ret: *mut cl_int,
) -> cl_threadtrace_amd {
    // SAFETY: the caller vouches for both pointers.
    unsafe { creation(errcode_ret, || Ok(TRACES.insert(Arc::new(ThreadTrace::new(profiler_of(device)?)?)))) }
}

/// Adds a reference to a trace.
#[unsafe(no_mangle)]
pub extern "C" fn clRetainThreadTraceAMD(thread_trace: cl_threadtrace_amd) -> cl_int {
    status(|| TRACES.retain(thread_trace).ok_or_else(no_such_trace))
}

/// Takes a reference from a trace. It may be the last, even while its commands are queued.
#[unsafe(no_mangle)]
pub extern "C" fn clReleaseThreadTraceAMD(thread_trace: cl_threadtrace_amd) -> cl_int {
    status(|| {
        TRACES.release(thread_trace).ok_or_else(no_such_trace)?;
        cleanup::release_finished();
        Ok(())
    })
}

/// Sets a `CL_THREAD_TRACE_PARAM_*` parameter for the next Begin.
#[unsafe(no_mangle)]
pub extern "C" fn clSetThreadTraceParamAMD(
    thread_trace: cl_threadtrace_amd,
    config_param: cl_thread_trace_param,
    param_value: cl_uint,
) -> cl_int {
    status(|| Ok(trace_of(thread_trace)?.set(config_param, param_value)?))
}

/// Binds as many buffers as `CL_THREAD_TRACE_SE` says, each of at least `buffer_size` bytes.
///
/// The trace keeps them alive. A trace that has begun and not ended is discarded.
///
/// # Safety
/// Each pointer must be NULL or valid, and each list as long as its count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueBindThreadTraceBufferAMD(
    command_queue: cl_command_queue,
    thread_trace: cl_threadtrace_amd,
    mem_objects: *mut cl_mem,
    mem_objects_num: cl_uint,
    buffer_size: cl_uint,
    num_events_in_wait_list: cl_uint,
    event_wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        let trace = first_checks(command_queue, thread_trace)?;
        if mem_objects.is_null() || buffer_size == 0 {
            return Err(Error::invalid("the list of buffers is NULL or their size is 0; pass both").into());
        }
        if mem_objects_num as usize != ENGINES {
            let reason = format!(
                "the trace takes {ENGINES} buffer, as CL_THREAD_TRACE_SE says, not {mem_objects_num}"
            );
            return Err(Error::state(reason).into());
        }
        // SAFETY: the caller vouches for the arguments, and the list has its one buffer.
        unsafe {
            if (*mem_objects).is_null() {
                return Err(Failure::new(
                    CL_INVALID_MEM_OBJECT,
                    "the buffer is NULL; pass one from clCreateBuffer",
                ));
            }
            let (site, wait) = last_checks(command_queue, &trace, num_events_in_wait_list, event_wait_list)?;
            let buffer = Buffer::retain(Runtime::ambient()?, *mem_objects)?;
            let done = trace.bind(site, wait, buffer, buffer_size as usize)?;
            own_events::hand_out(done, CL_COMMAND_THREAD_TRACE_MEM, event);
        }
        Ok(())
    })
}

/// Enqueues begin, end, pause or resume. One that does not fit the commands enqueued before it fails
/// with `CL_INVALID_OPERATION`. The buffer holds the trace once End has completed.
///
/// # Safety
/// Each pointer must be NULL or valid, and the wait list as long as its count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueThreadTraceCommandAMD(
    command_queue: cl_command_queue,
    thread_trace: cl_threadtrace_amd,
    command_name: cl_threadtrace_command_name_amd,
    num_events_in_wait_list: cl_uint,
    event_wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        let trace = first_checks(command_queue, thread_trace)?;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            let (site, wait) = last_checks(command_queue, &trace, num_events_in_wait_list, event_wait_list)?;
            own_events::hand_out(trace.command(site, wait, command_name)?, CL_COMMAND_THREAD_TRACE, event);
        }
        Ok(())
    })
}

/// Answers a `CL_THREAD_TRACE_*` query. It never waits.
///
/// `CL_THREAD_TRACE_BUFFERS_FILLED` fails with `CL_PROFILING_INFO_NOT_AVAILABLE` until End has run.
///
/// # Safety
/// `param_value` must be NULL or have `param_value_size` bytes; `param_value_size_ret` NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetThreadTraceInfoAMD(
    thread_trace: cl_threadtrace_amd,
    thread_trace_info_param: cl_threadtrace_info,
    param_value_size: usize,
    param_value: *mut c_void,
    param_value_size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the caller vouches for the buffers.
    let answer = unsafe { Answer::new(param_value_size, param_value, param_value_size_ret) };
    status(|| Ok(query(&*trace_of(thread_trace)?, thread_trace_info_param, answer)?))
}

/// Checks that the `size` bytes at `buffer` hold a whole CPU trace, and copies its header.
///
/// # Safety
/// `buffer` must have `size` bytes, and `header` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cpu_trace_read_header(
    buffer: *const c_void,
    size: usize,
    header: *mut clpmu_cpu_trace_header,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe { output(header, || trace_format::read_header(input_list(buffer.cast(), size)?)) })
}

/// Copies the sample at `index`, which is below the header's `sample_count`.
///
/// # Safety
/// `buffer` must have `size` bytes, and `sample` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_cpu_trace_read_sample(
    buffer: *const c_void,
    size: usize,
    index: usize,
    sample: *mut clpmu_cpu_trace_sample,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers.
    export(|| unsafe {
        output(sample, || trace_format::read_sample(input_list(buffer.cast(), size)?, index))
    })
}

fn query(trace: &ThreadTrace, name: cl_threadtrace_info, answer: Answer) -> Result<(), Error> {
    match name {
        CL_THREAD_TRACE_SE => answer.give(&ENGINES.to_ne_bytes()),
        CL_THREAD_TRACE_BUFFERS_FILLED => {
            let unfinished =
                || Error::lost("the trace's End has not run; wait for its event, or call clFinish");
            answer.give(&cl_uint::from(trace.progress()?.1.ok_or_else(unfinished)?.truncated).to_ne_bytes())
        }
        // AMD's clients ask as soon as End is enqueued, to learn how much to read.
        CL_THREAD_TRACE_BUFFERS_SIZE => {
            let (bound, written) = trace.progress()?;
            answer.give(&(written.map_or(bound, |written| written.bytes) as cl_uint).to_ne_bytes())
        }
        _ => Err(Error::invalid(format!("{name:#x} is not a trace query; clpmu_cl.h lists them"))),
    }
}

fn first_checks(queue: cl_command_queue, trace: cl_threadtrace_amd) -> Result<Arc<ThreadTrace>, Failure> {
    if queue.is_null() { Err(CL_INVALID_COMMAND_QUEUE.into()) } else { trace_of(trace) }
}

/// # Safety
/// `queue` must be a queue, and `events` null or `count` handles, for as long as the result is used.
unsafe fn last_checks<'a>(
    queue: cl_command_queue,
    trace: &ThreadTrace,
    count: cl_uint,
    events: *const cl_event,
) -> Result<(Site, WaitList<'a>), Failure> {
    // SAFETY: the caller vouches for the queue.
    let queue = unsafe { host_queue(queue) }?;
    let device = queue.device()?;
    if !Arc::ptr_eq(&trace.profiler, &device::for_opencl_device(device)?) {
        return Err(Failure::new(
            CL_INVALID_DEVICE,
            "the trace is of another device; create it for the queue's",
        ));
    }
    // SAFETY: the caller vouches for the wait list.
    let wait = unsafe { WaitList::from_raw(count, events) }?;
    amd_commands::check_wait_list(queue, wait)?;
    Ok((amd_commands::site(queue, device)?, wait))
}

fn trace_of(handle: cl_threadtrace_amd) -> Result<Arc<ThreadTrace>, Failure> {
    TRACES.get(handle).map(|(trace, _)| trace).ok_or_else(no_such_trace)
}

fn no_such_trace() -> Failure {
    Error::state("the trace is NULL, released or not ours; pass one from clCreateThreadTraceAMD").into()
}
