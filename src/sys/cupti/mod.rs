//! NVIDIA's CUPTI: the host half, which knows metrics and needs no GPU, and the PM sampler.

mod abi;
mod host;
mod image;
mod library;
mod sampler;
mod search;

pub use host::{Host, MetricKind, Properties};
pub use image::Image;
pub use library::Cupti;
pub use sampler::{Decoded, Sampler, Trigger};
pub use search::VARIABLE;

use std::ffi::{CStr, CString, c_char};

/// Metric names as CUPTI takes them.
pub struct Names {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

// SAFETY: the pointers lead only into strings that this owns and never changes.
unsafe impl Send for Names {}

impl Names {
    /// A name with a NUL in it becomes the empty name, which CUPTI refuses.
    pub fn new(names: &[impl AsRef<str>]) -> Self {
        let owned: Vec<CString> =
            names.iter().map(|name| CString::new(name.as_ref()).unwrap_or_default()).collect();
        Self { pointers: owned.iter().map(|name| name.as_ptr()).collect(), _owned: owned }
    }
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn owned_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for a non-null `text`.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// `list` must be null or hold `count` C strings.
unsafe fn owned_texts(list: *const *const c_char, count: usize) -> Vec<String> {
    // SAFETY: the caller vouches for a non-null `list`.
    (0..if list.is_null() { 0 } else { count }).map(|index| unsafe { owned_text(*list.add(index)) }).collect()
}
