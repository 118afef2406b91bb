//! OpenCL, reached through a table of entry points: the loader's, or the one below our layer.

pub mod amd;
mod buffer;
mod device;
pub mod drivers;
mod event;
mod kernel;
mod memory;
mod own_kernel;
mod queue;
mod runtime;

pub use buffer::{Buffer, Staging};
pub use device::{AMD, Device, NVIDIA};
pub use event::{Event, WaitList};
pub use kernel::{Kernel, Program};
pub use own_kernel::{Grid, OwnKernel};
pub use queue::{HostWork, OwnedQueue, Queue};
pub use runtime::{Code, Runtime, Table, explain};
