//! What a variant's samples tell the rules. `docs/explain-cpu.md` lists the names.

use super::listing::Cost;
use super::sources::Line;
use super::spots::{Spot, Use};
use clpmu::model::event::{Balance, Samples};
use std::collections::BTreeMap;

/// A sentence quotes at most so many characters of a line.
const QUOTED: usize = 80;

/// Numbers for formulas, and phrases for sentences.
#[derive(Default)]
pub struct Facts {
    pub numbers: Vec<(String, f64)>,
    pub phrases: Vec<(String, String)>,
}

type Test = fn(Use) -> bool;

/// Shares that can be had wherever there are samples.
const SHARES: [(&str, Test); 4] = [
    ("faults", |used| used == Use::Faults),
    ("compiler", |used| used == Use::Compiler),
    ("runtime", |used| used == Use::Runtime),
    ("libraries", |used| used == Use::Library),
];

/// Shares that need the instructions.
const INSTRUCTION_SHARES: [(&str, Test); 7] = [
    ("scalar", |used| {
        matches!(used, Use::Instruction { cost: Cost::Computing | Cost::Streaming, is_vectorised: false })
    }),
    ("vector", |used| matches!(used, Use::Instruction { cost: Cost::Computing, is_vectorised: true })),
    ("streaming", |used| matches!(used, Use::Instruction { cost: Cost::Streaming, is_vectorised: true })),
    ("scattered", |used| matches!(used, Use::Instruction { cost: Cost::Scattered | Cost::Gathered, .. })),
    ("gathered", |used| matches!(used, Use::Instruction { cost: Cost::Gathered, .. })),
    ("atomic", |used| matches!(used, Use::Instruction { cost: Cost::Atomic, .. })),
    ("unread", |used| used == Use::Unread),
];

/// The facts of `samples`, whose spots are `spots`.
pub fn of(samples: &Samples, spots: &[Spot]) -> Facts {
    let mut facts = Facts::default();
    let total: f64 = spots.iter().map(|spot| spot.samples).sum();
    facts.number("count", total);
    facts.number("page-faults", samples.places.values().map(|hits| hits.faults as f64).sum());
    if total > 0.0 {
        facts.phrases.push(("samples.hot-place".to_owned(), place(spots.iter())));
        for (name, test) in SHARES.into_iter().chain(INSTRUCTION_SHARES) {
            let chosen = spots.iter().filter(|spot| test(spot.used_for));
            facts.number(name, 100.0 * chosen.clone().fold(0.0, |sum, spot| sum + spot.samples) / total);
            facts.phrases.push((format!("samples.{name}-place"), place(chosen)));
        }
    }
    let (Balance { longest, taking_part, idle, kept_waiting }, workers) =
        (samples.balance, samples.workers.len() as f64);
    if workers > 0.0 {
        facts.number("workers", workers);
        facts.number("balance-count", longest as f64);
        if longest > 0 {
            facts.number("workers-used", taking_part as f64 / longest as f64);
            facts.number(
                "idle",
                100.0 * idle.saturating_sub(kept_waiting) as f64 / (longest as f64 * workers),
            );
        }
    }
    facts
}

impl Facts {
    pub fn number(&mut self, name: &str, value: f64) {
        self.numbers.push((format!("samples.{name}"), value));
    }
}

/// Where most of `spots` are, as in "at line 7, `x = a[i];`".
fn place<'a>(spots: impl Iterator<Item = &'a Spot>) -> String {
    let mut lines = BTreeMap::<&Line, f64>::new();
    spots.for_each(|spot| *lines.entry(&spot.line).or_default() += spot.samples);
    match lines.into_iter().max_by(|left, right| left.1.total_cmp(&right.1)) {
        Some((Line { file, number: Some(number), text }, _)) => {
            let of_file = if file.is_empty() { String::new() } else { format!(" of {file}") };
            let (start, rest) =
                text.split_at(text.char_indices().nth(QUOTED).map_or(text.len(), |(end, _)| end));
            // A loop's head can have the time of loads in its body, whose own line the compiler has dropped.
            let is_loop = text.split(['(', ' ']).next().is_some_and(|word| ["for", "while"].contains(&word));
            let at = if is_loop { "in the loop at" } else { "at" };
            format!("{at} line {number}{of_file}, `{start}{}`", if rest.is_empty() { "" } else { "..." })
        }
        Some((line, _)) if line.text.starts_with("(in ") => line.text[1..line.text.len() - 1].to_owned(),
        Some(_) => "in code with no source line".to_owned(),
        None => "nowhere".to_owned(),
    }
}
