//! Memory that passes between CUPTI and us. A size or a count that it gives is checked before use.

use super::errors::nonsense;
use crate::model::error::{Error, Result};
use std::alloc::{Layout, alloc_zeroed};
use std::ffi::{CStr, CString, c_char};

/// Far more than any list or image that is real.
const MOST_NAMES: usize = 1 << 20;
const MOST_BYTES: usize = 1 << 30;

/// Metric names as CUPTI takes them.
pub struct Names {
    _owned: Vec<CString>,
    pub(super) pointers: Vec<*const c_char>,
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
pub unsafe fn owned_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for a non-null `text`.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// `list` must be null or hold `count` C strings.
pub unsafe fn owned_texts(list: *const *const c_char, count: usize) -> Result<Vec<String>> {
    if count > MOST_NAMES || (list.is_null() && count > 0) {
        return Err(nonsense(format_args!("a false list of {count} names")));
    }
    // SAFETY: the caller vouches for a non-null `list`.
    Ok((0..count).map(|index| unsafe { owned_text(*list.add(index)) }).collect())
}

/// A buffer of the size that CUPTI asks for. `vec!` would abort the host if there were no room.
pub fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    let layout = Layout::array::<u8>(bytes).ok().filter(|_| (1..=MOST_BYTES).contains(&bytes));
    let layout = layout.ok_or_else(|| nonsense(format_args!("a size of {bytes} bytes")))?;
    // SAFETY: the layout is not empty and is that of such a vector, and zeros are valid bytes.
    unsafe {
        let start = alloc_zeroed(layout);
        if start.is_null() { Err(no_room(bytes)) } else { Ok(Vec::from_raw_parts(start, bytes, bytes)) }
    }
}

/// A copy of `bytes`, if there is room.
pub fn copied(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(bytes.len()).map_err(|_| no_room(bytes.len()))?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}

fn no_room(bytes: usize) -> Error {
    Error::system(format!("there is no memory for {bytes} bytes of samples; free some, or raise `ulimit -v`"))
}
