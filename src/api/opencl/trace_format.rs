//! A CPU trace as bytes in a buffer.

use super::abi::*;
use crate::api::native::abi::CLPMU_NONE;
use crate::backend::cpu_trace::{Options, Trace};
use crate::model::error::{Error, Result};

/// The smallest buffer that can be bound.
pub const HEADER_BYTES: usize = size_of::<clpmu_cpu_trace_header>();
const SAMPLE_BYTES: usize = size_of::<clpmu_cpu_trace_sample>();

/// How many samples fit in a buffer of `bytes`.
pub fn capacity(bytes: usize) -> usize {
    bytes.saturating_sub(HEADER_BYTES) / SAMPLE_BYTES
}

/// Writes a trace whose samples fit, and gives its length.
pub fn write(buffer: &mut [u8], trace: &Trace, options: Options, user_data: u32) -> usize {
    let flag = |holds, flag| if holds { flag } else { 0 };
    let header = clpmu_cpu_trace_header {
        magic: CLPMU_CPU_TRACE_MAGIC,
        version: CLPMU_CPU_TRACE_VERSION,
        header_size: HEADER_BYTES as u32,
        sample_size: SAMPLE_BYTES as u32,
        flags: flag(trace.dropped > 0, CLPMU_CPU_TRACE_TRUNCATED)
            | flag(trace.dropped > 0 && options.keep_latest, CLPMU_CPU_TRACE_WRAPPED)
            | flag(trace.has_gaps, CLPMU_CPU_TRACE_GAPS)
            | flag(trace.span.is_none(), CLPMU_CPU_TRACE_NOT_STARTED),
        scope: trace.scope as u32,
        period_ns: options.period_ns,
        user_data,
        sample_count: trace.samples.len() as u64,
        dropped: trace.dropped,
        start_ns: trace.span.map_or(CLPMU_NONE, |span| span.start_ns),
        end_ns: trace.span.map_or(CLPMU_NONE, |span| span.start_ns + span.duration_ns),
    };
    let mut length = put(buffer, header);
    for sample in &trace.samples {
        let (time_ns, address, thread, cpu) = (sample.time_ns, sample.address, sample.thread, sample.cpu);
        length += put(&mut buffer[length..], clpmu_cpu_trace_sample { time_ns, address, thread, cpu });
    }
    length
}

fn put<T: Copy>(buffer: &mut [u8], value: T) -> usize {
    let place = &mut buffer[..size_of::<T>()];
    // SAFETY: `place` has room for a `T`, and the two types that are written have no padding.
    unsafe { place.as_mut_ptr().cast::<T>().write_unaligned(value) };
    place.len()
}

/// The header, if `buffer` holds a whole trace of this version.
pub fn read_header(buffer: &[u8]) -> Result<clpmu_cpu_trace_header> {
    // SAFETY: the slice is as long as a header, and any bytes are a valid one.
    let header = buffer
        .get(..HEADER_BYTES)
        .map(|bytes| unsafe { bytes.as_ptr().cast::<clpmu_cpu_trace_header>().read_unaligned() });
    let header = header.filter(|header| header.magic == CLPMU_CPU_TRACE_MAGIC).ok_or_else(|| {
        Error::invalid("the buffer holds no CPU trace; read it after the End command has completed")
    })?;
    let layout = (header.version, header.header_size as usize, header.sample_size as usize);
    if layout != (CLPMU_CPU_TRACE_VERSION, HEADER_BYTES, SAMPLE_BYTES) {
        return Err(Error::invalid("the trace has another version's layout; use the clpmu that wrote it"));
    }
    if header.sample_count > capacity(buffer.len()) as u64 {
        return Err(Error::invalid("the trace is cut short; read CL_THREAD_TRACE_BUFFERS_SIZE bytes of it"));
    }
    Ok(header)
}

/// The sample at `index` of a whole trace.
pub fn read_sample(buffer: &[u8], index: usize) -> Result<clpmu_cpu_trace_sample> {
    let count = read_header(buffer)?.sample_count;
    if index as u64 >= count {
        return Err(Error::invalid(format!(
            "the trace has {count} samples, so there is none at index {index}"
        )));
    }
    let bytes = &buffer[HEADER_BYTES + index * SAMPLE_BYTES..][..SAMPLE_BYTES];
    // SAFETY: the slice is as long as a sample, and any bytes are a valid one.
    Ok(unsafe { bytes.as_ptr().cast::<clpmu_cpu_trace_sample>().read_unaligned() })
}
