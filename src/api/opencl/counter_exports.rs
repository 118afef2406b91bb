//! AMD's counter functions. Each checks its arguments in AMD's order, then makes one call inward.

use super::abi::*;
use super::counter::{PerfCounter, Request};
use super::failure::{Failure, creation, status};
use super::objects::{host_queue, profiler_of};
use crate::api::handles::Handles;
use crate::api::info::Answer;
use crate::device;
use crate::frontend::opencl::{amd_commands, cleanup, own_events};
use crate::model::counter::{CounterId, Value};
use crate::model::error::Error;
use crate::sys::opencl::{Event, WaitList};
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

static COUNTERS: Handles<PerfCounter> = Handles::new();

/// Makes a counter from key and value pairs that end with `CL_PERFCOUNTER_NONE`.
///
/// It fails with `CL_INVALID_VALUE` if there is no such counter, and with `CL_INVALID_OPERATION` if it
/// cannot be counted here. `errcode_ret`, unless NULL, is always written.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clCreatePerfCounterAMD(
    device: cl_device_id,
    properties: *mut cl_perfcounter_property,
    errcode_ret: *mut cl_int,
) -> cl_perfcounter_amd {
    // SAFETY: the caller vouches for all three pointers.
    unsafe {
        creation(errcode_ret, || {
            let profiler = profiler_of(device)?;
            let (id, register) = read_properties(properties)?;
            let counter = profiler.backend().find_id(id)?;
            Ok(COUNTERS.insert(Arc::new(PerfCounter::new(profiler, counter, Some(id), register)?)))
        })
    }
}

/// Makes a counter from a name that `clpmu list` shows. It fails as `clCreatePerfCounterAMD` does.
///
/// # Safety
/// Each pointer must be NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clCreatePerfCounterByNameCLPMU(
    device: cl_device_id,
    name: *const c_char,
    errcode_ret: *mut cl_int,
) -> cl_perfcounter_amd {
    // SAFETY: the caller vouches for all three pointers, and `name` is read only if it is not null.
    unsafe {
        creation(errcode_ret, || {
            let profiler = profiler_of(device)?;
            if name.is_null() {
                return Err(Error::invalid("the name is NULL; pass one that `clpmu list` shows").into());
            }
            let counter = profiler.backend().find(&CStr::from_ptr(name).to_string_lossy())?;
            Ok(COUNTERS.insert(Arc::new(PerfCounter::new(profiler, counter, None, 0)?)))
        })
    }
}

/// Adds a reference to a counter.
#[unsafe(no_mangle)]
pub extern "C" fn clRetainPerfCounterAMD(perf_counter: cl_perfcounter_amd) -> cl_int {
    status(|| COUNTERS.retain(perf_counter).ok_or_else(no_such_counter))
}

/// Takes a reference from a counter. It may be the last, even while a Begin or End is queued.
#[unsafe(no_mangle)]
pub extern "C" fn clReleasePerfCounterAMD(perf_counter: cl_perfcounter_amd) -> cl_int {
    status(|| {
        COUNTERS.release(perf_counter).ok_or_else(no_such_counter)?;
        cleanup::release_finished();
        Ok(())
    })
}

/// Enqueues the start of one window for all the counters, which then share one read of the hardware.
///
/// # Safety
/// Each pointer must be NULL or valid, and each list as long as its count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueBeginPerfCounterAMD(
    command_queue: cl_command_queue,
    num_perf_counters: cl_uint,
    perf_counters: *mut cl_perfcounter_amd,
    num_events_in_wait_list: cl_uint,
    event_wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let (counters, wait) = ((num_perf_counters, perf_counters), (num_events_in_wait_list, event_wait_list));
    // SAFETY: the caller vouches for the arguments.
    status(|| unsafe { enqueue(command_queue, counters, wait, event, |request| request.begin()) })
}

/// Enqueues the end of the counters' windows. Their data can be read once this command has completed.
///
/// # Safety
/// Each pointer must be NULL or valid, and each list as long as its count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clEnqueueEndPerfCounterAMD(
    command_queue: cl_command_queue,
    num_perf_counters: cl_uint,
    perf_counters: *mut cl_perfcounter_amd,
    num_events_in_wait_list: cl_uint,
    event_wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let (counters, wait) = ((num_perf_counters, perf_counters), (num_events_in_wait_list, event_wait_list));
    // SAFETY: the caller vouches for the arguments.
    status(|| unsafe { enqueue(command_queue, counters, wait, event, |request| request.end()) })
}

/// Answers a `CL_PERFCOUNTER_*` query.
///
/// `CL_PERFCOUNTER_DATA` fails with `CL_INVALID_OPERATION` before any Begin, and with
/// `CL_PROFILING_INFO_NOT_AVAILABLE` while the window is open or if its value was lost.
///
/// # Safety
/// `param_value` must be NULL or have `param_value_size` bytes; `param_value_size_ret` NULL or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetPerfCounterInfoAMD(
    perf_counter: cl_perfcounter_amd,
    param_name: cl_perfcounter_info,
    param_value_size: usize,
    param_value: *mut c_void,
    param_value_size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the caller vouches for the buffers.
    let answer = unsafe { Answer::new(param_value_size, param_value, param_value_size_ret) };
    status(|| {
        let (counter, references) = COUNTERS.get(perf_counter).ok_or_else(no_such_counter)?;
        Ok(query(&counter, references, param_name, answer)?)
    })
}

