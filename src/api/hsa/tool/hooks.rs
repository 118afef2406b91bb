//! What the HSA runtime calls. If anything here fails, the program's call goes through as it came.

use super::table::{Originals, QueueCreate, Replaced, Tables, Writer};
use crate::frontend::hsa::dispatch::CountedQueue;
use crate::frontend::hsa::gpu::CountedGpu;
use crate::frontend::hsa::{kernel_names, throttle, unscheduled};
use crate::model::error::{Error, Result};
use crate::session::Session;
use crate::session::settings::Settings;
use crate::sys::guard;
use crate::sys::hsa::abi::*;
use crate::sys::hsa::{HardwareQueue, Runtime};
use crate::sys::library;
use crate::sys::logging::tell_user;
use crate::sys::sync::lock;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

/// Set while our hooks are in the runtime's table.
static ORIGINALS: Mutex<Option<Originals>> = Mutex::new(None);
static QUEUES: Mutex<BTreeMap<u64, Arc<CountedQueue>>> = Mutex::new(BTreeMap::new());

fn originals() -> Option<Originals> {
    *lock(&ORIGINALS)
}

/// Called by `hsa_init`. The runtime cannot be used yet, so this only puts the hooks in.
///
/// # Safety
/// `tables` must be the runtime's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(
    tables: *const RootTable,
    version: u64,
    failed_count: u64,
    failed_names: *const *const c_char,
) -> bool {
    type Signature = unsafe extern "C" fn(*const RootTable, u64, u64, *const *const c_char) -> bool;
    let install = || {
        // SAFETY: it is this same function, in another copy of the library.
        if let Some(first) = unsafe { library::in_earlier_copy::<Signature>("OnLoad") } {
            // SAFETY: the contract is the same.
            return Ok(unsafe { first(tables, version, failed_count, failed_names) });
        }
        let mut originals = lock(&ORIGINALS);
        // The library may be listed twice.
        if Settings::requested() && originals.is_none() {
            // SAFETY: the caller vouches for the tables.
            let tables = unsafe { Tables::check(tables) }?;
            let missing =
                || Error::unavailable("this HSA runtime cannot intercept queues; install ROCm 5 or later");
            *originals = Some(tables.read().ok_or_else(missing)?);
            tables.replace(Replaced { queue_create, queue_destroy, symbol_get_info });
        }
        Ok(true)
    };
    let report = |error: &Error| tell_user(&format_args!("{error}. No HSA kernel is counted"));
    guard::boundary(|| install().inspect_err(report)).flatten().unwrap_or(false)
}

/// Called when the runtime shuts down, which it does only if we never took a reference to it.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    let _ = guard::boundary(|| {
        lock(&ORIGINALS).take();
        // SAFETY: it is this same function, in another copy of the library.
        unsafe { library::in_earlier_copy::<extern "C" fn()>("OnUnload") }.inspect(|first| first());
    });
}

unsafe extern "C" fn queue_create(
    agent: Handle,
    size: u32,
    kind: u32,
    on_error: *const c_void,
    data: *mut c_void,
    private_bytes: u32,
    group_bytes: u32,
    queue: *mut *mut RawQueue,
) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: both functions take the program's arguments, with any size.
    let create = |with: QueueCreate, size| unsafe {
        with(agent, size, kind, on_error, data, private_bytes, group_bytes, queue)
    };
    let mut known_agent = None;
    let counted = guard::boundary(|| {
        // AMD's OpenCL runtime is counted through its own extension, which needs the same registers.
        if library::find_loaded("libamdocl").is_some() {
            log::info!("AMD's OpenCL runtime is loaded, so an HSA queue is left alone");
            return Ok(false);
        }
        let Some(session) = Session::start().filter(|_| !queue.is_null()) else { return Ok(false) };
        let agent = *known_agent.insert(Runtime::get()?.gpu(agent)?);
        if kind == QUEUE_COOPERATIVE {
            return Err(Error::unavailable(
                "the runtime shares a cooperative queue; launch on an ordinary one",
            ));
        }
        let ring_size = throttle::ring_size(size, agent.largest_queue()?).ok_or_else(|| {
            Error::invalid(format!("{size} packets is not a valid size; use a smaller power of 2"))
        })?;
        let gpu = CountedGpu::of(session, agent)?;
        if let status @ 1.. = create(originals.intercept_create, ring_size) {
            return Err(Error::system(format!(
                "the HSA runtime made no queue of {ring_size} packets to intercept (status {status:#x}); \
                 free some memory, or use fewer queues"
            )));
        }
        // SAFETY: the runtime has just made this queue for this agent.
        unsafe { watch(&originals, gpu, &HardwareQueue::new(agent, *queue)?, *queue) }.map(|()| true)
    })
    .flatten();
    if counted == Ok(true) {
        return SUCCESS;
    }
    let status = create(originals.core.queue_create, size);
    let _ = guard::boundary(|| {
        let Some(session) = Session::running().filter(|_| status == SUCCESS) else { return };
        // SAFETY: the runtime has just made this queue, and `queue_destroy` ends the watch.
        match known_agent.and_then(|agent| unsafe { HardwareQueue::new(agent, *queue) }.ok()) {
            Some(queue) => unscheduled::watch(queue),
            None => unscheduled::note(agent, unscheduled::UNCOUNTED),
        }
        if let Err(error) = counted {
            session.warn(format!("a queue's kernels are not counted: {error}"));
        }
    });
    status
}

/// Has a new queue's packets pass through `on_packets`, or else destroys the queue.
///
/// # Safety
/// `raw` must be `queue`, made by `intercept_create` and not yet given to the program.
unsafe fn watch(
    originals: &Originals,
    gpu: &'static CountedGpu,
    queue: &HardwareQueue,
    raw: *mut RawQueue,
) -> Result<()> {
    let counted = Arc::new(CountedQueue::new(gpu, queue));
    // SAFETY: `QUEUES` keeps the handler's data until the queue has been destroyed.
    unsafe {
        if (originals.intercept_register)(raw, on_packets, Arc::as_ptr(&counted).cast_mut().cast()) != SUCCESS
        {
            (originals.core.queue_destroy)(raw);
            return Err(Error::system("the HSA runtime refused to intercept it; stop other profilers"));
        }
    }
    lock(&QUEUES).insert(counted.key, counted);
    Ok(())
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
    // SAFETY: the runtime passes `count` packets and the data from `watch`, and `write` copies its packets.
    let _ = guard::boundary(|| unsafe {
        (*queue.cast::<CountedQueue>())
            .forward(std::slice::from_raw_parts(packets, count as usize), |packets| {
                write(packets.as_ptr(), packets.len() as u64)
            });
    });
}

unsafe extern "C" fn queue_destroy(queue: *mut RawQueue) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: it is the program's own argument.
    let destroy = || unsafe { (originals.core.queue_destroy)(queue) };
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

/// A program must ask for a kernel's object before it can launch it, so every name passes here.
unsafe extern "C" fn symbol_get_info(symbol: Handle, attribute: u32, value: *mut c_void) -> Status {
    let Some(get_info) = originals().map(|originals| originals.core.symbol_get_info) else {
        return GENERIC_ERROR;
    };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { get_info(symbol, attribute, value) };
    if status == SUCCESS && attribute == SYMBOL_KERNEL_OBJECT {
        // SAFETY: the runtime has just answered for this symbol, with 64 bits.
        let _ = guard::boundary(|| unsafe {
            kernel_names::learn(value.cast::<u64>().read_unaligned(), symbol, get_info)
        });
    }
    status
}
