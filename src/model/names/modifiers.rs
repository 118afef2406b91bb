//! perf's modifiers: the letters in `cycles:uk` and `{cycles,instructions}:W`.

use crate::model::error::{Error, Result};
use std::fmt;

/// Every letter that perf knows, in the order in which they are written.
const LETTERS: &str = "ukhIGHDeWpPSbXR";
/// `p` may be written up to this many times. Each other letter may be written once.
const MOST_PRECISE: usize = 3;

/// A set of those letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers(u16);

impl Modifiers {
    /// Those of `letters` that are modifiers.
    pub fn of(letters: &str) -> Self {
        Self(letters.chars().filter_map(|letter| LETTERS.find(letter)).fold(0, |set, place| set | 1 << place))
    }

    /// Reads `uk` or `u:k`. `U` and `K` may stand for `u` and `k`.
    pub fn parse(text: &str) -> Result<Self> {
        text.split(':').try_fold(Self::default(), |all, run| match Self::run(run.trim()) {
            Some(run) => Ok(all | run),
            None => Err(Error::invalid(format!(
                "'{run}' is not a modifier; write each of u, k, h, I, G, H, D, e, W, P, S and b at most once, \
                 and p at most {MOST_PRECISE} times"
            ))),
        })
    }

    /// Takes the last run of modifiers off `name:uk`, if it ends with one.
    pub fn split_last(name: &str) -> Option<(&str, Self)> {
        let (rest, letters) = name.rsplit_once(':')?;
        Some((rest, Self::run(letters)?))
    }

    /// Takes runs of modifiers off `name:u:k`, for as long as they have only these `letters`.
    pub fn split<'a>(mut name: &'a str, letters: &str) -> (&'a str, Self) {
        let mut all = Self::default();
        while let Some((rest, run)) = Self::split_last(name).filter(|(_, run)| run.only(letters) == *run) {
            (name, all) = (rest, all | run);
        }
        (name, all)
    }

    /// Takes every run of modifiers off `name`.
    pub fn split_all(name: &str) -> (&str, Self) {
        Self::split(name, LETTERS)
    }

    fn run(letters: &str) -> Option<Self> {
        let letters = letters.replace('U', "u").replace('K', "k");
        let most = |letter| if letter == 'p' { MOST_PRECISE } else { 1 };
        let is_allowed = |letter| LETTERS.contains(letter) && letters.matches(letter).count() <= most(letter);
        letters.chars().all(is_allowed).then(|| Self::of(&letters))
    }

    /// Whether it has `letter`.
    pub fn has(self, letter: char) -> bool {
        LETTERS.find(letter).is_some_and(|place| self.0 >> place & 1 == 1)
    }

    /// Whether it has no letter.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Those that are among `letters`.
    pub fn only(self, letters: &str) -> Self {
        Self(self.0 & Self::of(letters).0)
    }

    /// Those that are not among `letters`.
    pub fn without(self, letters: &str) -> Self {
        Self(self.0 & !Self::of(letters).0)
    }
}

impl std::ops::BitOr for Modifiers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Modifiers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&String::from_iter(LETTERS.chars().filter(|&letter| self.has(letter))))
    }
}
