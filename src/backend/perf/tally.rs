//! Adding up one event over threads, each of which may have had its register for part of the time.

use crate::model::counter::{Reading, Value};
use crate::model::error::Error;

/// What one event counted in a window. Unlike a [`Reading`], it needs no allocation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Count {
    /// It had a register all the time.
    Exact(u64),
    /// An estimate, and the part of the time that it is made from.
    Scaled(u64, f32),
    /// It never had a register.
    NeverRan,
}

impl Count {
    /// Why [`Self::NeverRan`] has no value.
    pub const NEVER_RAN: &str =
        "the event never had a counter register in this window; ask for fewer hardware counters";

    /// The same as a reading.
    pub fn reading(self) -> Reading {
        match self {
            Self::Exact(count) => Reading::exact(Value::Count(count)),
            Self::Scaled(count, fraction) => Reading::scaled(Value::Count(count), fraction),
            Self::NeverRan => Reading::lost(Error::lost(Self::NEVER_RAN)),
        }
    }
}

/// One event's sum over the threads seen so far.
#[derive(Default)]
pub struct Tally {
    /// The counts, each scaled up to its own thread's time.
    count: u128,
    enabled_ns: u128,
    running_ns: u128,
    /// The time of the threads on which the event never ran.
    unseen_ns: u128,
}

impl Tally {
    /// Adds a thread that was on a processor for `enabled_ns` and had a register for `running_ns`.
    pub fn add(&mut self, count: u64, enabled_ns: u64, running_ns: u64) {
        let (count, enabled, running) =
            (u128::from(count), u128::from(enabled_ns), u128::from(running_ns.min(enabled_ns)));
        self.enabled_ns += enabled;
        self.running_ns += running;
        match running {
            _ if running == enabled => self.count += count,
            0 => self.unseen_ns += enabled,
            _ => self.count += count * enabled / running,
        }
    }

    /// The sum, and how much of it was really counted.
    pub fn total(&self) -> Count {
        let narrow = |count: u128| u64::try_from(count).unwrap_or(u64::MAX);
        if self.running_ns == self.enabled_ns {
            return Count::Exact(narrow(self.count));
        }
        if self.running_ns == 0 {
            return Count::NeverRan;
        }
        let whole = self.count.saturating_mul(self.enabled_ns) / (self.enabled_ns - self.unseen_ns);
        Count::Scaled(narrow(whole), (self.running_ns as f64 / self.enabled_ns as f64) as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::Status;

    fn tally(threads: &[(u64, u64, u64)]) -> Reading {
        let mut tally = Tally::default();
        threads.iter().for_each(|&(count, enabled, running)| tally.add(count, enabled, running));
        tally.total().reading()
    }

    #[test]
    fn large_counts_stay_exact() {
        assert_eq!(
            tally(&[(1 << 60, 9, 9), (1, 5, 5), (0, 0, 0)]),
            Reading::exact(Value::Count((1 << 60) + 1))
        );
    }

    #[test]
    fn each_thread_is_scaled_by_its_own_time() {
        assert_eq!(tally(&[(10, 100, 25), (7, 100, 75)]), Reading::scaled(Value::Count(49), 0.5));
    }

    #[test]
    fn a_thread_that_was_never_counted_is_estimated_from_the_others() {
        assert_eq!(tally(&[(30, 300, 300), (0, 100, 0)]), Reading::scaled(Value::Count(40), 0.75));
    }

    #[test]
    fn an_event_that_never_ran_has_no_value() {
        let reading = tally(&[(0, 100, 0)]);
        assert_eq!(reading.status(), Status::Lost);
        assert!(reading.value().is_err());
    }
}
