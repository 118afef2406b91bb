//! The hooks that make and destroy queues, and the handler that their packets pass through.

use super::table::{Originals, Writer, originals};
use crate::frontend::hsa::dispatch::CountedQueue;
use crate::frontend::hsa::gpu::CountedGpu;
use crate::frontend::hsa::{throttle, unscheduled};
use crate::model::error::{Error, Result};
use crate::session::Session;
use crate::sys::guard;
use crate::sys::hsa::abi::*;
use crate::sys::hsa::queue_request::{Compute, ENGINE_COMPUTE, QueueRequest, REQUEST_VERSION};
use crate::sys::hsa::{HardwareQueue, Runtime};
use crate::sys::sync::lock;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

static QUEUES: Mutex<BTreeMap<u64, Arc<CountedQueue>>> = Mutex::new(BTreeMap::new());

/// What the program asked of a queue.
#[derive(Clone, Copy)]
struct Wanted {
    agent: Handle,
    packets: u32,
    on_error: *const c_void,
    data: *mut c_void,
    group_bytes: u32,
    priority: u32,
    compute: Compute,
}

pub unsafe extern "C" fn queue_create(
    agent: Handle,
    packets: u32,
    kind: u32,
    on_error: *const c_void,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    queue: *mut *mut RawQueue,
) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    let counted = guard::boundary(|| {
        let Some(session) = Session::start().filter(|_| !queue.is_null()) else { return Ok(false) };
        let compute = Compute { r#type: kind, private_segment_size: private_bytes, ..Compute::default() };
        let wanted =
            Wanted { agent, packets, on_error, data, group_bytes, priority: PRIORITY_NORMAL, compute };
        // SAFETY: they are the program's own arguments.
        unsafe { counted_queue(&originals, session, wanted).map(|made| queue.write(made)) }.map(|()| true)
    })
    .flatten();
    if counted == Ok(true) {
        return SUCCESS;
    }
    let create = originals.replaced.queue_create;
    // SAFETY: as above.
    let status = unsafe { create(agent, packets, kind, on_error, data, private_bytes, group_bytes, queue) };
    if let (SUCCESS, Err(reason)) = (status, counted) {
        // SAFETY: the runtime has just made this queue.
        let _ = guard::boundary(|| unsafe { leave_uncounted(agent, queue.read(), &reason) });
    }
    status
}

/// `hsa_amd_queue_create`. The runtime makes the queues first, so that it alone judges the requests. Each queue
/// for kernels is then exchanged for one that can be intercepted, whose ring is always in host memory.
pub unsafe extern "C" fn create_queues(agent: Handle, requests: *mut QueueRequest, count: u32) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    let Some(create) = originals.replaced.create_queues else { return GENERIC_ERROR };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { create(agent, requests, count) };
    let _ = guard::boundary(|| {
        let Some(session) = Session::start().filter(|_| !requests.is_null() && count > 0) else { return };
        // SAFETY: every version of a request starts with its number.
        if unsafe { (*requests).version } != REQUEST_VERSION {
            if status == SUCCESS {
                note_unseen_queue(agent, "this version of hsa_amd_queue_create is not known; update clpmu");
            }
            return;
        }
        // SAFETY: the program passed this many, of the version that we know.
        for request in unsafe { std::slice::from_raw_parts_mut(requests, count as usize) } {
            // These failures come before the runtime has cleared the places for the queues.
            let is_refused = matches!(status, NOT_INITIALIZED | INVALID_AGENT);
            if !is_refused && !request.queue.is_null() && request.engine_type == ENGINE_COMPUTE {
                // SAFETY: the runtime has just made the request's queue.
                unsafe { exchange(&originals, session, agent, request) };
            }
        }
    });
    status
}

/// # Safety
/// The runtime must have just made `request`'s queue for `agent`, and the program must not have it yet.
unsafe fn exchange(
    originals: &Originals,
    session: &'static Session,
    agent: Handle,
    request: &mut QueueRequest,
) {
    let wanted = Wanted {
        agent,
        packets: request.queue_size_bytes / size_of::<Packet>() as u32,
        on_error: request.callback,
        data: request.callback_data,
        group_bytes: u32::MAX,
        priority: request.priority,
        compute: request.engine,
    };
    // SAFETY: the runtime has accepted these arguments, and nobody else knows the first queue.
    unsafe {
        match counted_queue(originals, session, wanted) {
            Ok(made) => _ = (originals.replaced.queue_destroy)(std::mem::replace(&mut request.queue, made)),
            Err(reason) => leave_uncounted(agent, request.queue, &reason),
        }
    }
}

/// `hsa_amd_counted_queue_acquire`, which gives a share of a queue that the runtime keeps.
pub unsafe extern "C" fn acquire_shared_queue(
    agent: Handle,
    kind: u32,
    priority: u32,
    on_error: *const c_void,
    data: *mut c_void,
    flags: u64,
    queue: *mut *mut RawQueue,
) -> Status {
    let Some(acquire) = originals().and_then(|originals| originals.replaced.acquire_shared_queue) else {
        return GENERIC_ERROR;
    };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { acquire(agent, kind, priority, on_error, data, flags, queue) };
    if status == SUCCESS {
        let reason =
            "the runtime shares the queues of hsa_amd_counted_queue_acquire; launch on an ordinary one";
        let _ = guard::boundary(|| note_unseen_queue(agent, reason));
    }
    status
}

