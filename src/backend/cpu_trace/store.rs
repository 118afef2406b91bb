//! The samples that a trace keeps.

use crate::sys::perf_ring::Sample;
use std::collections::VecDeque;

/// The earliest or the latest samples, up to a number.
pub struct Store {
    samples: VecDeque<Sample>,
    capacity: usize,
    keep_latest: bool,
    pub dropped: u64,
    pub has_gaps: bool,
}

impl Store {
    pub fn new(capacity: usize, keep_latest: bool) -> Self {
        Self { samples: VecDeque::new(), capacity, keep_latest, dropped: 0, has_gaps: false }
    }

    /// Adds what all the rings held. It is sorted first, so that a cut falls at one time for every thread.
    pub fn add(&mut self, mut batch: Vec<Sample>) {
        batch.sort_unstable_by_key(|sample| sample.time_ns);
        self.samples.extend(batch);
        let excess = self.samples.len().saturating_sub(self.capacity);
        self.dropped += excess as u64;
        if self.keep_latest {
            self.samples.drain(..excess);
        } else {
            self.samples.truncate(self.capacity);
        }
    }

    /// Takes the samples out, in order of time.
    pub fn take(&mut self) -> Vec<Sample> {
        let mut samples = Vec::from(std::mem::take(&mut self.samples));
        samples.sort_by_key(|sample| sample.time_ns);
        samples
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_end_is_kept_and_the_rest_is_counted() {
        for (keep_latest, kept) in [(false, [1, 2, 3]), (true, [4, 5, 6])] {
            let mut store = Store::new(3, keep_latest);
            for times in [&[2, 1][..], &[5, 3, 6, 4]] {
                store.add(
                    times.iter().map(|&time_ns| Sample { time_ns, address: 0, thread: 0, cpu: 0 }).collect(),
                );
            }
            assert_eq!(store.take().iter().map(|sample| sample.time_ns).collect::<Vec<_>>(), kept);
            assert_eq!(store.dropped, 3);
        }
    }
}
