//! What follows a failure of the sampler: when it may be tried again, and what the new run needs. It is pure.

use super::work::CALIBRATION_LAUNCHES;
use crate::model::error::{Error, Result};

/// A start holds up the program, so after one that followed a failure, this many times as long must pass.
const PAUSE_FACTOR: u64 = 10;

/// The sampler's latest failure, if it has had one.
#[derive(Default)]
pub struct Outage {
    reason: Option<Error>,
    /// No start has succeeded since.
    down: bool,
    retry_ns: u64,
    /// A new run has a new clock, and so needs wide gaps again.
    gaps_owed: u32,
}

impl Outage {
    /// Notes a failure.
    pub fn begin(&mut self, reason: Error) {
        (self.reason, self.down, self.gaps_owed) = (Some(reason), true, CALIBRATION_LAUNCHES);
    }

    /// Why launches get no value, until the clocks have been calibrated again.
    pub fn reason(&self) -> Option<Error> {
        self.reason.clone().filter(|_| self.gaps_owed > 0)
    }

    /// Fails if it is too early for another start.
    pub fn admit_start(&self, now_ns: u64) -> Result<()> {
        self.reason.clone().filter(|_| self.down && now_ns < self.retry_ns).map_or(Ok(()), Err)
    }

    /// Notes how a start went, and when it began and ended.
    pub fn note_start(&mut self, outcome: &Result<()>, began_ns: u64, ended_ns: u64) {
        if std::mem::take(&mut self.down) {
            self.retry_ns = ended_ns + PAUSE_FACTOR * (ended_ns - began_ns);
        }
        if let Err(reason) = outcome {
            self.begin(reason.clone());
        }
    }

    /// Whether the next launch needs a wide gap.
    pub fn owes_gap(&self) -> bool {
        self.gaps_owed > 0
    }

    /// Notes that a launch has had one.
    pub fn pay_gap(&mut self) {
        self.gaps_owed = self.gaps_owed.saturating_sub(1);
    }
}

#[test]
fn a_sampler_that_keeps_failing_takes_a_tenth_of_the_time() {
    const START_NS: u64 = 220;
    for start in [Ok(()), Err(Error::system("start"))] {
        let (mut outage, mut now, mut starts) = (Outage::default(), 0, Vec::new());
        while now < 1000 * START_NS {
            outage.begin(Error::system("run"));
            if outage.admit_start(now).is_ok() {
                starts.push(now);
                outage.note_start(&start, now, now + START_NS);
                now += START_NS;
            }
            now += 1;
        }
        assert!(starts[0] == 0 && (80..=100).contains(&starts.len()), "{starts:?}");
    }
}
