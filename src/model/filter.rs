//! Which launches are counted.

use crate::model::error::{Error, Result};
use crate::model::names;
use std::ops::RangeInclusive;

/// Patterns of kernel names. With none, every kernel matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelPatterns(Vec<String>);

impl KernelPatterns {
    /// Whole names with commas between them, in which `*` and `?` are wildcards. A comma inside brackets is
    /// part of a C++ name.
    pub fn parse(text: &str) -> Self {
        let (mut opened, mut commas) = (Vec::new(), Vec::new());
        for (at, character) in text.char_indices() {
            match character {
                '<' | '(' => opened.push(commas.len()),
                // A bracket that never closes, as in `add<*`, protects no comma.
                '>' | ')' => commas.truncate(opened.pop().unwrap_or(commas.len())),
                ',' => commas.push(at),
                _ => {}
            }
        }
        let starts = [0].into_iter().chain(commas.iter().map(|comma| comma + 1));
        let patterns =
            starts.zip(commas.iter().copied().chain([text.len()])).map(|(start, end)| &text[start..end]);
        Self(patterns.map(str::trim).filter(|pattern| !pattern.is_empty()).map(str::to_owned).collect())
    }

    /// Whether `kernel` is wanted. A C++ kernel also goes by its name without its parameters, its template
    /// arguments and its namespaces.
    pub fn admit(&self, kernel: &str) -> bool {
        let short_forms = short_forms(kernel);
        let is_called = |pattern: &String| {
            is_match(pattern, kernel)
                || short_forms.iter().any(|form| is_match(&without_spaces(pattern), form))
        };
        self.0.is_empty() || self.0.iter().any(is_called)
    }
}

fn is_match(pattern: &str, name: &str) -> bool {
    pattern == name || names::glob(pattern, name)
}

/// The ways to write a C++ kernel's name, which ends in its parameters. Any other name has none.
fn short_forms(kernel: &str) -> Vec<String> {
    if !kernel.ends_with(')') {
        return Vec::new();
    }
    let whole = without_spaces(kernel);
    let instance = without_last_brackets(&whole, ['(', ')']);
    let template = without_last_brackets(instance, ['<', '>']);
    let unqualified = template.rfind("::").map_or(0, |at| at + 2);
    [&whole, instance, template]
        .iter()
        .flat_map(|form| [form, &form[unqualified..]].map(str::to_owned))
        .collect()
}

/// People space C++ names in many ways.
fn without_spaces(name: &str) -> String {
    name.split_whitespace().collect()
}

/// `name` without the bracketed part that it ends in, if any.
fn without_last_brackets(name: &str, [open, close]: [char; 2]) -> &str {
    let mut depth = 0;
    let start = name.rfind(|character| {
        depth += i32::from(character == close) - i32::from(character == open);
        depth == 0
    });
    start.filter(|_| name.ends_with(close)).map_or(name, |start| &name[..start])
}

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
        self.is_everything() || self.0.iter().any(|pattern| is_match(pattern, name))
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

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpp_kernel_goes_by_each_of_its_names() {
        let admits =
            |patterns| KernelPatterns::parse(patterns).admit("lab::add<std::pair<int, int>, 4>(float*, int)");
        let its_own = [
            "add",
            "other, lab::add",
            "add<std::pair<int,int>,4>,other",
            "*<*, 4>",
            "other<*,add<*, 4>",
            "lab::add<std::pair<int, int>, 4>(float*, int)",
        ];
        assert_eq!(its_own.map(admits), [true; 6]);
        assert_eq!(["ad", "lab", "add<*, 5>", "pair", "int", "add(int)"].map(admits), [false; 6]);
    }

    #[test]
    fn ranges_are_inclusive_and_may_be_open() {
        let ranges = LaunchRanges::parse(" 2, 4 - 5,8-,").unwrap();
        assert_eq!((1..10).filter(|&number| ranges.admit(number)).collect::<Vec<_>>(), [2, 4, 5, 8, 9]);
        assert!(["0", "5-3", "-3", "x"].iter().all(|text| LaunchRanges::parse(text).is_err()));
    }
}
