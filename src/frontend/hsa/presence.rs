//! Whether the HSA runtime has taken us on as a tool, so that its kernels are counted where they are dispatched.

use std::sync::atomic::{AtomicBool, Ordering};

static IS_TOOL: AtomicBool = AtomicBool::new(false);

/// Notes that our hooks have gone into the runtime's tables, or that those are gone.
pub fn set(is_tool: bool) {
    IS_TOOL.store(is_tool, Ordering::Relaxed);
}

/// Whether queues that are made now pass through us.
pub fn is_tool() -> bool {
    IS_TOOL.load(Ordering::Relaxed)
}
