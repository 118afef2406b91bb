//! NVIDIA's CUPTI: the host half, which knows metrics and needs no GPU, and the PM sampler.

mod abi;
mod errors;
mod host;
mod image;
mod library;
mod memory;
mod sampler;
mod search;

pub use errors::nonsense;
pub use host::{Host, MetricKind, Properties};
pub use image::Image;
pub use library::Cupti;
pub use memory::Names;
pub use sampler::{Decoded, Sampler, Trigger};
pub use search::VARIABLE;
