//! Keeping callers from running far ahead of the pacer.

use std::sync::Arc;
use std::time::Duration;

/// NVIDIA's driver slows down with each open user event, and holds a kilobyte for each event of ours. A caller
/// that launches without a pause also keeps the driver's lock, so the pacer could fall behind without end.
const MOST_COMMANDS: usize = 1024;

/// The commands that the pacer has been given, and has not seen to end.
#[derive(Default)]
pub struct Backlog(Arc<()>);

/// One command's place in it, until this is dropped.
pub struct Place {
    _counted: Arc<()>,
}

impl Backlog {
    /// If it is full, this first waits for as long as it shrinks, and so never for ever.
    pub fn join(&self) -> Place {
        let length = || Arc::strong_count(&self.0) - 1;
        let mut before = usize::MAX;
        while (MOST_COMMANDS..before).contains(&length()) {
            before = length();
            std::thread::sleep(Duration::from_micros(500));
        }
        Place { _counted: Arc::clone(&self.0) }
    }
}

#[test]
fn a_backlog_that_is_stuck_still_takes_commands() {
    let backlog = Backlog::default();
    let places: Vec<Place> = (0..MOST_COMMANDS + 3).map(|_| backlog.join()).collect();
    assert_eq!(Arc::strong_count(&backlog.0), places.len() + 1);
}
