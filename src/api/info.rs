//! OpenCL's "ask for the size, then for the value" queries.

use crate::model::error::Error;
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
    #[inline]
    pub fn give(self, bytes: &[u8]) -> Result<(), Error> {
        self.give_padded(bytes, bytes.len())
    }

    /// Gives `text` with a terminator.
    pub fn give_text(self, text: &str) -> Result<(), Error> {
        self.give_padded(text.as_bytes(), text.len() + 1)
    }

    /// Gives an answer of `length` bytes: `bytes`, and then zeros.
    #[inline]
    fn give_padded(self, bytes: &[u8], length: usize) -> Result<(), Error> {
        // SAFETY: `new`'s caller vouched for the pointer.
        unsafe { write_optional(self.size_ret, length) };
        if self.value.is_null() {
            return Ok(());
        }
        if self.size < length {
            return Err(Error::invalid(format!(
                "the answer takes {length} bytes and the buffer has {}; pass a larger one",
                self.size
            )));
        }
        // SAFETY: the buffer has `size` bytes, which is at least as many as `bytes` has.
        unsafe {
            let value = self.value.cast::<u8>();
            value.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            value.add(bytes.len()).write_bytes(0, self.size - bytes.len());
        }
        Ok(())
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
