//! What libclpmu-embed adds to the static library. Its exports are the forwarders of `cmake/forwarders.c.in`.
//!
//! No header declares these functions. [`embedded`] says which library owns the counters.

use crate::sys::{embedded, guard};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// libclpmu's functions, if it serves the API.
static CHOSEN: OnceLock<Option<Vec<usize>>> = OnceLock::new();

/// The copy of clpmu that uses GPUs' counters, or 0.
static GPU_OWNER: AtomicUsize = AtomicUsize::new(0);

/// Gives the functions that serve the API from now on, in the order of `names`: libclpmu's, or else `own`.
///
/// # Safety
/// `names` must hold `count` strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn clpmu_embed_choose(
    names: *const *const c_char,
    own: *const usize,
    count: usize,
) -> *const usize {
    let choose = || {
        // Not under the cell's lock: dlopen waits for constructors, which may call us.
        let full = embedded::full_library();
        // SAFETY: the caller vouches for the list and its strings.
        let names =
            unsafe { std::slice::from_raw_parts(names, count).iter().map(|&name| CStr::from_ptr(name)) };
        // All or none, since one library does not know the other's handles.
        let theirs =
            full.as_ref().and_then(|full| names.map(|name| full.address(name.to_str().ok()?)).collect());
        let chosen = CHOSEN.get_or_init(|| {
            // A release that lacks a function may use the GPUs without claiming them.
            if full.is_some() && theirs.is_none() {
                clpmu_embed_claim_gpus(usize::MAX);
            }
            theirs
        });
        chosen.as_ref().map(|functions| functions.as_ptr())
    };
    guard::boundary(choose).ok().flatten().unwrap_or(own)
}

/// Whether the copy of clpmu that `claimant` stands for is the first to ask. Other releases call this, so it must
/// keep its name and type.
#[unsafe(no_mangle)]
extern "C" fn clpmu_embed_claim_gpus(claimant: usize) -> bool {
    let claim = || GPU_OWNER.compare_exchange(0, claimant, Ordering::SeqCst, Ordering::SeqCst).err();
    guard::boundary(|| claim().is_none_or(|owner| owner == claimant)).unwrap_or(false)
}
