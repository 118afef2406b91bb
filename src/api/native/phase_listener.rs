//! Who is told of the program's ranges and pauses.

use super::abi::clpmu_result;
#[cfg(feature = "interpose")]
use crate::session::{Session, phase, settings::Settings};
use crate::sys::library;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

type Plain = extern "C" fn() -> clpmu_result;

/// The copy of clpmu that counts the launches.
pub enum Listener {
    /// This one.
    #[cfg(feature = "interpose")]
    Session(&'static Settings),
    /// One that was preloaded into a program which has its own, such as the static library.
    OtherCopy {
        push: unsafe extern "C" fn(*const c_char) -> clpmu_result,
        pop: Plain,
        pause: Plain,
        resume: Plain,
    },
}

/// A session that the program started itself, perhaps after a first call had found none.
static ADOPTED: OnceLock<Listener> = OnceLock::new();

impl Listener {
    /// It is settled at the first call, so that every push and its pop reach the same one. Only [`Self::adopt`] can
    /// bring one later.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static KNOWN: OnceLock<Option<Listener>> = OnceLock::new();
        // Not under the cell's lock: dlopen waits for constructors, which may call us.
        let settle = || {
            let found = Self::other_copy().or_else(Self::session);
            KNOWN.get_or_init(|| found)
        };
        KNOWN.get().unwrap_or_else(settle).as_ref().or_else(|| ADOPTED.get())
    }

    /// Has `session` told of later calls. It ignores the pop of a range that was open already.
    #[cfg(feature = "interpose")]
    pub fn adopt(session: &'static Session) {
        ADOPTED.get_or_init(|| Self::Session(&session.settings));
    }

    pub fn push(&self, name: &CStr) {
        match self {
            #[cfg(feature = "interpose")]
            Self::Session(settings) => phase::enter(settings, &name.to_string_lossy()),
            // SAFETY: the name is a string.
            Self::OtherCopy { push, .. } => _ = unsafe { push(name.as_ptr()) },
        }
    }

    pub fn pop(&self) {
        match self {
            #[cfg(feature = "interpose")]
            Self::Session(_) => {
                if let (Some((path, start_ns)), Some(session)) = (phase::leave(), Session::running()) {
                    session.activities.add_range(path, start_ns);
                }
            }
            Self::OtherCopy { pop, .. } => _ = pop(),
        }
    }

    pub fn set_paused(&self, is_paused: bool) {
        match self {
            #[cfg(feature = "interpose")]
            Self::Session(settings) => phase::set_paused(settings, is_paused),
            Self::OtherCopy { pause, resume, .. } => _ = if is_paused { pause() } else { resume() },
        }
    }

    #[cold]
    fn other_copy() -> Option<Self> {
        // SAFETY: they are our own functions, in another copy of the library.
        unsafe {
            Some(Self::OtherCopy {
                push: library::in_earlier_copy("clpmu_range_push")?,
                pop: library::in_earlier_copy("clpmu_range_pop")?,
                pause: library::in_earlier_copy("clpmu_pause")?,
                resume: library::in_earlier_copy("clpmu_resume")?,
            })
        }
    }

    #[cold]
    fn session() -> Option<Self> {
        #[cfg(feature = "interpose")]
        return Session::start().map(|session| Self::Session(&session.settings));
        #[cfg(not(feature = "interpose"))]
        None
    }
}
