//! For targets that build something from their input, in place of parsing it.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Reads an input as a series of choices. Past its end, each is the first.
pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % limit)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

/// Seeds for a target that reads [`Choices`].
pub fn noise() -> Vec<Vec<u8>> {
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut seeds = Vec::from_iter((1..=16).map(|size| vec![0; size * 12]));
    seeds.iter_mut().for_each(|seed| random.fill_bytes(seed));
    seeds
}
