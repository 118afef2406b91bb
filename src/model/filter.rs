//! Which launches are counted.

mod cpp_names;
mod expression;
mod job;
mod kernels;

pub use expression::Expression;
pub use job::{JobFilter, Spelling};
pub use kernels::KernelPatterns;

use crate::model::error::{Error, Result};
use crate::model::names;
use std::fmt;
use std::ops::RangeInclusive;

/// Patterns of the names that a program gives to parts of its run. With none, the whole run matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RangePatterns(Vec<String>);

impl RangePatterns {
    /// Whole names with commas between them, in which `*` and `?` are wildcards.
    pub fn parse(text: &str) -> Self {
        Self(items(text).map(str::to_owned).collect())
    }

    /// Whether the range called `name` is wanted.
    pub fn admit(&self, name: &str) -> bool {
        self.is_everything() || self.0.iter().any(|pattern| pattern == name || names::glob(pattern, name))
    }

    /// Whether launches outside any range are wanted too.
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }
}

/// Ranges of launch numbers. With none, every launch is in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchRanges(Vec<RangeInclusive<u64>>);

impl LaunchRanges {
    /// Numbers and ranges such as `2,5-7,100-`.
    pub fn parse(text: &str) -> Result<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let last = if last.trim().is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
            match (first.trim().parse(), last) {
                (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
                _ => Err(Error::invalid(format!(
                    "'{item}' is no range of launches; count from 1, as in 2,5-7,100-"
                ))),
            }
        };
        items(text).map(range).collect::<Result<_>>().map(Self)
    }

    /// Whether launch `number` is wanted.
    pub fn admit(&self, number: u64) -> bool {
        self.0.is_empty() || self.0.iter().any(|range| range.contains(&number))
    }

    /// Whether every launch is.
    pub fn is_everything(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<RangeInclusive<u64>> for LaunchRanges {
    fn from_iter<Ranges: IntoIterator<Item = RangeInclusive<u64>>>(ranges: Ranges) -> Self {
        Self(Vec::from_iter(ranges))
    }
}

/// What [`LaunchRanges::parse`] reads.
impl fmt::Display for LaunchRanges {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|range| write!(formatter, "{}-{},", range.start(), range.end()))
    }
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_inclusive_and_may_be_open() {
        let ranges = LaunchRanges::parse(" 2, 4 - 5,8-,").unwrap();
        assert_eq!((1..10).filter(|&number| ranges.admit(number)).collect::<Vec<_>>(), [2, 4, 5, 8, 9]);
        assert!(["0", "5-3", "-3", "x"].iter().all(|text| LaunchRanges::parse(text).is_err()));
    }
}
