//! Counters that are read on the spot, each sample giving what happened since the one before.

use super::coverage::Coverage;
use super::event::Event;
use super::lookup;
use super::set::{self, EventSet};
use super::tally::Count;
use crate::model::counter::{Counter, Rollup};
use crate::model::error::{Error, ErrorKind, Result};
use crate::sys::perf::{GROUP_HEADER_WORDS, MEMBER_WORDS};

/// What is sampled when nobody says.
const DEFAULT_NAMES: [&str; 6] =
    ["cycles", "instructions", "cache-references", "cache-misses", "branch-instructions", "branch-misses"];

/// One requested counter.
pub struct Member {
    /// Its description.
    pub counter: Counter,
    /// Its place among those that are counted, or why it is not.
    pub slot: Result<usize>,
}

/// The hardware counts from the opening to the drop, and is never reset.
pub struct Sampler {
    set: EventSet,
    before: Box<[u64]>,
    after: Box<[u64]>,
    is_running: bool,
}

impl Sampler {
    /// Opens those of `names` that can be counted. It fails if none can, or if a name is wrong.
    pub fn open(names: &[String], coverage: &Coverage) -> Result<(Self, Vec<Member>)> {
        let defaults = DEFAULT_NAMES.map(String::from);
        let (mut events, mut members) = (Vec::new(), Vec::new());
        for name in if names.is_empty() { &defaults } else { names } {
            members.extend(admit(name, coverage, &mut events)?);
        }
        if events.is_empty() {
            return Err(nothing_works(&members));
        }
        let set = EventSet::open_direct(&events, coverage)?;
        Ok((Self { before: set.snapshot(), after: set.snapshot(), set, is_running: false }, members))
    }

    /// Sets the baseline, whether or not it was running.
    #[inline(always)]
    pub fn run(&mut self) -> Result<()> {
        self.is_running = false;
        self.set.read(&mut self.after)?;
        self.is_running = true;
        Ok(())
    }

    /// Ends one interval and begins the next. It allocates nothing. After a failure the baseline stands.
    #[inline(always)]
    pub fn sample(&mut self) -> Result<()> {
        if !self.is_running {
            return Err(not_running());
        }
        self.set.read(&mut self.before)?;
        std::mem::swap(&mut self.before, &mut self.after);
        Ok(())
    }

    /// The shortest way to a sample: of a single counter, from its register, that was not multiplexed.
    /// Where it gives `None`, nothing has changed and [`Self::sample`] is the way.
    #[inline(always)]
    pub fn sample_single(&mut self) -> Option<u64> {
        let last: &mut [u64; GROUP_HEADER_WORDS + MEMBER_WORDS] = (&mut *self.after).try_into().ok()?;
        let mut now = *last;
        if !self.is_running || !self.set.read_registers(&mut now) {
            return None;
        }
        if now[1].wrapping_sub(last[1]) != now[2].wrapping_sub(last[2]) {
            return None;
        }
        (last[1], last[2]) = (now[1], now[2]);
        Some(now[3].wrapping_sub(std::mem::replace(&mut last[3], now[3])))
    }

    /// What the counter in `slot` counted in the interval that the last sample ended.
    #[inline(always)]
    pub fn count(&self, slot: usize) -> Count {
        self.set.count(slot, &self.before, &self.after)
    }

    /// Every slot's count at once, in the usual case of one group that was not multiplexed.
    #[inline(always)]
    pub fn exact_counts(&self) -> Option<impl Iterator<Item = u64>> {
        let (before, after) = (self.before.get(..self.after.len())?, &*self.after);
        let change = move |word: usize| after[word].wrapping_sub(before[word]);
        let is_exact = self.set.is_one_group() && after.len() > GROUP_HEADER_WORDS && change(1) == change(2);
        is_exact.then(|| (GROUP_HEADER_WORDS..after.len()).step_by(MEMBER_WORDS).map(change))
    }

    /// Drops the baseline. Leaving the hardware on is what makes the next run cost only a read.
    pub fn stop(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_running) { Ok(()) } else { Err(not_running()) }
    }
}

/// Describes the events of `name`, and adds those that can be counted to `events`.
fn admit(name: &str, coverage: &Coverage, events: &mut Vec<Event>) -> Result<Vec<Member>> {
    let scope = coverage.scope();
    let member = |(outcome, event): (Result<()>, Event)| {
        let slot = outcome.map(|()| events.len());
        events.extend(slot.is_ok().then(|| event.clone()));
        Member { counter: event.into_counter(scope), slot }
    };
    match lookup::each_by_name(name) {
        Ok(found) => Ok(set::probe(&found, coverage).into_iter().zip(found).map(member).collect()),
        Err(reason) if reason.kind() == ErrorKind::Unavailable => {
            let (name, unit, description) = (name.to_owned(), String::new(), String::new());
            let counter = Counter { name, id: None, unit, description, scope, rollup: Rollup::Sum };
            Ok(vec![Member { counter, slot: Err(reason) }])
        }
        Err(mistake) => Err(mistake),
    }
}

/// Each reason once, after the counters that it holds for.
fn nothing_works(members: &[Member]) -> Error {
    let explain = |alike: &[Member]| {
        let names: Vec<&str> = alike.iter().map(|member| member.counter.name.as_str()).collect();
        Some(format!("{}: {}", names.join(", "), alike[0].slot.as_ref().err()?))
    };
    let reasons: Vec<String> =
        members.chunk_by(|left, right| left.slot == right.slot).filter_map(explain).collect();
    Error::unavailable(reasons.join(". "))
}

#[cold]
fn not_running() -> Error {
    Error::state("the sampler is not running; call run first")
}
