//! The panic boundary that every export runs inside, and the text of the last failure.

use crate::model::error::Error;
use crate::sys::logging;
use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Runs `body`. A panic comes back as an error, so that the host carries on.
pub fn boundary<T>(body: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(|| {
        logging::init();
        body()
    }))
    .map_err(|panic| {
        let cause =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Error::system(format!("a bug in clpmu ({}); please report it", cause.unwrap_or("no detail")))
    })
}

/// Keeps `reason` as the calling thread's last error.
pub fn remember(reason: &Error) {
    let _ = catch_unwind(AssertUnwindSafe(|| {
        log::info!("{reason}");
        // While a thread ends, its storage may be gone already.
        let _ =
            LAST_ERROR.try_with(|last| last.replace(CString::new(reason.message().replace('\0', " ")).ok()));
    }));
}

/// The calling thread's last error, valid until its next one. Never null.
pub fn last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|text| text.as_ptr()));
    text.ok().flatten().unwrap_or(c"".as_ptr())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        let error = boundary(|| -> () { panic!("index {}", 3) }).unwrap_err();
        assert!(error.message().contains("index 3"));
    }
}
