//! The hooks that follow a code object from its bytes to its kernels.

use super::table::{SymbolGetInfo, originals};
use crate::frontend::hsa::kernels;
use crate::sys::guard;
use crate::sys::hsa::abi::*;
use std::ffi::{c_char, c_int, c_void};

pub unsafe extern "C" fn reader_from_file(file: c_int, reader: *mut Handle) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { (originals.replaced.reader_from_file)(file, reader) };
    if status == SUCCESS {
        // SAFETY: the runtime has just written the reader.
        let _ = guard::boundary(|| kernels::note_reader(unsafe { *reader }, None));
    }
    status
}

pub unsafe extern "C" fn reader_from_memory(bytes: *const u8, size: usize, reader: *mut Handle) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { (originals.replaced.reader_from_memory)(bytes, size, reader) };
    if status == SUCCESS {
        // SAFETY: the runtime has just accepted the bytes and written the reader.
        let _ = guard::boundary(|| unsafe {
            kernels::note_reader(*reader, Some(std::slice::from_raw_parts(bytes, size)))
        });
    }
    status
}

pub unsafe extern "C" fn load_code_object(
    executable: Handle,
    agent: Handle,
    reader: Handle,
    options: *const c_char,
    loaded: *mut Handle,
) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    // SAFETY: they are the program's own arguments.
    let status = unsafe { (originals.replaced.load_code_object)(executable, agent, reader, options, loaded) };
    if status == SUCCESS {
        let _ = guard::boundary(|| kernels::note_loaded(executable, reader));
    }
    status
}

/// A program must ask for a kernel's object before it can launch it, so every name passes here.
pub unsafe extern "C" fn symbol_get_info(symbol: Handle, attribute: u32, value: *mut c_void) -> Status {
    let Some(originals) = originals() else { return GENERIC_ERROR };
    let get_info = originals.replaced.symbol_get_info;
    // SAFETY: they are the program's own arguments.
    let status = unsafe { get_info(symbol, attribute, value) };
    if status == SUCCESS && attribute == SYMBOL_KERNEL_OBJECT {
        let _ = guard::boundary(|| {
            // SAFETY: the runtime has just answered for this symbol, with 64 bits.
            let (object, name) = unsafe { (value.cast::<u64>().read_unaligned(), name_of(symbol, get_info)) };
            kernels::note_kernel(object, name.as_deref());
        });
    }
    status
}

/// # Safety
/// `get_info` must be the runtime's, and `symbol` one of its symbols.
unsafe fn name_of(symbol: Handle, get_info: SymbolGetInfo) -> Option<String> {
    let mut length = 0u32;
    // SAFETY: the length is 32 bits wide.
    if unsafe { get_info(symbol, SYMBOL_NAME_LENGTH, (&raw mut length).cast()) } != SUCCESS || length == 0 {
        return None;
    }
    let mut name = vec![0u8; length as usize + 1];
    // SAFETY: the name has that length.
    let status = unsafe { get_info(symbol, SYMBOL_NAME, name.as_mut_ptr().cast()) };
    let name = String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned();
    (status == SUCCESS && !name.is_empty()).then_some(name)
}
