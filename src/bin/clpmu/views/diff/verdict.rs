//! Whether a change counts.

use super::noise::{Assumptions, Rise};
use super::side::Quantity;
use clpmu::model::names;

/// These count what the machine did to the program.
const OF_THE_SCHEDULER: [&str; 2] = ["context-switches", "cpu-migrations"];
/// A CPU counter that was not asked for must rise by this many events in a run.
const FEWEST_EVENTS: f64 = 1000.0;
/// On a CPU, runs differ in how soon the runtime's threads wake, and in what else the machine does.
const ON_CPU: Assumptions = Assumptions { jitter: 20_000.0, share: 0.25 };
const ON_GPU: Assumptions = Assumptions { jitter: 1000.0, share: 0.1 };

/// What a change means, from least to most important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// It has no value to compare, or more of it is not worse.
    Unjudged,
    /// It moved by no more than the threshold.
    Same,
    /// It moved by more, but that is too little of the whole run to matter.
    Small,
    /// It moved by more, but noise could have done that.
    Noise,
    Better,
    /// It had a value, and has none now.
    Missing,
    Worse,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unjudged => "",
            Self::Same => "same",
            Self::Small => "small",
            Self::Noise => "noise",
            Self::Better => "better",
            Self::Missing => "missing",
            Self::Worse => "worse",
        }
    }

    /// Whether it fails a comparison that has a threshold.
    pub fn fails(self) -> bool {
        self >= Self::Missing
    }
}

/// What the user asked for.
#[derive(Clone)]
pub struct Rules {
    /// The rise that is allowed, in percent.
    pub threshold: f64,
    /// A change below this percentage of all kernels' total does not matter.
    pub floor: f64,
    /// The counters to compare. With none, all are.
    pub named: Vec<String>,
}

/// What is known of one figure's movement.
pub struct Evidence {
    /// As it was measured.
    pub seen: Rise,
    /// Each way of bounding its rise from below.
    pub rises: Vec<Rise>,
    /// The same with the sides exchanged.
    pub falls: Vec<Rise>,
}

impl Rules {
    pub fn compares(&self, quantity: &Quantity) -> bool {
        self.named.is_empty() || self.named.iter().any(|name| names::same(name, &quantity.name))
    }

    /// A faster kernel has higher rates, so a rise of one fails only if the user says so.
    pub fn judges(&self, quantity: &Quantity) -> bool {
        !self.named.is_empty() || (quantity.adds_up && !OF_THE_SCHEDULER.contains(&quantity.name.as_str()))
    }

    pub fn assumptions(&self, quantity: &Quantity, is_on_gpu: bool) -> Assumptions {
        let of_time = if is_on_gpu { ON_GPU } else { ON_CPU };
        match quantity.unit.as_str() {
            "ns" => of_time,
            _ => Assumptions { jitter: 0.0, share: if self.named.is_empty() { of_time.share } else { 0.0 } },
        }
    }

    /// The least amount of `quantity` that matters, if all kernels had `whole` of it.
    pub fn least_amount(&self, quantity: &Quantity, whole: f64, is_on_gpu: bool) -> f64 {
        let fewest =
            if self.named.is_empty() && quantity.unit != "ns" && !is_on_gpu { FEWEST_EVENTS } else { 0.0 };
        (self.floor / 100.0 * whole.abs()).max(fewest)
    }

    pub fn counts(&self, rise: Rise, least_amount: f64) -> bool {
        rise.percent() > self.threshold && rise.amount >= least_amount
    }

    /// The verdict, and for a rise the percentage that is beyond doubt.
    pub fn judge(&self, evidence: &Evidence, least_amount: f64) -> (Verdict, Option<f64>) {
        let counts = |rise: &&Rise| self.counts(**rise, least_amount);
        let proven = evidence.rises.iter().filter(counts).map(|rise| rise.percent()).reduce(f64::max);
        let verdict = match evidence.seen {
            _ if proven.is_some() => Verdict::Worse,
            _ if evidence.falls.iter().any(|fall| counts(&fall)) => Verdict::Better,
            seen if seen.percent().abs() <= self.threshold => Verdict::Same,
            seen if seen.amount.abs() < least_amount => Verdict::Small,
            _ => Verdict::Noise,
        };
        (verdict, proven)
    }
}
