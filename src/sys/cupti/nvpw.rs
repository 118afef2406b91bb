//! Finding and calling NVPW, the layer beneath CUPTI.

use super::calls::{Call, Functions};
use super::errors::explain_nvpw;
use super::nvpw_abi as abi;
use crate::model::error::{Error, Result};
use crate::sys::library::Library;

/// The name by which CUPTI loads it.
pub const FILE: &str = "libnvperf_host.so";

/// The copy that CUPTI uses, and has started.
pub struct Nvpw(Functions);

impl Nvpw {
    /// Looks among what `cupti` is linked with, and then in the library that it has loaded.
    pub(super) fn bind(cupti: Library) -> Result<Self> {
        let is_linked = cupti.address(abi::GetDeviceCount::FUNCTION).is_some();
        let library = if is_linked { Some(cupti) } else { Library::if_loaded(FILE) };
        let functions = library.map_or(Err(FILE), |library| Functions::bind(&library, abi::FUNCTIONS));
        functions.map(Self).map_err(|missing| {
            Error::unavailable(format!(
                "this CUPTI cannot take a sample on request (it lacks {missing}); \
                 run `pip install -U nvidia-cuda-cupti`"
            ))
        })
    }

    /// Makes a call, and gives back its parameters with the results in them.
    ///
    /// # Safety
    /// The pointers in `parameters` must be as the function's documentation asks.
    pub(super) unsafe fn call<C: Call>(&self, parameters: C) -> Result<C> {
        // SAFETY: the contract is the same.
        match unsafe { self.0.call(parameters) } {
            (Some(0), results) => Ok(results),
            (status, _) => Err(explain_nvpw(C::FUNCTION, status.unwrap_or(abi::STATUS_NOT_LOADED))),
        }
    }
}
