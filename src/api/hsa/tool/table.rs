//! The runtime's tables of functions, whose layout depends on its release.

use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::*;
use std::ffi::c_void;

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
pub type QueueDestroy = unsafe extern "C" fn(*mut RawQueue) -> Status;
pub type Writer = unsafe extern "C" fn(*const Packet, u64);
type Handler = unsafe extern "C" fn(*const Packet, u64, u64, *mut c_void, Writer);

/// The functions that we replace.
#[derive(Clone, Copy)]
pub struct Replaced {
    pub queue_create: QueueCreate,
    pub queue_destroy: QueueDestroy,
    pub symbol_get_info: SymbolGetInfo,
}

/// What the tables held.
#[derive(Clone, Copy)]
pub struct Originals {
    pub core: Replaced,
    pub intercept_create: QueueCreate,
    pub intercept_register: unsafe extern "C" fn(*mut RawQueue, Handler, *mut c_void) -> Status,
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
            if !(1..=2).contains(&core.major_id) || core.minor_id as usize <= SLOT_SYMBOL_GET_INFO {
                return Err(unknown("core", core));
            }
            let slot = intercept_slot(amd.minor_id as usize).filter(|_| (1..=2).contains(&amd.major_id));
            Ok(Self { core: core_, amd: amd_ext_, intercept_slot: slot.ok_or_else(|| unknown("AMD", amd))? })
        }
    }

    /// What they hold now, unless a slot is empty.
    pub fn read(&self) -> Option<Originals> {
        // SAFETY: the versions say that these slots hold functions of these types, or null.
        unsafe {
            Some(Originals {
                core: Replaced {
                    queue_create: (*slot(self.core, SLOT_QUEUE_CREATE))?,
                    queue_destroy: (*slot(self.core, SLOT_QUEUE_DESTROY))?,
                    symbol_get_info: (*slot(self.core, SLOT_SYMBOL_GET_INFO))?,
                },
                intercept_create: (*slot(self.amd, self.intercept_slot))?,
                intercept_register: (*slot(self.amd, self.intercept_slot + size_of::<usize>()))?,
            })
        }
    }

    /// Makes the program's calls go to `ours`.
    pub fn replace(&self, ours: Replaced) {
        // SAFETY: as in `read`. A tool may write to the table while it is being loaded.
        unsafe {
            *slot(self.core, SLOT_QUEUE_CREATE) = Some(ours.queue_create);
            *slot(self.core, SLOT_QUEUE_DESTROY) = Some(ours.queue_destroy);
            *slot(self.core, SLOT_SYMBOL_GET_INFO) = Some(ours.symbol_get_info);
        }
    }
}

fn slot<F>(table: *mut TableVersion, offset: usize) -> *mut Option<F> {
    table.wrapping_byte_add(offset).cast()
}
