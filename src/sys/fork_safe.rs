//! A process-wide lock that a fork child finds free.
//!
//! A child has only the thread that forked, so a lock that another thread held would stay held for ever.

use crate::sys::sync::lock;
use std::any::Any;
use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

/// A mutex that `fork` waits for. Its holder must take no other lock, and call no other library.
pub struct ForkSafe<T> {
    mutex: Mutex<T>,
    is_listed: AtomicBool,
}

trait Holdable: Sync {
    fn hold(&'static self) -> Box<dyn Any>;
}

static LISTED: Mutex<Vec<&'static dyn Holdable>> = Mutex::new(Vec::new());

thread_local! {
    /// The guards of the thread that is forking.
    static HELD: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
}

impl<T: Send> ForkSafe<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self { mutex: Mutex::new(value), is_listed: AtomicBool::new(false) }
    }

    /// Locks it, even if a panic passed through it.
    #[inline]
    pub fn lock(&'static self) -> MutexGuard<'static, T> {
        if !self.is_listed.load(Ordering::Acquire) {
            self.list();
        }
        lock(&self.mutex)
    }

    #[cold]
    fn list(&'static self) {
        // Not under the list's lock: a thread that is forking holds the C library's, and then wants ours.
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.swap(true, Ordering::Relaxed) {
            // SAFETY: the handlers do not unwind, and the library is never unloaded.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(after_fork), Some(after_fork)) };
        }
        let mut listed = lock(&LISTED);
        if !self.is_listed.swap(true, Ordering::Release) {
            listed.push(&self.mutex);
        }
    }
}

impl<T: Send> Holdable for Mutex<T> {
    fn hold(&'static self) -> Box<dyn Any> {
        Box::new(lock(self))
    }
}

extern "C" fn before_fork() {
    let _ = HELD.try_with(|held| {
        let listed = lock(&LISTED);
        let mut guards: Vec<_> = listed.iter().map(|mutex| mutex.hold()).collect();
        guards.push(Box::new(listed));
        held.replace(guards)
    });
}

extern "C" fn after_fork() {
    let _ = HELD.try_with(RefCell::take);
}
