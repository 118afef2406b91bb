//! What CUPTI's failures mean, and what to do about each.

use super::calls::Call;
use super::{abi, nvpw_abi};
use crate::model::error::Error;

const ADVICE: &str = "check that CUPTI is no newer than the driver";

/// The error for a call that succeeded, but gave `what`, which cannot be true.
pub fn nonsense(what: impl std::fmt::Display) -> Error {
    Error::system(format!("CUPTI gave {what}; {ADVICE}"))
}

/// The error for a call of `function` that gave `code`.
pub(super) fn explain(function: &str, code: u32) -> Error {
    Error::unavailable(match code {
        abi::ERROR_INSUFFICIENT_PRIVILEGES | abi::ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES => {
            "NVIDIA's driver keeps GPU counters for administrators; run with CAP_SYS_ADMIN, \
             or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
        }
        abi::ERROR_HARDWARE_BUSY => {
            "another program holds this GPU's one sampler; stop the other profiler, or run `dcgmi profile --pause`"
        }
        abi::ERROR_NOT_SUPPORTED | abi::ERROR_INVALID_CHIP_NAME => {
            "this CUPTI cannot sample this chip; use a Turing or later GPU, and a CUPTI that is newer than it"
        }
        abi::ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED
        | abi::ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED..=abi::ERROR_WSL_DEVICE_NOT_SUPPORTED => {
            "NVIDIA does not allow sampling under vGPU, MIG, SLI, WSL or confidential computing, or on a \
             mining card; use a whole GPU"
        }
        abi::ERROR_NOT_INITIALIZED => {
            "CUPTI could not start; keep libnvperf_host.so beside it, and use a driver that is at least as new"
        }
        abi::ERROR_INVALID_OPERATION if function == abi::Enable::FUNCTION => {
            "this process already holds the GPU's one sampler; turn off any other profiler in it, and run it again"
        }
        abi::ERROR_OUT_OF_MEMORY => {
            return Error::system(format!("{function} ran out of memory; free some on the host or the GPU"));
        }
        _ => return Error::system(format!("{function} failed with CUPTI error {code}; {ADVICE}")),
    })
}

/// The same for a function of NVPW.
pub(super) fn explain_nvpw(function: &str, status: u32) -> Error {
    let code = match status {
        nvpw_abi::STATUS_INSUFFICIENT_PRIVILEGE | nvpw_abi::STATUS_PROFILING_NOT_ALLOWED => {
            abi::ERROR_INSUFFICIENT_PRIVILEGES
        }
        nvpw_abi::STATUS_RESOURCE_UNAVAILABLE => abi::ERROR_HARDWARE_BUSY,
        nvpw_abi::STATUS_UNSUPPORTED_GPU => abi::ERROR_NOT_SUPPORTED,
        nvpw_abi::STATUS_VIRTUALIZED_DEVICE_NOT_SUPPORTED => abi::ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED,
        nvpw_abi::STATUS_OUT_OF_MEMORY => abi::ERROR_OUT_OF_MEMORY,
        _ => return Error::system(format!("{function} failed with status {status}; {ADVICE}")),
    };
    explain(function, code)
}
