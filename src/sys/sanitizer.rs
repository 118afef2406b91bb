//! Living in a program that was built with a sanitizer.

use super::library::Library;
use std::cell::Cell;
use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

/// AddressSanitizer's shared runtime refuses to start unless it is the first library, in case an earlier one
/// replaces `malloc`. We replace nothing that it watches.
///
/// It finds this definition only when we do come first. A program's own definition and `ASAN_OPTIONS` both
/// take precedence. The call comes before any constructor has run, so nothing else may be done here.
#[cfg(feature = "interpose")]
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

/// ThreadSanitizer's functions that begin and end a stretch in which it ignores the calling thread.
type Annotation = unsafe extern "C" fn(*const c_char, c_int);

static RACE_ANNOTATIONS: OnceLock<[Annotation; 2]> = OnceLock::new();

/// Finds out whether ThreadSanitizer is in the process. It is there from the start or not at all.
pub fn look_for_race_detector() {
    let names = ["AnnotateIgnoreWritesBegin", "AnnotateIgnoreWritesEnd"];
    // SAFETY: the sanitizer's runtime gives both names this type.
    if let [Some(begin), Some(end)] = names.map(|name| unsafe { Library::global().symbol(name) }) {
        RACE_ANNOTATIONS.get_or_init(|| [begin, end]);
    }
}

/// Runs `body` as code of ours, or of the program's if `is_ours` is false.
///
/// ThreadSanitizer sees our allocations and copies, but not the locks and atomics that order them, so it would
/// report races that are not there. It is told to ignore our code.
#[inline]
pub fn run_as<T>(is_ours: bool, body: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            set_ignored(self.0);
        }
    }
    let _restore = RACE_ANNOTATIONS.get().map(|_| Restore(set_ignored(is_ours)));
    body()
}

/// Gives the earlier setting.
#[cold]
fn set_ignored(is_ignored: bool) -> bool {
    thread_local!(static IS_IGNORED: Cell<bool> = const { Cell::new(false) });
    let was_ignored = IS_IGNORED.replace(is_ignored);
    if let Some(&[begin, end]) = RACE_ANNOTATIONS.get().filter(|_| was_ignored != is_ignored) {
        // SAFETY: the arguments are a file's name and a line, which it only keeps for its reports.
        unsafe { (if is_ignored { begin } else { end })(c"clpmu".as_ptr(), 0) };
    }
    was_ignored
}
