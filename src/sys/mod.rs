//! Declarations, loading and owning wrappers for everything outside Rust.

pub mod cuda;
pub mod cupti;
mod environment;
pub mod fork_safe;
pub mod guard;
pub mod hsa;
mod layout;
pub mod library;
pub mod logging;
pub mod mapped_file;
pub mod opencl;
pub mod perf;
pub mod perf_ring;
pub mod pfm;
pub mod process;
#[cfg(feature = "interpose")]
mod sanitizer;
pub mod shared_folder;
pub mod signals;
pub mod streams;
pub mod sync;
pub mod threads;
