//! Totals of the transfers, builds and waits of a run.

use crate::model::counter::Span;
use crate::model::event::{Direction, Event};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Further programs are added together. So are further calls, of which only a damaged recording has this many.
const MAX_GROUPS: usize = 1 << 14;

/// Some transfers, builds or waits, added up. Unlike the parts of the wall time, they may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// How many.
    pub count: u64,
    /// Their time, unless one has none.
    pub time_ns: Option<u64>,
    /// The time of the longest, unless one has none.
    pub longest_ns: Option<u64>,
    /// Their bytes, unless one has no size.
    pub bytes: Option<u64>,
}

impl Tally {
    /// The tally of nothing.
    pub const EMPTY: Self = Self { count: 0, time_ns: Some(0), longest_ns: Some(0), bytes: Some(0) };

    fn of(span: Option<Span>, bytes: Option<u64>) -> Self {
        let time_ns = span.map(|span| span.duration_ns);
        Self { count: 1, time_ns, longest_ns: time_ns, bytes }
    }

    /// Both together.
    pub fn and(self, other: Self) -> Self {
        let sum = |left: Option<u64>, right| left?.checked_add(right?);
        Self {
            count: self.count + other.count,
            time_ns: sum(self.time_ns, other.time_ns),
            longest_ns: self.longest_ns.zip(other.longest_ns).map(|(left, right)| left.max(right)),
            bytes: sum(self.bytes, other.bytes),
        }
    }

    /// The bytes in a second.
    pub fn rate(self) -> Option<f64> {
        Some(self.bytes? as f64 * 1e9 / self.time_ns.filter(|&time| time > 0)? as f64)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::EMPTY, Self::and)
    }
}

/// The transfers that are added together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferKind {
    /// Where the bytes go.
    pub direction: Direction,
    /// The function that enqueued them.
    pub call: Arc<str>,
    /// The device's name.
    pub device: Arc<str>,
}

/// The builds that are added together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuildKind {
    /// The function.
    pub call: Arc<str>,
    /// Whether it reported success.
    pub succeeded: bool,
    /// What it made for each device. Empty for the programs that are added together.
    pub hashes: Vec<u64>,
}

/// What a run did besides launching kernels.
#[derive(Default)]
pub struct Activities {
    /// The transfers.
    pub transfers: BTreeMap<TransferKind, Tally>,
    /// The builds.
    pub builds: BTreeMap<BuildKind, Tally>,
    /// The waits in each function.
    pub waits: BTreeMap<Arc<str>, Tally>,
    /// The device of the latest transfer, whose name the next one mostly shares.
    device: Arc<str>,
}

impl Activities {
    /// Adds the event if it is a transfer, a build or a wait.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Transfer(transfer) => {
                if *self.device != *transfer.device.name {
                    self.device = transfer.device.name.as_str().into();
                }
                let (direction, call, device) =
                    (transfer.direction, transfer.call.clone(), self.device.clone());
                let others = || TransferKind { direction, call: "others".into(), device: "".into() };
                let tally = Tally::of(transfer.span, transfer.bytes);
                add_to(&mut self.transfers, TransferKind { direction, call, device }, others, tally);
            }
            Event::Build(build) => {
                let (succeeded, hashes) = (build.succeeded, build.targets.iter().map(|target| target.hash));
                let kind = BuildKind { call: build.call.clone(), succeeded, hashes: hashes.collect() };
                let others = || BuildKind { call: "others".into(), succeeded, hashes: Vec::new() };
                add_to(&mut self.builds, kind, others, Tally::of(Some(build.span), None));
            }
            Event::Wait(wait) => {
                add_to(
                    &mut self.waits,
                    wait.call.clone(),
                    || "others".into(),
                    Tally::of(Some(wait.span), None),
                );
            }
            _ => {}
        }
    }

    /// All transfers in one direction.
    pub fn transferred(&self, direction: Direction) -> Tally {
        self.transfers.iter().filter(|(kind, _)| kind.direction == direction).map(|(_, tally)| *tally).sum()
    }
}

fn add_to<K: Ord>(groups: &mut BTreeMap<K, Tally>, key: K, others: impl Fn() -> K, tally: Tally) {
    let key = if groups.len() < MAX_GROUPS || groups.contains_key(&key) { key } else { others() };
    let sum = groups.entry(key).or_insert(Tally::EMPTY);
    *sum = sum.and(tally);
}
