//! Which launches are counted.

use crate::model::error::{Error, Result};
use crate::model::names;
use std::ops::RangeInclusive;

/// Patterns of kernel names. With none, every kernel matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelPatterns(Vec<String>);

impl KernelPatterns {
    /// Whole names with commas between them, in which `*` and `?` are wildcards.
    pub fn parse(text: &str) -> Self {
        Self(items(text).map(str::to_owned).collect())
    }

    /// Whether `kernel` is wanted.
    pub fn admit(&self, kernel: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern == kernel || names::glob(pattern, kernel))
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
