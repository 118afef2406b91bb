//! The sizes that the program has given its kernels' local-memory arguments.
//!
//! `CL_KERNEL_LOCAL_MEM_SIZE` should say, but NVIDIA's answer does not follow a change of argument.

use crate::sys::fork_safe::ForkSafe;
use std::collections::BTreeMap;
use std::hash::Hasher;

/// The table is emptied at this size, so that memory stays flat.
const MOST_ENTRIES: usize = 16_384;

/// By the kernel's address and the argument's index.
static BYTES: ForkSafe<BTreeMap<(usize, u32), usize>> = ForkSafe::new(BTreeMap::new());

/// Notes one argument's size.
pub fn note(kernel: usize, index: u32, bytes: usize) {
    let mut table = BYTES.lock();
    if table.len() == MOST_ENTRIES {
        table.clear();
    }
    table.insert((kernel, index), bytes);
}

/// Gives `hasher` the sizes of one kernel.
pub fn hash(kernel: usize, hasher: &mut impl Hasher) {
    BYTES.lock().range((kernel, 0)..=(kernel, u32::MAX)).for_each(|(_, &bytes)| hasher.write_usize(bytes));
}
