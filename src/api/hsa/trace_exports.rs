//! Thread trace on an HSA queue.

use super::abi::*;
use crate::api::handles::Handles;
use crate::api::native::abi::clpmu_result;
use crate::api::native::boundary::{bad_handle, export, export_readiness, output};
use crate::backend::aqlprofile::Gpu;
use crate::backend::aqlprofile::trace::Trace;
use crate::backend::aqlprofile::trace_settings::TraceSettings;
use crate::model::error::{Error, Result};
use crate::sys::hsa::Runtime;
use crate::sys::sync::lock;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

static TRACES: Handles<Mutex<Trace>> = Handles::new();

fn with_trace<T>(handle: *const clpmu_hsa_trace, body: impl FnOnce(&mut Trace) -> Result<T>) -> Result<T> {
    let (trace, _) = TRACES.get(handle).ok_or_else(|| bad_handle("trace"))?;
    body(&mut lock(&trace))
}

/// Makes a thread trace for a GPU. `settings` may be NULL, for the defaults.
///
/// It fails on a value outside its limit, and on one that aqlprofile would drop.
///
/// # Safety
/// `settings` must be NULL or valid, with its `struct_size` set, and `trace` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_trace_create(
    agent: u64,
    settings: *const clpmu_hsa_trace_settings,
    trace: *mut *mut clpmu_hsa_trace,
) -> clpmu_result {
    // SAFETY: the caller vouches for both pointers, and only the size is read until it has been checked.
    export(|| unsafe {
        output(trace, || {
            let sizes = size_of::<clpmu_hsa_trace_settings>()..=1 << 16;
            if !settings.is_null() && !sizes.contains(&settings.cast::<usize>().read()) {
                return Err(Error::invalid(
                    "the settings have no size; set their struct_size to their sizeof",
                ));
            }
            let defaults = clpmu_hsa_trace_settings::default();
            let given = settings.as_ref().unwrap_or(&defaults);
            // A later release's setting must not be dropped in silence.
            let mut later = size_of_val(given)..given.struct_size;
            let has_later = later.any(|at| settings.cast::<u8>().add(at).read() != 0);
            if given.flags & !CLPMU_HSA_TRACE_WIDE_LIMITS != 0 || given.reserved != 0 || has_later {
                return Err(Error::invalid(
                    "the settings have an unknown flag; zero the fields that are not used",
                ));
            }
            let values = [given.cu, given.vmid, given.mask, given.token_mask1, given.token_mask2];
            let settings = TraceSettings { values, wide: given.flags != 0 };
            let gpu = Gpu::of(Runtime::get()?.gpu(agent)?)?;
            Ok(TRACES.insert(Arc::new(Mutex::new(Trace::new(
                gpu,
                settings,
                given.engine_mask,
                given.buffer_bytes,
            )?))))
        })
    })
}

/// Releases a trace. If its stop packet has not run, its buffer is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_hsa_trace_release(trace: *mut clpmu_hsa_trace) -> clpmu_result {
    export(|| TRACES.release(trace).ok_or_else(|| bad_handle("trace")))
}

/// Gives the packets that start the trace. The host must keep one GPU's traces from running at once.
///
/// # Safety
/// `before` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_trace_begin(
    trace: *mut clpmu_hsa_trace,
    before: *mut clpmu_hsa_packets,
) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(before, || Ok(clpmu_hsa_packets::of(&[with_trace(trace, Trace::begin)?]))) })
}

/// Gives the packets that stop it.
///
/// # Safety
/// `after` must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_trace_end(
    trace: *mut clpmu_hsa_trace,
    after: *mut clpmu_hsa_packets,
) -> clpmu_result {
    // SAFETY: the caller vouches for the output.
    export(|| unsafe { output(after, || Ok(clpmu_hsa_packets::of(&[with_trace(trace, Trace::end)?]))) })
}

/// Gives `CLPMU_OK` once the stop packet has run, or `CLPMU_NOT_READY` after `timeout_ns`.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_hsa_trace_wait(trace: *const clpmu_hsa_trace, timeout_ns: u64) -> clpmu_result {
    // The runtime's wait can end early, and the trace is locked during each piece.
    const PIECE: Duration = Duration::from_millis(10);
    export_readiness(|| {
        let (patience, started) = (Duration::from_nanos(timeout_ns), Instant::now());
        loop {
            let left = patience.saturating_sub(started.elapsed());
            let done = with_trace(trace, |trace| trace.wait(left.min(PIECE)))?;
            if done || left.is_zero() {
                return Ok(done);
            }
        }
    })
}

/// Calls `callback` for each traced shader engine, or gives `CLPMU_NOT_READY`.
///
/// # Safety
/// `callback` must be callable with `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_hsa_trace_for_each_engine(
    trace: *const clpmu_hsa_trace,
    callback: clpmu_hsa_trace_callback,
    user_data: *mut c_void,
) -> clpmu_result {
    export_readiness(|| {
        let callback = callback.ok_or_else(|| Error::invalid("the callback is NULL; pass a function"))?;
        with_trace(trace, |trace| {
            let Some(engines) = trace.engines()? else { return Ok(false) };
            for engine in engines {
                let data = clpmu_hsa_trace_data {
                    struct_size: size_of::<clpmu_hsa_trace_data>(),
                    bytes: engine.bytes.as_ptr(),
                    size: engine.bytes.len(),
                    engine: engine.engine,
                    truncated: engine.truncated.into(),
                };
                // SAFETY: the caller vouches for the callback, and the data outlives the call.
                if unsafe { callback(&data, user_data) } != 0 {
                    break;
                }
            }
            Ok(true)
        })
    })
}
