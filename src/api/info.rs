//! OpenCL's "ask for the size, then for the value" queries.

use crate::error::Error;
use std::ffi::c_void;

/// Where the caller wants an answer.
pub struct Answer {
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
}

impl Answer {
    /// # Safety
    /// `value` must be null or writable for `size` bytes, and `size_ret` null or writable.
    pub unsafe fn new(size: usize, value: *mut c_void, size_ret: *mut usize) -> Self {
        Self { size, value, size_ret }
    }

    /// Gives `bytes`. The rest of a larger buffer is zeroed: AMD's clients read 32-bit answers into
    /// uninitialised 64-bit variables.
    pub fn give(self, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: `new`'s caller vouched for the pointer.
        unsafe { write_optional(self.size_ret, bytes.len()) };
        if self.value.is_null() {
            return Ok(());
        }
        let Some(spare) = self.size.checked_sub(bytes.len()) else {
            return Err(Error::invalid(format!(
                "the answer takes {} bytes and the buffer has {}; pass a larger one",
                bytes.len(),
                self.size
            )));
        };
        // SAFETY: the buffer has `size` bytes, which is the answer and `spare` more.
        unsafe {
            let value = self.value.cast::<u8>();
            value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            value.add(bytes.len()).write_bytes(0, spare);
        }
        Ok(())
    }

    /// Gives `text` with a terminator.
    pub fn give_text(self, text: &str) -> Result<(), Error> {
        self.give(&[text.as_bytes(), b"\0"].concat())
    }
}

/// Stores `value`, unless the caller passed null for it.
///
/// # Safety
/// `place` must be null or writable.
pub unsafe fn write_optional<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller vouches for a non-null `place`.
        unsafe { place.write(value) };
    }
}
