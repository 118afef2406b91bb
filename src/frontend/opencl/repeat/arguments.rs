//! The arguments that the program has given each kernel. OpenCL has no way to ask for them.

use crate::session::settings;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::process;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// By the kernel's address.
static KERNELS: ForkSafe<BTreeMap<usize, Arguments>> = ForkSafe::new(BTreeMap::new());

/// One kernel's.
#[derive(Clone, Default)]
pub struct Arguments {
    pub by_index: BTreeMap<u32, Argument>,
    /// Whether it may follow pointers to shared virtual memory that are no argument.
    pub has_indirect_pointers: bool,
}

/// What the program passed.
#[derive(Clone)]
pub enum Argument {
    /// A value or a handle.
    Bytes(Vec<u8>),
    /// No value: local memory of this size, or a null buffer.
    Empty(usize),
    /// A pointer to shared virtual memory.
    Shared,
}

/// Whether this process may repeat launches. Arguments can be set before its session starts.
pub fn are_wanted() -> bool {
    static ARE_WANTED: LazyLock<bool> =
        LazyLock::new(|| process::setting(settings::REPEAT).is_some_and(|which| !which.is_empty()));
    *ARE_WANTED
}

/// Notes an argument that the runtime has accepted.
pub fn note(kernel: usize, index: u32, argument: Argument) {
    KERNELS.lock().entry(kernel).or_default().by_index.insert(index, argument);
}

/// Notes a successful `clSetKernelExecInfo`.
pub fn note_indirect_pointers(kernel: usize) {
    KERNELS.lock().entry(kernel).or_default().has_indirect_pointers = true;
}

/// Notes that `clone` starts with the arguments of `kernel`.
pub fn note_clone(kernel: usize, clone: usize) {
    let arguments = of(kernel);
    KERNELS.lock().insert(clone, arguments);
}

/// Forgets a kernel whose address may be used again.
pub fn forget(kernel: usize) {
    KERNELS.lock().remove(&kernel);
}

/// Those that have been noted.
pub fn of(kernel: usize) -> Arguments {
    KERNELS.lock().get(&kernel).cloned().unwrap_or_default()
}
