//! The offset from OpenCL's profiling clock to the sample stream's, as a range that evidence narrows.

use std::ops::RangeInclusive;

/// What to add to a device stamp to get stream time.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    low: i64,
    high: i64,
    /// The device time of the latest evidence.
    at: i64,
    /// How fast the two clocks may drift apart, in parts per million.
    drift_ppm: i64,
    /// Whether the latest evidence contradicted it.
    doubted: bool,
}

impl Calibration {
    /// Starts from `offsets`, which held at device time `at`.
    pub fn new(offsets: RangeInclusive<i64>, at: i64, drift_ppm: i64) -> Self {
        Self { low: *offsets.start(), high: *offsets.end(), at, drift_ppm, doubted: false }
    }

    /// The best guess.
    pub fn offset(&self) -> i64 {
        self.low.midpoint(self.high)
    }

    /// How wrong that guess may be at device time `at`.
    pub fn uncertainty(&self, at: i64) -> i64 {
        (self.high - self.low) / 2 + self.drift(at)
    }

    /// Takes in that the offset lay in `offsets` at device time `at`. One contradiction may be a late
    /// stamp and is passed over; a second in a row replaces what is known.
    pub fn narrow(&mut self, offsets: RangeInclusive<i64>, at: i64) {
        let drift = self.drift(at);
        let both = (self.low - drift).max(*offsets.start())..=(self.high + drift).min(*offsets.end());
        if both.is_empty() && !std::mem::replace(&mut self.doubted, true) {
            return;
        }
        *self = Self::new(if both.is_empty() { offsets } else { both }, at, self.drift_ppm);
    }

    fn drift(&self, at: i64) -> i64 {
        (at - self.at).abs().saturating_mul(self.drift_ppm) / 1_000_000
    }
}
