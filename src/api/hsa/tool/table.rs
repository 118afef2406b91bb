//! The runtime's tables of functions, whose layout depends on its release.

use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::*;
use crate::sys::hsa::queue_request::{QueueRequest, SLOT_ACQUIRE_SHARED_QUEUE, SLOT_CREATE_QUEUES};
use crate::sys::sync::lock;
use std::ffi::{c_char, c_int, c_void};
use std::sync::Mutex;

pub type QueueCreate = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    *const c_void,
    *mut c_void,
    u32,
    u32,
    *mut *mut RawQueue,
) -> Status;
type AcquireSharedQueue =
    unsafe extern "C" fn(Handle, u32, u32, *const c_void, *mut c_void, u64, *mut *mut RawQueue) -> Status;
pub type SymbolGetInfo = unsafe extern "C" fn(Handle, u32, *mut c_void) -> Status;
pub type Writer = unsafe extern "C" fn(*const Packet, u64);
type Handler = unsafe extern "C" fn(*const Packet, u64, u64, *mut c_void, Writer);

/// The functions that we replace. Only recent runtimes have the optional ones.
#[derive(Clone, Copy)]
pub struct Replaced {
    pub queue_create: QueueCreate,
    pub queue_destroy: unsafe extern "C" fn(*mut RawQueue) -> Status,
    pub create_queues: Option<unsafe extern "C" fn(Handle, *mut QueueRequest, u32) -> Status>,
    pub acquire_shared_queue: Option<AcquireSharedQueue>,
    pub reader_from_file: unsafe extern "C" fn(c_int, *mut Handle) -> Status,
    pub reader_from_memory: unsafe extern "C" fn(*const u8, usize, *mut Handle) -> Status,
    pub load_code_object: unsafe extern "C" fn(Handle, Handle, Handle, *const c_char, *mut Handle) -> Status,
    pub symbol_get_info: SymbolGetInfo,
}

/// What the tables held.
#[derive(Clone, Copy)]
pub struct Originals {
    pub replaced: Replaced,
    pub intercept_create: QueueCreate,
    pub intercept_register: unsafe extern "C" fn(*mut RawQueue, Handler, *mut c_void) -> Status,
    pub set_priority: unsafe extern "C" fn(*mut RawQueue, u32) -> Status,
    pub set_cu_mask: unsafe extern "C" fn(*mut RawQueue, u32, *const u32) -> Status,
}

static ORIGINALS: Mutex<Option<Originals>> = Mutex::new(None);

/// What the tables held, while our hooks are in them.
pub fn originals() -> Option<Originals> {
    *lock(&ORIGINALS)
}

/// Notes that the runtime has shut down.
pub fn forget() {
    lock(&ORIGINALS).take();
}

/// Tables of a version that we know.
pub struct Tables {
    core: *mut TableVersion,
    amd: *mut TableVersion,
    intercept_slot: usize,
}

fn unknown(table: &str, version: TableVersion) -> Error {
    Error::unavailable(format!(
        "this HSA runtime's {table} table (version {}, {} bytes) is not one that clpmu knows; update clpmu",
        version.major_id, version.minor_id
    ))
}

impl Tables {
    /// Checks each table's version before anything else in it is read.
    ///
    /// # Safety
    /// `root` must be what the runtime gives a tool, and stay valid while the result is used.
    pub unsafe fn check(root: *const RootTable) -> Result<Self> {
        // SAFETY: every table starts with its version, which says how much follows.
        unsafe {
            let version = |table: *const TableVersion| table.as_ref().copied().unwrap_or_default();
            let outer = version(root.cast());
            if !(1..=3).contains(&outer.major_id) || (outer.minor_id as usize) < size_of::<RootTable>() {
                return Err(unknown("root", outer));
            }
            let RootTable { core_, amd_ext_, .. } = *root;
            let (core, amd) = (version(core_), version(amd_ext_));
            if !(1..=2).contains(&core.major_id) || core.minor_id as usize <= SLOT_LOAD_CODE_OBJECT {
                return Err(unknown("core", core));
            }
            let slot = intercept_slot(amd.minor_id as usize).filter(|_| (1..=2).contains(&amd.major_id));
            Ok(Self { core: core_, amd: amd_ext_, intercept_slot: slot.ok_or_else(|| unknown("AMD", amd))? })
        }
    }

