//! A sum of launches' times that knows when it is incomplete.

use crate::model::event::Launch;

/// The time of some launches, without what the runtime is known to have spent compiling.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeSum {
    known_ns: f64,
    timed: u64,
    untimed: u64,
}

impl TimeSum {
    /// Adds one launch, which may have no time.
    pub fn add(&mut self, launch: &Launch) {
        match launch.running_span() {
            Some(span) => self.merge(Self { known_ns: span.duration_ns as f64, timed: 1, untimed: 0 }),
            None => self.untimed += 1,
        }
    }

    /// Adds `other`'s launches.
    pub fn merge(&mut self, other: Self) {
        self.known_ns += other.known_ns;
        self.timed += other.timed;
        self.untimed += other.untimed;
    }

    /// How many launches there are, with a time or not.
    pub fn launches(self) -> u64 {
        self.timed + self.untimed
    }

    /// The sum over the launches that have a time.
    pub fn known_ns(self) -> f64 {
        self.known_ns
    }

    /// The sum, unless a launch has no time.
    pub fn total_ns(self) -> Option<f64> {
        (self.untimed == 0).then_some(self.known_ns)
    }

    /// The mean of the launches that have a time.
    pub fn mean_ns(self) -> Option<f64> {
        (self.timed > 0).then(|| self.known_ns / self.timed as f64)
    }
}
