//! The name of each kernel object.

use crate::sys::hsa::abi::*;
use crate::sys::sync::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

static NAMES: Mutex<BTreeMap<u64, Arc<str>>> = Mutex::new(BTreeMap::new());

/// The name of `object`, or else its address.
pub fn name_of(object: u64) -> Arc<str> {
    let name = lock(&NAMES).get(&object).cloned();
    name.unwrap_or_else(|| format!("kernel at {object:#x}").into())
}

/// Notes that `object` is now `symbol`. An earlier kernel's name at that address goes in any case.
///
/// # Safety
/// `get_info` must be the runtime's, and `symbol` one of its symbols.
pub unsafe fn learn(object: u64, symbol: Handle, get_info: SymbolGetInfo) {
    // SAFETY: the length is 32 bits wide, and the name has that length.
    let ask = || unsafe {
        let mut length = 0u32;
        if get_info(symbol, SYMBOL_NAME_LENGTH, (&raw mut length).cast()) != SUCCESS || length == 0 {
            return None;
        }
        let mut name = vec![0u8; length as usize + 1];
        (get_info(symbol, SYMBOL_NAME, name.as_mut_ptr().cast()) == SUCCESS).then_some(name)
    };
    let name = ask().unwrap_or_default();
    match String::from_utf8_lossy(&name).trim_end_matches('\0') {
        "" => lock(&NAMES).remove(&object),
        name => lock(&NAMES).insert(object, name.strip_suffix(".kd").unwrap_or(name).into()),
    };
}
