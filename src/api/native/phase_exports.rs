//! Naming the parts of a run, and pausing, for whoever counts every launch.

use super::abi::clpmu_result;
use super::boundary::export_inline;
use super::phase_listener::Listener;
use crate::model::error::Error;
use std::cell::Cell;
use std::ffi::{CStr, c_char};

thread_local! {
    /// It is kept even when nobody counts, so that a mistake is the same error either way.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Begins a named part of the run. The calling thread's launches belong to it until the matching
/// `clpmu_range_pop`, whenever they run. Ranges nest.
///
/// # Safety
/// `name` must be a string. It is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clpmu_range_push(name: *const c_char) -> clpmu_result {
    export_inline(|| {
        // SAFETY: the caller vouches for a non-null name.
        if name.is_null() || unsafe { *name } == 0 {
            return Err(Error::invalid("the range's name is NULL or empty; pass some text"));
        }
        DEPTH.set(DEPTH.get() + 1);
        // SAFETY: as above.
        Listener::get().inspect(|listener| listener.push(unsafe { CStr::from_ptr(name) }));
        Ok(())
    })
}

/// Ends the calling thread's innermost range.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_range_pop() -> clpmu_result {
    export_inline(|| {
        let unmatched =
            || Error::state("this thread is in no range; pop each range on the thread that pushed it");
        DEPTH.set(DEPTH.get().checked_sub(1).ok_or_else(unmatched)?);
        Listener::get().inspect(|listener| listener.pop());
        Ok(())
    })
}

/// Leaves every thread's later launches uncounted, until `clpmu_resume`. Groups and samplers go on counting.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_pause() -> clpmu_result {
    export_inline(|| {
        Listener::get().inspect(|listener| listener.set_paused(true));
        Ok(())
    })
}

/// Counts later launches again, however many pauses there were.
#[unsafe(no_mangle)]
pub extern "C" fn clpmu_resume() -> clpmu_result {
    export_inline(|| {
        Listener::get().inspect(|listener| listener.set_paused(false));
        Ok(())
    })
}
