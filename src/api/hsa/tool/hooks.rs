//! What the HSA runtime calls. If anything here fails, the program's call goes through as it came.

use super::dispatch::{CountedGpu, CountedQueue, KERNEL_NAMES};
use super::table::{Originals, QueueCreate, Replaced, Tables, Writer};
use super::throttle;
use crate::api::guard;
use crate::api::interpose::session::Session;
use crate::error::{Error, Result};
use crate::logging::tell_user;
use crate::settings::Settings;
use crate::sync::lock;
use crate::sys::hsa::abi::*;
use crate::sys::hsa::{HardwareQueue, Runtime};
use crate::sys::library;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

const GENERIC_ERROR: Status = 0x1000;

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
pub unsafe extern "C" fn OnLoad(tables: *const RootTable, _: u64, _: u64, _: *const *const c_char) -> bool {
    let install = || {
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
        Ok(())
    };
    let report = |error: &Error| tell_user(&format_args!("{error}. No HSA kernel is counted"));
    guard::boundary(|| install().inspect_err(report)).flatten().is_ok()
}

/// Called when the runtime shuts down, which it does only if we never took a reference to it.
#[unsafe(no_mangle)]
pub extern "C" fn OnUnload() {
    let _ = guard::boundary(|| lock(&ORIGINALS).take());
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
    let counted = guard::boundary(|| {
        // AMD's OpenCL runtime is counted through its own extension, which needs the same registers.
        if queue.is_null() || library::find_loaded("libamdocl").is_some() {
            return Ok(false);
        }
        let (Ok(agent), Some(session)) = (Runtime::get()?.gpu(agent), Session::start()) else {
            return Ok(false);
        };
        if kind == QUEUE_COOPERATIVE {
            return Err(Error::unavailable(
                "the runtime shares a cooperative queue; launch on an ordinary one",
            ));
        }
        let Some(ring_size) = throttle::ring_size(size, agent.largest_queue().unwrap_or(size)) else {
            return Ok(false);
        };
        let gpu = CountedGpu::of(session, agent);
        if create(originals.intercept_create, ring_size) != SUCCESS {
            log::warn!("a queue cannot be intercepted, so its kernels are not counted");
            return Ok(false);
        }
        // SAFETY: the runtime has just made this queue for this agent.
        unsafe { watch(&originals, gpu, &HardwareQueue::new(agent, *queue)?, *queue) }.map(|()| true)
    });
    match counted.flatten() {
        Ok(true) => SUCCESS,
        Ok(false) => create(originals.core.queue_create, size),
        Err(error) => {
            let _ = guard::boundary(|| tell_user(&error.about("a queue's kernels are not counted")));
            create(originals.core.queue_create, size)
        }
    }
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
    // SAFETY: the runtime passes `count` packets and the data from `watch`. Some releases can take only one
    // call of `write`.
    unsafe {
        let rewrite =
            || (*queue.cast::<CountedQueue>()).rewrite(std::slice::from_raw_parts(packets, count as usize));
        match guard::boundary(rewrite) {
            Ok(rewritten) => write(rewritten.as_ptr(), rewritten.len() as u64),
            Err(_) => write(packets, count),
        }
    }
}

unsafe extern "C" fn queue_destroy(queue: *mut RawQueue) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // The program saw its last kernel end, but our packets behind that may still have to run.
    let counted = guard::boundary(|| {
        let counted = lock(&QUEUES).remove(&(queue.addr() as u64))?;
        counted.gpu.turnstile.settle(counted.number);
        Some(counted)
    });
    // SAFETY: it is the program's own argument.
    let status = unsafe { (originals.core.queue_destroy)(queue) };
    if let Ok(Some(counted)) = counted {
        let _ = guard::boundary(|| counted.gpu.turnstile.abandon(counted.number));
    }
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
        // SAFETY: the object is 64 bits wide and the length 32, and the name has that length.
        let _ = guard::boundary(|| unsafe {
            let mut length = 0u32;
            get_info(symbol, SYMBOL_NAME_LENGTH, (&raw mut length).cast());
            let mut name = vec![0u8; length as usize + 1];
            if length > 0 && get_info(symbol, SYMBOL_NAME, name.as_mut_ptr().cast()) == SUCCESS {
                let name = String::from_utf8_lossy(&name);
                let name = name.trim_end_matches('\0');
                lock(&KERNEL_NAMES).insert(
                    value.cast::<u64>().read_unaligned(),
                    name.strip_suffix(".kd").unwrap_or(name).into(),
                );
            }
        });
    }
    status
}
