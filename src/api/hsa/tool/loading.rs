//! Putting the hooks in when the runtime starts.

use super::table::{self, Replaced, Tables};
use super::{code_hooks, queue_hooks};
use crate::frontend::hsa::presence;
use crate::model::error::Error;
use crate::session::settings::Settings;
use crate::sys::hsa::abi::RootTable;
use crate::sys::logging::tell_user;
use crate::sys::{guard, library};
use std::ffi::c_char;

const HOOKS: Replaced = Replaced {
    queue_create: queue_hooks::queue_create,
    queue_destroy: queue_hooks::queue_destroy,
    create_queues: Some(queue_hooks::create_queues),
    acquire_shared_queue: Some(queue_hooks::acquire_shared_queue),
    reader_from_file: code_hooks::reader_from_file,
    reader_from_memory: code_hooks::reader_from_memory,
    load_code_object: code_hooks::load_code_object,
    symbol_get_info: code_hooks::symbol_get_info,
};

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
        // The library may be listed twice.
        if Settings::requested() && table::originals().is_none() {
            // SAFETY: the caller vouches for the tables.
            let tables = unsafe { Tables::check(tables) }?;
            tables.replace(HOOKS)?;
            presence::set(true);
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
        presence::set(false);
        table::forget();
        // SAFETY: it is this same function, in another copy of the library.
        unsafe { library::in_earlier_copy::<extern "C" fn()>("OnUnload") }.inspect(|first| first());
    });
}
