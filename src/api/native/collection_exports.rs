//! Counting every launch in a process that no launcher has started, and reading the results while it lives.

use super::abi::clpmu_result;
use super::boundary::{export, export_readiness};
use super::collection;

/// Starts to count every launch, as `CLPMU_EVENTS`, `CLPMU_OUTPUT` and the other variables now say.
///
/// It is for a program that loads libclpmu itself, such as an interpreter. That must first name the library in
/// `OPENCL_LAYERS` and `HSA_TOOLS_LIB`. Runtimes read those once, so the call gives `CLPMU_ERROR_STATE` if an
/// OpenCL driver or the HSA runtime has started.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_collection_start() -> clpmu_result {
    export(collection::start)
}

/// Puts every launch that has finished in the recording. It gives `CLPMU_NOT_READY` if others have yet to finish.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_collection_flush() -> clpmu_result {
    export_readiness(collection::flush)
}
