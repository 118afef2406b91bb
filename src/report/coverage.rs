//! How much time any number of overlapping spans cover, in bounded memory.

/// The latest stretches stay apart, so that spans which come this late are still counted exactly.
const RECENT: usize = 8192;
/// Older stretches are joined into about this many blocks of equal length.
const BLOCKS: u64 = 1024;

/// A stretch of time, and how much of it is covered: all of it, unless several were joined.
#[derive(Clone, Copy)]
struct Stretch {
    start: u64,
    end: u64,
    covered: u64,
}

impl Stretch {
    fn whole(start: u64, end: u64) -> Self {
        Self { start, end, covered: end - start }
    }

    fn is_whole(self) -> bool {
        self.covered == self.end - self.start
    }

    /// The part from `start` to `end`, as if the covered time were spread evenly.
    fn part(self, start: u64, end: u64) -> Self {
        let covered = u128::from(self.covered) * u128::from(end - start) / u128::from(self.end - self.start);
        Self { start, end, covered: covered as u64 }
    }
}

/// The union of spans. A span that ends or starts among the old blocks is wrong by at most one block.
#[derive(Clone, Default)]
pub struct Coverage {
    /// In order, apart from each other, and none is empty.
    stretches: Vec<Stretch>,
}

impl Coverage {
    pub fn add(&mut self, start: u64, end: u64) {
        if start >= end {
            return;
        }
        match self.stretches.last() {
            Some(last) if start < last.end => self.insert(start, end),
            _ => self.stretches.push(Stretch::whole(start, end)),
        }
        if self.stretches.len() > RECENT * 3 / 2 {
            self.join_old();
        }
    }

    /// The covered time.
    pub fn length(&self) -> u64 {
        self.stretches.iter().map(|stretch| stretch.covered).sum()
    }

    fn insert(&mut self, mut start: u64, mut end: u64) {
        let first = self.stretches.partition_point(|stretch| stretch.end <= start);
        let count = self.stretches[first..].iter().take_while(|stretch| stretch.start < end).count();
        let met = &self.stretches[first..first + count];
        let (mut ahead, mut behind) = (None, None);
        match met.first().filter(|stretch| stretch.start < start) {
            Some(stretch) if stretch.is_whole() => start = stretch.start,
            Some(stretch) => ahead = Some(stretch.part(stretch.start, start)),
            None => {}
        }
        match met.last().filter(|stretch| stretch.end > end) {
            Some(stretch) if stretch.is_whole() => end = stretch.end,
            Some(stretch) => behind = Some(stretch.part(end, stretch.end)),
            None => {}
        }
        let replacement = [ahead, Some(Stretch::whole(start, end)), behind];
        self.stretches.splice(first..first + count, replacement.into_iter().flatten());
    }

    fn join_old(&mut self) {
        let old = self.stretches.len() - RECENT;
        let (origin, horizon) = (self.stretches[0].start, self.stretches[old].start);
        let longest = (horizon - origin).div_ceil(BLOCKS);
        self.stretches.dedup_by(|next, block| {
            let fits = next.end <= horizon && next.end - block.start <= longest;
            if fits {
                (block.end, block.covered) = (next.end, block.covered + next.covered);
            }
            fits
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn spans_in_any_order_cover_each_moment_once(spans in prop::collection::vec((0..200u64, 0..40u64), 0..30)) {
            let (mut coverage, mut moments) = (Coverage::default(), std::collections::HashSet::new());
            for (start, length) in spans {
                coverage.add(start, start + length);
                moments.extend(start..start + length);
            }
            prop_assert_eq!(coverage.length(), moments.len() as u64);
        }
    }

    #[test]
    fn endless_spans_take_little_room_and_a_long_one_still_reaches_back() {
        let mut coverage = Coverage::default();
        (0..400_000).for_each(|index| coverage.add(index * 10, index * 10 + 3));
        assert_eq!(coverage.length(), 1_200_000);
        assert!(coverage.stretches.len() <= RECENT * 3 / 2);
        coverage.add(1_000_005, 4_000_000);
        assert!(coverage.length().abs_diff(3_299_998) < 10, "{}", coverage.length());
    }
}