    /// Makes the program's calls go to `ours`.
    pub fn replace(&self, ours: Replaced) -> Result<()> {
        let missing =
            || Error::unavailable("this HSA runtime cannot intercept queues; install ROCm 5 or later");
        *lock(&ORIGINALS) = Some(self.read().ok_or_else(missing)?);
        // SAFETY: as in `read`. A tool may write to the tables while it is being loaded.
        unsafe {
            replace(self.core, SLOT_QUEUE_CREATE, Some(ours.queue_create));
            replace(self.core, SLOT_QUEUE_DESTROY, Some(ours.queue_destroy));
            replace(self.amd, SLOT_CREATE_QUEUES, ours.create_queues);
            replace(self.amd, SLOT_ACQUIRE_SHARED_QUEUE, ours.acquire_shared_queue);
            replace(self.core, SLOT_READER_FROM_FILE, Some(ours.reader_from_file));
            replace(self.core, SLOT_READER_FROM_MEMORY, Some(ours.reader_from_memory));
            replace(self.core, SLOT_LOAD_CODE_OBJECT, Some(ours.load_code_object));
            replace(self.core, SLOT_SYMBOL_GET_INFO, Some(ours.symbol_get_info));
        }
        Ok(())
    }

    /// What they hold now, unless a function that we need is missing.
    fn read(&self) -> Option<Originals> {
        // SAFETY: the versions say that these slots hold functions of these types, or null.
        unsafe {
            Some(Originals {
                replaced: Replaced {
                    queue_create: function(self.core, SLOT_QUEUE_CREATE)?,
                    queue_destroy: function(self.core, SLOT_QUEUE_DESTROY)?,
                    create_queues: function(self.amd, SLOT_CREATE_QUEUES),
                    acquire_shared_queue: function(self.amd, SLOT_ACQUIRE_SHARED_QUEUE),
                    reader_from_file: function(self.core, SLOT_READER_FROM_FILE)?,
                    reader_from_memory: function(self.core, SLOT_READER_FROM_MEMORY)?,
                    load_code_object: function(self.core, SLOT_LOAD_CODE_OBJECT)?,
                    symbol_get_info: function(self.core, SLOT_SYMBOL_GET_INFO)?,
                },
                intercept_create: function(self.amd, self.intercept_slot)?,
                intercept_register: function(self.amd, self.intercept_slot + size_of::<usize>())?,
                set_priority: function(self.amd, self.intercept_slot + 2 * size_of::<usize>())?,
                set_cu_mask: function(self.amd, SLOT_SET_CU_MASK)?,
            })
        }
    }
}

/// The function at `offset`, if the table is that long and has one there.
///
/// # Safety
/// `table` must be valid, and `F` the type of that slot.
unsafe fn function<F>(table: *mut TableVersion, offset: usize) -> Option<F> {
    // SAFETY: a table starts with its size.
    unsafe {
        (offset < (*table).minor_id as usize).then(|| table.byte_add(offset).cast::<Option<F>>().read())?
    }
}

/// Puts `hook` in place of the function at `offset`, if there is one.
///
/// # Safety
/// As for `function`, and the table must be writable.
unsafe fn replace<F>(table: *mut TableVersion, offset: usize, hook: Option<F>) {
    // SAFETY: the slot lies in the table, since it holds a function.
    unsafe {
        if function::<F>(table, offset).is_some() {
            table.byte_add(offset).cast::<Option<F>>().write(hook);
        }
    }
}
