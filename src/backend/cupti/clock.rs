//! Stream time: which decoded samples can be used, and when each was. It is pure.
//!
//! CUPTI slews its stamps to follow the host's clock, so they drift against OpenCL's. The trigger runs
//! on the same GPU timer as OpenCL's stamps, so counting samples does not.

use crate::model::error::{Error, Result};
use crate::sys::cupti::nonsense;

/// No sample lasts this long, or ends this far in the future.
const ABSURD_NS: u64 = 1_000_000_000;
/// Slewing never takes a stamp this far back.
const MOST_SLEW_NS: u64 = 1_000_000;
/// Only stamps can measure a hole. Over a longer one, their drift could miscount its samples.
const LONGEST_HOLE_NS: u64 = 1_000_000_000;

/// A sample's place in its image, and its start and end in stream time.
#[derive(Debug, PartialEq, Eq)]
pub struct Placed {
    pub index: usize,
    pub start: i64,
    pub end: i64,
}

/// The clock of one unbroken run.
pub struct StreamClock {
    /// With a time trigger, every sample lasts a multiple of this.
    interval: Option<u64>,
    /// CUPTI's time when sampling began.
    started: u64,
    /// The last usable sample's end: its stamp, its stream time, and whether samples after it were dropped.
    last: Option<(u64, i64, bool)>,
    /// The end stamp of the last sample, usable or not.
    decoded_until: u64,
    /// How many samples the last image left unfinished.
    unfinished: usize,
    /// How many of the next samples may lack counts, or have another's.
    spoiled: usize,
}

impl StreamClock {
    /// A clock for a run that began at CUPTI's time `started`.
    pub fn new(interval: Option<u64>, started: u64) -> Self {
        Self { interval, started, last: None, decoded_until: 0, unfinished: 0, spoiled: 0 }
    }

    /// Places the samples of one image, which was decoded by CUPTI's time `now`. Those that it leaves
    /// out make a hole, and so count as lost.
    pub fn place_image(&mut self, stamps: &[(u64, u64)], now: u64) -> Result<Vec<Placed>> {
        let (Some(&(start, end)), Some(&(_, until))) = (stamps.first(), stamps.last()) else {
            return Ok(Vec::new());
        };
        let gap = start.saturating_sub(std::mem::replace(&mut self.decoded_until, until));
        // What was carried over belongs to samples in the hole, and the first after it may have begun there.
        if self.last.is_some() && gap > end.saturating_sub(start) / 2 {
            self.spoiled = self.spoiled.max(self.unfinished).max(1);
        }
        let spoiled = self.spoiled;
        self.spoiled = spoiled.saturating_sub(stamps.len());
        let started = self.started;
        // The first sample of a session also holds what was counted before it.
        let fresh = stamps.iter().enumerate().skip(spoiled).filter(|(_, (start, _))| *start > started);
        fresh.map(|(index, &stamps)| self.place(index, stamps, now)).collect()
    }

    /// Notes how that image ended: with samples that have not, whose counts so far were `carried` to the
    /// next or not, and perhaps with the rest dropped.
    pub fn end_image(&mut self, unfinished: usize, carried: bool, truncated: bool) {
        self.unfinished = unfinished;
        if !carried {
            self.spoiled = self.spoiled.max(unfinished);
        }
        if let Some((.., hole)) = &mut self.last {
            *hole |= truncated;
        }
    }

    /// What to add to CUPTI's time to get stream time, as of the last sample.
    pub fn offset(&self) -> i64 {
        self.last.map_or(0, |(stamp, time, _)| time - stamp as i64)
    }

    fn place(&mut self, index: usize, (start, end): (u64, u64), now: u64) -> Result<Placed> {
        let repeats =
            |(stamp, ..): (u64, i64, bool)| end == stamp || stamp.saturating_sub(start) > MOST_SLEW_NS;
        if end.wrapping_sub(start) > ABSURD_NS
            || end.saturating_sub(now) > ABSURD_NS
            || self.last.is_some_and(repeats)
        {
            return Err(nonsense(format_args!(
                "a sample that is out of its time ({start} to {end}, at {now})"
            )));
        }
        if self.last.is_some_and(|(stamp, ..)| start.saturating_sub(stamp) > LONGEST_HOLE_NS) {
            return Err(Error::lost(
                "samples were dropped for over a second, as happens when a program is suspended",
            ));
        }
        let ticks = |stamped: u64| {
            self.interval.map_or(stamped, |interval| (stamped + interval / 2) / interval * interval) as i64
        };
        let length = ticks(end - start).max(1);
        let placed = self.last.map_or(0, |(stamp, time, hole)| {
            let gap = ticks(start.saturating_sub(stamp));
            time + if hole || gap > length / 2 { gap } else { 0 }
        });
        self.last = Some((end, placed + length, false));
        Ok(Placed { index, start: placed, end: placed + length })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: u64 = 100_000_000;

    fn starts(clock: &mut StreamClock, ticks: std::ops::Range<u64>) -> Vec<i64> {
        let stamps: Vec<_> = ticks.map(|tick| (tick * 1000, tick * 1000 + 1000)).collect();
        clock.place_image(&stamps, NOW).unwrap().iter().map(|placed| placed.start / 1000).collect()
    }

    #[test]
    fn stream_time_ignores_slewing_and_keeps_holes() {
        let stamps = [(1_000_000, 1_071_984), (1_072_060, 1_144_040), (1_360_000, 1_432_000)];
        let placed = StreamClock::new(Some(72_000), 0).place_image(&stamps, NOW).unwrap();
        let times: Vec<_> = placed.iter().map(|placed| (placed.start, placed.end)).collect();
        assert_eq!(times, [(0, 72_000), (72_000, 144_000), (360_000, 432_000)]);
    }

    #[test]
    fn samples_that_may_hold_wrong_counts_are_left_out_and_no_others() {
        let mut clock = StreamClock::new(Some(1000), 9500);
        assert_eq!(starts(&mut clock, 9..12), [0, 1]);
        clock.end_image(3, true, false);
        assert_eq!(starts(&mut clock, 12..13), [2]);
        // Two were carried into a hole, and then come one at a time.
        clock.end_image(2, true, true);
        for (tick, expected) in [(20, vec![]), (21, vec![]), (22, vec![12])] {
            assert_eq!(starts(&mut clock, tick..tick + 1), expected);
            clock.end_image(1, true, false);
        }
        clock.end_image(1, false, false);
        assert_eq!(starts(&mut clock, 23..25), [14]);
    }

    #[test]
    fn a_long_hole_ends_the_run() {
        for (hole, ends) in [(LONGEST_HOLE_NS, false), (LONGEST_HOLE_NS + 1000, true)] {
            let stamps = [(1000, 2000), (2000 + hole, 3000 + hole)];
            let placed = StreamClock::new(Some(1000), 0).place_image(&stamps, 3000 + hole);
            assert_eq!(
                placed.err().map(|error| error.kind()),
                ends.then_some(crate::model::error::ErrorKind::Lost)
            );
        }
    }

    #[test]
    fn stamps_that_cannot_be_true_are_refused() {
        let first = (50_000_000, 50_001_000);
        let far = NOW + 2 * ABSURD_NS;
        for second in [first, (first.1, 0), (first.1, u64::MAX), (far, far + 1000), (1000, 2000)] {
            assert!(
                StreamClock::new(Some(1000), 0).place_image(&[first, second], NOW).is_err(),
                "{second:?}"
            );
        }
    }
}
