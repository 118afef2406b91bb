//! Spreading a queue's commands over rows, so that no two in a row overlap.
//!
//! The commands of an out-of-order queue can run at once. Perfetto drops a slice that partly overlaps another on
//! its track, and on the page one would hide the other.

use std::collections::VecDeque;
use std::ops::Range;

/// How many of its latest stretches a row remembers. A command that is recorded later than this takes another row.
const REMEMBERED: usize = 4096;
/// How many rows are searched for room. This bounds the time that each command takes.
const OPEN_ROWS: usize = 256;

/// The rows of one queue. Stretches of time may come in any order.
#[derive(Default)]
pub struct Rows {
    open: Vec<Row>,
    count: usize,
}

struct Row {
    number: usize,
    /// The latest stretches, in order.
    taken: VecDeque<Range<u64>>,
    /// The end of the stretches that have been forgotten.
    known_from: u64,
}

impl Rows {
    /// Puts `stretch` in the first row that has room, and gives that row's number. A new row has the next number.
    pub fn place(&mut self, stretch: Range<u64>) -> usize {
        if let Some(number) = self.open.iter_mut().find_map(|row| row.take(&stretch).then_some(row.number)) {
            return number;
        }
        self.open.truncate(OPEN_ROWS - 1);
        self.open.push(Row { number: self.count, taken: [stretch].into(), known_from: 0 });
        self.count += 1;
        self.count - 1
    }
}

impl Row {
    /// Takes `stretch` if there is room for it.
    fn take(&mut self, stretch: &Range<u64>) -> bool {
        let place = match self.taken.back() {
            Some(last) if last.end <= stretch.start => self.taken.len(),
            _ => self.taken.partition_point(|taken| taken.end <= stretch.start),
        };
        if stretch.start < self.known_from
            || self.taken.get(place).is_some_and(|next| next.start < stretch.end)
        {
            return false;
        }
        self.taken.insert(place, stretch.clone());
        if self.taken.len() > REMEMBERED {
            self.known_from = self.taken.pop_front().map_or(0, |oldest| oldest.end);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_late_stretch_fills_its_gap_unless_the_gap_is_forgotten() {
        let mut rows = super::Rows::default();
        assert!((0..10_000).all(|index| rows.place(10 * index..10 * index + 5) == 0));
        let late = [99_005..99_010, 99_004..99_006, 99_005..99_007, 5..10];
        assert_eq!(late.map(|stretch| rows.place(stretch)), [0, 1, 2, 1]);
    }

    #[test]
    fn stretches_that_all_overlap_get_a_row_each() {
        let mut rows = super::Rows::default();
        assert!((0..1000).all(|index| rows.place(index..5000) == index as usize));
    }
}
