//! One owner of the counters, in a process that has both libclpmu-embed and libclpmu.
//!
//! libclpmu owns them if it can, since only it has the session. libclpmu-embed then passes every call on to it.
//! If libclpmu comes after libclpmu-embed has begun to serve calls, both count CPU events, which need no owner, and
//! the first to open a GPU has the GPUs.

use super::environment::setting;
use super::library::{self, Library};
use crate::model::error::{Error, Result};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The lists by which users have libclpmu loaded later, with the characters that separate their entries.
const LOADED_LATER: [(&str, &[u8]); 2] = [("OPENCL_LAYERS", b":"), ("HSA_TOOLS_LIB", b" \"")];

/// libclpmu, if it is loaded or the environment says that it will be.
///
/// A driver can call us before its loader has loaded the layers. So a library that is named there is loaded now.
pub fn full_library() -> Option<Library> {
    let loaded = || Library::if_loaded(env!("CLPMU_SONAME"));
    loaded().or_else(|| {
        LOADED_LATER.iter().find_map(|&(variable, separators)| {
            let list = setting(variable)?;
            let entries = list.as_bytes().split(|byte| separators.contains(byte));
            let mut files = entries.map(|entry| Path::new(OsStr::from_bytes(entry)));
            files.find_map(|file| {
                library::name_starts_with(file, "libclpmu.so").then(|| Library::load(file).ok())??;
                loaded()
            })
        })
    })
}

/// Makes this copy of clpmu the one that uses GPUs' counters, unless another copy is that already.
pub fn claim_gpus() -> Result<()> {
    let Some(embedded) = Library::if_loaded("libclpmu-embed.so.0") else { return Ok(()) };
    // SAFETY: this is the function's type in `api/embed.rs`.
    let claim = unsafe { embedded.symbol::<extern "C" fn(usize) -> bool>("clpmu_embed_claim_gpus") };
    // Each copy has this static at another address.
    static IDENTITY: u8 = 0;
    if claim.is_none_or(|claim| claim((&raw const IDENTITY).addr())) {
        return Ok(());
    }
    Err(Error::unavailable(
        "libclpmu and libclpmu-embed are both in this process, and the other one has the GPUs' counters; \
         put libclpmu.so.0, of libclpmu-embed's release or a later one, in LD_PRELOAD, so that it serves both",
    ))
}
