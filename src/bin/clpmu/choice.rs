//! Which launches a report leaves out, and what the user is told of them.

use clpmu::model::event::{Event, Launch, Sampled};
use clpmu::model::filter::KernelPatterns;
use clpmu::report::text;
use std::collections::HashMap;

/// How many kernels a message names.
const NAMED: usize = 8;

/// What becomes of an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Wanted,
    /// `--kernel` does not match it.
    OtherKernel,
    /// `--skip-first` drops it.
    Skipped,
}

#[derive(Default)]
struct Seen {
    is_match: bool,
    launches: u64,
    skipped: u64,
    skipped_ns: f64,
}

/// Applies `--kernel` and `--skip-first` to what was recorded.
#[derive(Default)]
pub struct Choice {
    kernels: KernelPatterns,
    skips_first: bool,
    seen: HashMap<String, Seen>,
}

impl Choice {
    pub fn new(kernels: KernelPatterns, skips_first: bool) -> Self {
        Self { kernels, skips_first, seen: HashMap::new() }
    }

    pub fn decide(&mut self, event: &Event) -> Fate {
        match event {
            _ if !self.skips_first && self.kernels == KernelPatterns::default() => Fate::Wanted,
            Event::Launch(launch) | Event::Interval(launch) => self.decide_launch(launch),
            Event::Finding(finding) if !self.kernels.admit(&finding.kernel.name) => Fate::OtherKernel,
            Event::Sampled(Sampled::Samples(kernel, _)) if !self.kernels.admit(&kernel.name) => {
                Fate::OtherKernel
            }
            _ => Fate::Wanted,
        }
    }

    fn decide_launch(&mut self, launch: &Launch) -> Fate {
        let name = &launch.kernel.name;
        let seen = match self.seen.get_mut(name) {
            Some(seen) => seen,
            None => self
                .seen
                .entry(name.clone())
                .or_insert(Seen { is_match: self.kernels.admit(name), ..Seen::default() }),
        };
        seen.launches += 1;
        if self.skips_first && launch.first {
            seen.skipped += 1;
            seen.skipped_ns += launch.span.map_or(0.0, |span| span.duration_ns as f64);
            return Fate::Skipped;
        }
        if seen.is_match { Fate::Wanted } else { Fate::OtherKernel }
    }

    /// What was left out, once every launch has been seen.
    pub fn message(&self) -> Option<String> {
        let matched = || self.seen.values().filter(|seen| seen.is_match);
        if matched().next().is_none() {
            let all = self.names(|_| true)?;
            return Some(format!("nothing matched --kernel; the recording has {all}"));
        }
        let (skipped, time_ns) =
            matched().fold((0, 0.0), |sum, seen| (sum.0 + seen.skipped, sum.1 + seen.skipped_ns));
        let gone = self.names(|seen| seen.is_match && seen.skipped == seen.launches);
        let gone = gone.map_or(String::new(), |names| format!("; nothing is left of {names}"));
        let (launches, time) = (text::counted(skipped, "launch"), text::duration(time_ns));
        (skipped > 0).then(|| format!("--skip-first left out {launches}, which took {time}{gone}"))
    }

    /// Some of the kernels that are `wanted`, if there are any.
    fn names(&self, wanted: impl Fn(&Seen) -> bool) -> Option<String> {
        let mut kernels = Vec::from_iter(self.seen.iter().filter(|(_, seen)| wanted(seen)));
        kernels
            .sort_by_key(|(name, seen)| (std::cmp::Reverse((seen.launches, seen.skipped_ns as u64)), *name));
        let list =
            Vec::from_iter(kernels.iter().take(NAMED).map(|(name, _)| text::fitted(name, 60))).join(", ");
        match kernels.len() {
            0 => None,
            1..=NAMED => Some(list),
            count => Some(format!("{list} and {} more", count - NAMED)),
        }
    }
}
