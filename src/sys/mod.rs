//! Declarations, loading and owning wrappers for everything outside Rust.

pub mod cuda;
pub mod cupti;
pub mod embedded;
mod environment;
pub mod exit;
pub mod fork_safe;
pub mod guard;
pub mod hsa;
mod layout;
pub mod library;
mod list;
pub mod logging;
pub mod mapped_file;
pub mod opencl;
pub mod patient_lock;
pub mod perf;
pub mod perf_ring;
pub mod pfm;
pub mod process;
pub mod sanitizer;
pub mod shared_folder;
pub mod signals;
pub mod streams;
pub mod sync;
pub mod threads;

pub use list::c_list;
