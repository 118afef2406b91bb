//! The timeline's bars. Their number is bounded: short neighbours are joined, and long events stay as they are.

use std::ops::Range;

/// Beyond this many bars, the shortest neighbours are joined. Each takes about 25 bytes of the page.
pub const MOST_BARS: usize = 100_000;

/// One event, or several that followed each other in a row.
#[derive(Clone, Copy)]
pub struct Bar {
    pub start: u64,
    pub end: u64,
    pub events: u64,
    /// The sum of their durations.
    pub busy_ns: u64,
    /// What it shows. Of several subjects, it is one that took much of the time.
    pub subject: u32,
    subject_ns: u64,
    pub has_other_subjects: bool,
    /// Of a single event: a launch's number, or a transfer's bytes. 0 if there is none.
    pub amount: u64,
}

impl Bar {
    pub fn new(Range { start, end }: Range<u64>, subject: u32, amount: u64) -> Self {
        let busy_ns = end - start;
        Self {
            start,
            end,
            events: 1,
            busy_ns,
            subject,
            subject_ns: busy_ns,
            has_other_subjects: false,
            amount,
        }
    }

    /// Whether its subject took at least half of its time.
    pub fn is_mostly_its_subject(&self) -> bool {
        self.subject_ns >= self.busy_ns / 2
    }

    /// Takes `other` in, unless the two would span more than `longest_ns`. Returns whether it did.
    fn join(&mut self, other: &Self, longest_ns: u64) -> bool {
        let (start, end) = (self.start.min(other.start), self.end.max(other.end));
        if end - start > longest_ns {
            return false;
        }
        self.has_other_subjects |= other.has_other_subjects || self.subject != other.subject;
        if self.subject == other.subject {
            self.subject_ns = self.subject_ns.saturating_add(other.subject_ns);
        } else if other.subject_ns > self.subject_ns {
            (self.subject, self.subject_ns) = (other.subject, other.subject_ns);
        }
        (self.start, self.end, self.amount) = (start, end, 0);
        self.events += other.events;
        self.busy_ns = self.busy_ns.saturating_add(other.busy_ns);
        true
    }
}

/// The bars of every row.
#[derive(Default)]
pub struct Bars {
    rows: Vec<Vec<Bar>>,
    count: usize,
    /// The length up to which neighbours are joined, once there have been too many.
    joined_within_ns: Option<u64>,
}

impl Bars {
    /// Makes an empty row, and gives its index.
    pub fn add_row(&mut self) -> usize {
        self.rows.push(Vec::new());
        self.rows.len() - 1
    }

    pub fn add(&mut self, row: usize, bar: Bar) {
        let bars = &mut self.rows[row];
        if self.joined_within_ns.zip(bars.last_mut()).is_some_and(|(longest, last)| last.join(&bar, longest))
        {
            return;
        }
        bars.push(bar);
        self.count += 1;
        // Each row keeps a bar, however much is joined.
        let room = MOST_BARS + self.rows.len();
        if self.count > room {
            self.sort();
            while self.count > room - MOST_BARS / 4 {
                self.join_more();
            }
        }
    }

    fn join_more(&mut self) {
        let longest = self.joined_within_ns.map_or(1000, |longest| longest.saturating_add(longest / 2));
        self.joined_within_ns = Some(longest);
        for bars in &mut self.rows {
            bars.dedup_by(|next, kept| kept.join(next, longest));
        }
        self.count = self.rows.iter().map(Vec::len).sum();
    }

    /// Puts each row's bars in order of their starts.
    pub fn sort(&mut self) {
        for bars in &mut self.rows {
            bars.sort_unstable_by_key(|bar| bar.start);
            bars.shrink_to_fit();
        }
    }

    pub fn row(&self, row: usize) -> &[Bar] {
        &self.rows[row]
    }

    /// The greatest length of a bar that has several events, if there can be one.
    pub fn joined_within_ns(&self) -> Option<u64> {
        self.joined_within_ns
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_million_events_keep_their_number_their_time_and_the_long_one() {
        use super::{Bar, Bars, MOST_BARS};
        let (mut bars, mut now) = (Bars::default(), 0);
        let row = bars.add_row();
        for index in 0..1_000_000 {
            let (duration, subject) = if index == 123_456 { (5_000_000, 2) } else { (3000, index % 2) };
            bars.add(row, Bar::new(now..now + duration, subject, index.into()));
            now += duration + 500;
        }
        let bars = bars.row(row);
        assert!((MOST_BARS / 2..=MOST_BARS + 1).contains(&bars.len()), "{}", bars.len());
        assert_eq!(bars.iter().map(|bar| bar.events).sum::<u64>(), 1_000_000);
        assert_eq!(bars.iter().map(|bar| bar.busy_ns).sum::<u64>(), 999_999 * 3000 + 5_000_000);
        let long = bars.iter().find(|bar| bar.subject == 2).unwrap();
        assert_eq!((long.events, long.amount, long.end - long.start), (1, 123_456, 5_000_000));
    }
}