/// A queue whose packets pass through `on_packets`.
///
/// # Safety
/// `wanted` must hold arguments that the program passed for a new queue.
unsafe fn counted_queue(
    originals: &Originals,
    session: &'static Session,
    wanted: Wanted,
) -> Result<*mut RawQueue> {
    let Wanted { packets, on_error, data, group_bytes, priority, compute, .. } = wanted;
    let agent = Runtime::get()?.gpu(wanted.agent)?;
    if compute.r#type == QUEUE_COOPERATIVE {
        return Err(Error::unavailable("the runtime shares a cooperative queue; launch on an ordinary one"));
    }
    let ring_size = throttle::ring_size(packets, agent.largest_queue()?).ok_or_else(|| {
        Error::invalid(format!("{packets} packets is not a valid size; use a smaller power of 2"))
    })?;
    let (gpu, mut raw) = (CountedGpu::of(session, agent)?, std::ptr::null_mut());
    let (create, kind, private_bytes) =
        (originals.intercept_create, compute.r#type, compute.private_segment_size);
    // SAFETY: it takes the program's arguments, with any size.
    let status = unsafe {
        create(wanted.agent, ring_size, kind, on_error, data, private_bytes, group_bytes, &mut raw)
    };
    if status != SUCCESS {
        return Err(Error::system(format!(
            "the HSA runtime made no queue of {ring_size} packets to intercept (status {status:#x}); \
             free some memory, or use fewer queues"
        )));
    }
    // SAFETY: the runtime has just made this queue for this agent, and the mask is the program's. `QUEUES` keeps
    // the handler's data until the queue has been destroyed.
    unsafe {
        let counted = Arc::new(CountedQueue::new(gpu, &HardwareQueue::new(agent, raw)?));
        let is_ready = (priority == PRIORITY_NORMAL || (originals.set_priority)(raw, priority) == SUCCESS)
            && (compute.cu_mask_count == 0
                || matches!(
                    (originals.set_cu_mask)(raw, compute.cu_mask_count, compute.cu_mask),
                    SUCCESS | CU_MASK_REDUCED
                ))
            && (originals.intercept_register)(raw, on_packets, Arc::as_ptr(&counted).cast_mut().cast())
                == SUCCESS;
        if !is_ready {
            (originals.replaced.queue_destroy)(raw);
            return Err(Error::system("the HSA runtime refused to intercept it; stop other profilers"));
        }
        lock(&QUEUES).insert(counted.key, counted);
    }
    Ok(raw)
}

/// Warns of an ordinary queue, whose kernels may run in the windows of others once it is used.
///
/// # Safety
/// `queue` must be a new queue of `agent`. `queue_destroy` ends the watch.
unsafe fn leave_uncounted(agent: Handle, queue: *mut RawQueue, reason: &Error) {
    let Some(session) = Session::running() else { return };
    // SAFETY: the caller vouches for the queue.
    match Runtime::get().and_then(|runtime| unsafe { HardwareQueue::new(runtime.gpu(agent)?, queue) }) {
        Ok(queue) => unscheduled::watch(queue),
        Err(_) => unscheduled::note(agent, unscheduled::UNCOUNTED),
    }
    session.warn(format!("a queue's kernels are not counted: {reason}"));
}

/// The same for a queue that cannot be watched, and so may be in use from now on.
fn note_unseen_queue(agent: Handle, reason: &str) {
    if let Some(session) = Session::start() {
        unscheduled::note(agent, unscheduled::UNCOUNTED);
        session.warn(format!("a queue's kernels are not counted: {reason}"));
    }
}

unsafe extern "C" fn on_packets(
    packets: *const Packet,
    count: u64,
    _: u64,
    queue: *mut c_void,
    write: Writer,
) {
    if count == 0 {
        return;
    }
    // SAFETY: the runtime passes `count` packets and the data from `counted_queue`, and `write` copies its packets.
    let _ = guard::boundary(|| unsafe {
        (*queue.cast::<CountedQueue>())
            .forward(std::slice::from_raw_parts(packets, count as usize), |packets| {
                write(packets.as_ptr(), packets.len() as u64)
            });
    });
}

pub unsafe extern "C" fn queue_destroy(queue: *mut RawQueue) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: it is the program's own argument.
    let destroy = || unsafe { (originals.replaced.queue_destroy)(queue) };
    // The locks and the signals are the parent's.
    if Session::running().is_none() {
        return destroy();
    }
    // Both go first: once the queue is destroyed, another thread's new one may get its address.
    let key = queue.addr() as u64;
    let (counted, unused) =
        guard::boundary(|| (lock(&QUEUES).remove(&key), unscheduled::unwatch(key))).unwrap_or_default();
    // The program saw its last kernel end, but our packets behind that may still have to run.
    let _ =
        guard::boundary(|| counted.as_ref().inspect(|counted| counted.gpu.scheduler.settle(counted.number)));
    let status = destroy();
    let _ = guard::boundary(|| {
        if status == SUCCESS {
            counted.inspect(|counted| counted.gpu.abandon(counted.number));
        } else {
            lock(&QUEUES).extend(counted.map(|counted| (key, counted)));
            unused.into_iter().for_each(unscheduled::watch);
        }
    });
    status
}
