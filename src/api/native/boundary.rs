//! The native API's conventions: result codes, lists, text that C keeps, and structures that can grow.

use super::abi::*;
use crate::model::counter::{Counter, Reading, Scope, Value};
use crate::model::error::{Error, ErrorKind, Result};
use crate::sys::sync::lock;
use crate::sys::{c_list, guard};
use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

/// Runs an export inside the panic boundary.
pub fn export(body: impl FnOnce() -> Result<()>) -> clpmu_result {
    export_readiness(|| body().map(|()| true))
}

/// As [`export`], for one whose every instruction counts: all that deals with failure is out of line.
#[inline(always)]
pub fn export_inline(body: impl FnOnce() -> Result<()>) -> clpmu_result {
    #[cold]
    #[inline(never)]
    fn fail(outcome: std::thread::Result<Error>) -> clpmu_result {
        export(|| Err(outcome.unwrap_or_else(|panic| resume_unwind(panic))))
    }
    catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        || body().map_or_else(|error| fail(Ok(error)), |()| CLPMU_OK),
    ))
    .unwrap_or_else(|panic| fail(Err(panic)))
}

/// Runs an export that says whether a result has arrived.
pub fn export_readiness(body: impl FnOnce() -> Result<bool>) -> clpmu_result {
    match guard::boundary(body).flatten() {
        Ok(true) => CLPMU_OK,
        Ok(false) => CLPMU_NOT_READY,
        Err(error) => {
            guard::remember(&error);
            match error.kind() {
                ErrorKind::Invalid => CLPMU_ERROR_INVALID,
                ErrorKind::Unknown => CLPMU_ERROR_UNKNOWN,
                ErrorKind::Unavailable => CLPMU_ERROR_UNAVAILABLE,
                ErrorKind::State => CLPMU_ERROR_STATE,
                ErrorKind::Lost => CLPMU_ERROR_LOST,
                ErrorKind::System => CLPMU_ERROR_SYSTEM,
            }
        }
    }
}

/// The error for a handle that is not a live `what`.
pub fn bad_handle(what: &str) -> Error {
    Error::invalid(format!("the {what} is NULL, released or not ours; pass one that this library made"))
}

/// Makes a value with `make`, once it is known that there is a place for it.
///
/// # Safety
/// `place` must be null or writable.
pub unsafe fn output<T>(place: *mut T, make: impl FnOnce() -> Result<T>) -> Result<()> {
    if place.is_null() {
        return Err(Error::invalid("the place for the result is NULL; pass a valid pointer"));
    }
    // SAFETY: the caller vouches for a non-null `place`.
    make().map(|value| unsafe { place.write(value) })
}

/// Writes as much of `value` as the caller's `struct_size` has room for, and leaves that field alone.
///
/// # Safety
/// `T` must start with `struct_size`. `place` must be null, or writable for as many bytes as that says.
pub unsafe fn output_struct<T>(place: *mut T, value: &T) -> Result<()> {
    const FIRST: usize = size_of::<usize>();
    // SAFETY: the caller vouches for `place`, and no more than both sizes is copied.
    unsafe {
        let room = if place.is_null() { 0 } else { place.cast::<usize>().read() };
        if !(2 * FIRST..=1 << 16).contains(&room) {
            return Err(Error::invalid(
                "the structure is NULL or has no size; set its struct_size to its sizeof",
            ));
        }
        let (from, to) = (std::ptr::from_ref(value).cast::<u8>(), place.cast::<u8>());
        to.add(FIRST).copy_from_nonoverlapping(from.add(FIRST), room.min(size_of::<T>()) - FIRST);
        // Fields of a later release than this one.
        to.add(room.min(size_of::<T>())).write_bytes(0, room.saturating_sub(size_of::<T>()));
    }
    Ok(())
}

/// # Safety
/// `items` must be null or hold `count` items that outlive the result.
pub unsafe fn input_list<'a, T>(items: *const T, count: usize) -> Result<&'a [T]> {
    if items.is_null() && count > 0 {
        return Err(Error::invalid("a list is NULL and its count is not 0; pass as many items as the count"));
    }
    // SAFETY: the caller vouches for the list.
    Ok(unsafe { c_list(items, count) })
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn input_text(text: *const c_char) -> Result<String> {
    if text.is_null() {
        return Err(Error::invalid("a name is NULL; pass one that `clpmu list` shows"));
    }
    // SAFETY: the caller vouches for a non-null `text`.
    Ok(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Text that C may keep for as long as this lives. Equal text is kept once.
#[derive(Default)]
pub struct Texts(Mutex<HashSet<CString>>);

impl Texts {
    /// `text` as a C string.
    pub fn keep(&self, text: &str) -> *const c_char {
        let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
        let mut kept = lock(&self.0);
        if !kept.contains(&text) {
            kept.insert(text.clone());
        }
        kept.get(&text).map_or(c"".as_ptr(), |kept| kept.as_ptr())
    }

    /// The error's message, or null.
    pub fn reason(&self, error: Option<&Error>) -> *const c_char {
        error.map_or(std::ptr::null(), |error| self.keep(error.message()))
    }

    /// The C form of a counter.
    pub fn event_info(&self, counter: &Counter, refusal: Option<&Error>) -> clpmu_event_info {
        clpmu_event_info {
            struct_size: 0,
            name: self.keep(&counter.name),
            unit: self.keep(&counter.unit),
            description: self.keep(&counter.description),
            reason: self.reason(refusal),
            block: counter.id.map_or(CLPMU_NONE, |id| id.block),
            event: counter.id.map_or(CLPMU_NONE, |id| id.event),
            scope: counter.scope as clpmu_scope,
            reserved: 0,
        }
    }

    /// The C form of a reading.
    pub fn value(&self, reading: &Reading, scope: Scope) -> clpmu_value {
        clpmu_value {
            struct_size: 0,
            count: if let Ok(Value::Count(count)) = reading.value() { count } else { CLPMU_NONE },
            real: reading.value().map_or(f64::NAN, Value::as_f64),
            reason: self.reason(reading.value().err()),
            fraction: reading.fraction().into(),
            scope: scope as clpmu_scope,
            status: reading.status() as clpmu_status,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inline_boundary_stops_a_panic_too() {
        assert_eq!(export_inline(|| panic!("slot 9")), CLPMU_ERROR_SYSTEM);
        // SAFETY: the last error is a C string until this thread's next one.
        assert!(unsafe { CStr::from_ptr(guard::last_error()) }.to_string_lossy().contains("slot 9"));
    }
}
