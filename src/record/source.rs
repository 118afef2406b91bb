//! A build's source in a recording. A tuner builds nearly the same text hundreds of times, so each source is
//! written as a change to the one before: how much of its start and end is kept, and the text between.

use super::codec::{MAX_SOURCE_BYTES, MAX_TEXT_BYTES};
use std::sync::Arc;

/// How one source is made from the one before.
pub struct Change<'a> {
    /// How many bytes of the earlier source it starts with.
    pub kept_start: usize,
    /// How many bytes of the earlier source it ends with.
    pub kept_end: usize,
    middle: &'a str,
}

impl<'a> Change<'a> {
    /// The change that turns `earlier` into `source`.
    pub fn between(earlier: &str, source: &'a str) -> Self {
        let same = |(a, b): &(u8, u8)| a == b;
        let kept_start =
            source.floor_char_boundary(earlier.bytes().zip(source.bytes()).take_while(same).count());
        let (earlier, rest) = (&earlier[kept_start..], &source[kept_start..]);
        let same_end = earlier.bytes().rev().zip(rest.bytes().rev()).take_while(same).count();
        let middle = &rest[..rest.ceil_char_boundary(rest.len() - same_end)];
        Self { kept_start, kept_end: rest.len() - middle.len(), middle }
    }

    /// The new text, in pieces that each fit a record.
    pub fn pieces(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let mut rest = self.middle;
        std::iter::from_fn(move || {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(MAX_TEXT_BYTES));
            rest = later;
            (!piece.is_empty()).then_some(piece)
        })
    }
}

/// Puts sources together again. Each method gives `None` if the records cannot be right.
#[derive(Default)]
pub struct Assembler {
    latest: Arc<str>,
    middle: String,
}

impl Assembler {
    /// Takes the next piece of the new text.
    pub fn add_piece(&mut self, piece: &str) -> Option<()> {
        (self.middle.len() + piece.len() <= MAX_SOURCE_BYTES).then(|| self.middle.push_str(piece))
    }

    /// The source that the pieces so far make with these parts of the one before.
    pub fn finish(&mut self, kept_start: u64, kept_end: u64) -> Option<Arc<str>> {
        let middle = std::mem::take(&mut self.middle);
        let (start, rest) = self.latest.split_at_checked(kept_start.try_into().ok()?)?;
        let (dropped, end) = rest.split_at_checked(rest.len().checked_sub(kept_end.try_into().ok()?)?)?;
        match start.len() + middle.len() + end.len() {
            // A build with no source does not come between two that are nearly the same.
            0 => return Some(Arc::default()),
            1..=MAX_SOURCE_BYTES => {}
            _ => return None,
        }
        if dropped != middle {
            self.latest = [start, &middle, end].concat().into();
        }
        Some(Arc::clone(&self.latest))
    }
}
