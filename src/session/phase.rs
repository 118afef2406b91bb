//! The parts of a run: the ranges that each thread is in, and whether counting is paused.

use super::settings::Settings;
use crate::sys::process::monotonic_ns;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A longer path is cut, so that deep recursion costs bounded memory for each level.
const MAX_PATH_BYTES: usize = 1024;

/// One range that a thread is in.
#[derive(Clone)]
struct Range {
    path: Arc<str>,
    /// Whether it, or one around it, passes the range filter.
    is_wanted: bool,
    start_ns: u64,
}

thread_local! {
    static RANGES: RefCell<Vec<Range>> = const { RefCell::new(Vec::new()) };
}

/// Until a thread enters a range, launches need not look at theirs.
static ANY_RANGE: AtomicBool = AtomicBool::new(false);
/// Whether the program has left the state, paused or not, that the settings start it in.
static IS_SWITCHED: AtomicBool = AtomicBool::new(false);

/// The part of the run that a launch belongs to.
#[derive(Clone)]
pub struct Phase {
    /// The path of its innermost range.
    pub range: Option<Arc<str>>,
    /// Whether launches are counted in it.
    pub is_counted: bool,
}

impl Phase {
    /// That of a launch which the calling thread makes now.
    pub fn current(settings: &Settings) -> Self {
        let range = innermost();
        let is_wanted = range.as_ref().map_or(settings.ranges.is_everything(), |range| range.is_wanted);
        let is_paused = settings.starts_paused != IS_SWITCHED.load(Ordering::Relaxed);
        Self { range: range.map(|range| range.path), is_counted: is_wanted && !is_paused }
    }
}

/// Puts the calling thread in a range called `name`.
pub fn enter(settings: &Settings, name: &str) {
    let outer = innermost();
    let mut path = outer.as_ref().map_or_else(|| name.to_owned(), |outer| format!("{}/{name}", outer.path));
    let is_wanted = outer.is_some_and(|outer| outer.is_wanted)
        || settings.ranges.admit(name)
        || settings.ranges.admit(&path);
    path.truncate(path.floor_char_boundary(MAX_PATH_BYTES));
    ANY_RANGE.store(true, Ordering::Relaxed);
    let range = Range { path: path.into(), is_wanted, start_ns: monotonic_ns() };
    let _ = RANGES.try_with(|ranges| ranges.borrow_mut().push(range));
}

/// Takes the calling thread out of its innermost range, and gives that one's path and start.
pub fn leave() -> Option<(Arc<str>, u64)> {
    let Range { path, start_ns, .. } = RANGES.try_with(|ranges| ranges.borrow_mut().pop()).ok()??;
    Some((path, start_ns))
}

/// Pauses or resumes the counting of every thread's launches.
pub fn set_paused(settings: &Settings, is_paused: bool) {
    IS_SWITCHED.store(is_paused != settings.starts_paused, Ordering::Relaxed);
}

/// A thread that is exiting, as the main one is in exit handlers, has left its ranges.
fn innermost() -> Option<Range> {
    ANY_RANGE
        .load(Ordering::Relaxed)
        .then(|| RANGES.try_with(|ranges| ranges.borrow().last().cloned()).ok()?)?
}