/// Another name for `clGetPerfCounterInfoAMD`.
///
/// # Safety
/// As for that function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetPerfCounterInfo(
    perf_counter: cl_perfcounter_amd,
    param_name: cl_perfcounter_info,
    param_value_size: usize,
    param_value: *mut c_void,
    param_value_size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the contract is the same.
    unsafe {
        clGetPerfCounterInfoAMD(perf_counter, param_name, param_value_size, param_value, param_value_size_ret)
    }
}

fn query(
    counter: &PerfCounter,
    references: u32,
    name: cl_perfcounter_info,
    answer: Answer,
) -> Result<(), Error> {
    let id =
        || counter.id.ok_or_else(|| Error::invalid("this counter has no block and event; ask for its name"));
    let value = || counter.reading()?.value().map_err(|reason| Error::lost(reason.message()));
    match name {
        CL_PERFCOUNTER_REFERENCE_COUNT => answer.give(&references.to_ne_bytes()),
        CL_PERFCOUNTER_GPU_BLOCK_INDEX => answer.give(&id()?.block.to_ne_bytes()),
        CL_PERFCOUNTER_GPU_COUNTER_INDEX => answer.give(&counter.register.to_ne_bytes()),
        CL_PERFCOUNTER_GPU_EVENT_INDEX => answer.give(&id()?.event.to_ne_bytes()),
        CL_PERFCOUNTER_DATA => match value()? {
            Value::Count(count) => answer.give(&count.to_ne_bytes()),
            Value::Real(_) => {
                Err(Error::state("this value is no whole number; ask for CL_PERFCOUNTER_REAL_DATA_CLPMU"))
            }
        },
        CL_PERFCOUNTER_REAL_DATA_CLPMU => answer.give(&value()?.as_f64().to_ne_bytes()),
        CL_PERFCOUNTER_NAME_CLPMU => answer.give_text(&counter.counter.name),
        CL_PERFCOUNTER_UNIT_CLPMU => answer.give_text(&counter.counter.unit),
        CL_PERFCOUNTER_SCOPE_CLPMU => answer.give_text(counter.counter.scope.name()),
        CL_PERFCOUNTER_STATUS_CLPMU => answer.give_text(counter.reading()?.status().name()),
        _ => Err(Error::invalid(format!("{name:#x} is not a counter query; clpmu_cl.h lists them"))),
    }
}

/// # Safety
/// `list` must be null, or pairs that end with a zero key.
unsafe fn read_properties(mut list: *const cl_perfcounter_property) -> Result<(CounterId, u64), Error> {
    if list.is_null() {
        return Err(Error::invalid("the property list is NULL; pass the block and the event"));
    }
    let mut values = [0; CL_PERFCOUNTER_LAST as usize];
    // SAFETY: a non-zero key is followed by its value and another key. Nothing after the zero is read.
    unsafe {
        while let key @ 1.. = *list {
            let known = usize::try_from(key).ok().and_then(|key| values.get_mut(key));
            *known.ok_or_else(|| {
                Error::invalid(format!(
                    "{key:#x} is not a counter property; end the list with CL_PERFCOUNTER_NONE"
                ))
            })? = *list.add(1);
            list = list.add(2);
        }
    }
    let [.., block, register, event] = values;
    Ok((CounterId { block, event }, register))
}

/// # Safety
/// As for [`clEnqueueBeginPerfCounterAMD`].
unsafe fn enqueue(
    queue: cl_command_queue,
    (count, handles): (cl_uint, *mut cl_perfcounter_amd),
    (wait_count, wait_events): (cl_uint, *const cl_event),
    event: *mut cl_event,
    command: impl FnOnce(&Request<'_>) -> Result<Event, Failure>,
) -> Result<(), Failure> {
    if queue.is_null() {
        return Err(CL_INVALID_COMMAND_QUEUE.into());
    }
    if count == 0 || handles.is_null() {
        return Err(Error::state("the list of counters is empty; pass at least one").into());
    }
    // SAFETY: the caller vouches for the queue and for the list's length.
    let (queue, handles) =
        unsafe { (host_queue(queue)?, std::slice::from_raw_parts(handles, count as usize)) };
    let device = queue.device()?;
    let profiler = device::for_opencl_device(device)?;
    let counter_of = |&handle| match COUNTERS.get(handle as *const _cl_perfcounter_amd) {
        None => Err(no_such_counter()),
        Some((counter, _)) if Arc::ptr_eq(&counter.profiler, &profiler) => Ok(counter),
        Some(_) => {
            Err(Failure::new(CL_INVALID_DEVICE, "a counter is of another device; create it for the queue's"))
        }
    };
    let counters = handles.iter().map(counter_of).collect::<Result<_, _>>()?;
    // SAFETY: the caller vouches for the wait list.
    let wait = unsafe { WaitList::from_raw(wait_count, wait_events) }?;
    amd_commands::check_wait_list(queue, wait)?;
    let done = command(&Request { site: amd_commands::site(queue, device)?, counters, wait })?;
    // SAFETY: the caller vouches for `event`.
    unsafe { own_events::hand_out(done, CL_COMMAND_PERFCOUNTER_CLPMU, event) };
    Ok(())
}

fn no_such_counter() -> Failure {
    Error::state("the counter is NULL, released or not ours; pass one from clCreatePerfCounterAMD").into()
}
