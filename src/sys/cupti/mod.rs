//! NVIDIA's CUPTI: the host half, which knows metrics and needs no GPU, and the PM sampler.

mod abi;
mod calls;
mod errors;
mod host;
mod image;
mod library;
mod memory;
mod nvpw;
mod nvpw_abi;
mod record_buffer;
mod sampler;
mod search;
mod sum;
mod triggered;

pub use errors::nonsense;
pub use host::{Chip, Host, MetricKind, Properties};
pub use image::Image;
pub use library::Cupti;
pub use memory::Names;
pub use nvpw::Nvpw;
pub use record_buffer::RecordBuffer;
pub use sampler::{Decoded, Sampler, Sizes, Trigger};
pub use search::VARIABLE;
pub use sum::Sum;
pub use triggered::{Filling, TriggeredSampler};
