//! How far noise may have moved a figure, and how much it must have risen all the same.

use super::side::Sample;

/// From this many runs on, the noise between runs is measured and not assumed.
pub const SEVERAL_RUNS: usize = 3;
/// Fewer launches than this have no quartiles to speak of.
const SEVERAL_LAUNCHES: u64 = 4;

/// What is assumed where too few runs were made to measure it.
#[derive(Clone, Copy)]
pub struct Assumptions {
    /// How much every launch of a run may differ from every launch of the next, whatever its size.
    pub jitter: f64,
    /// By what share of their value launches may be off, if they are too few to have quartiles.
    pub share: f64,
}

/// What a launch of one variant typically measures, on one side.
#[derive(Clone, Copy)]
pub struct Typical {
    pub median: f64,
    pub low: f64,
    pub high: f64,
    /// The fewest and the most launches in a run.
    pub launches: [f64; 2],
}

impl Typical {
    /// `samples` and `launches` are from those of `runs` runs that have the variant.
    pub fn of(samples: &[Sample], launches: &[u64], runs: usize, assumed: Assumptions) -> Option<Self> {
        let quartile = |which: usize| sorted(samples.iter().map(|sample| sample.quartiles[which]));
        let [lows, medians, highs] = [0, 1, 2].map(quartile);
        let (mut low, mut high) = (*lows.first()?, *highs.last()?);
        let has_few_launches = samples.iter().any(|sample| sample.count < SEVERAL_LAUNCHES);
        if samples.len() < SEVERAL_RUNS {
            let share = if has_few_launches { assumed.share } else { 0.0 };
            (low, high) = (low - share * low.abs(), high + share * high.abs() + assumed.jitter);
        } else {
            // Other work only ever slows a run down, so the slower runs say little of the program.
            let usual =
                if has_few_launches { high } else { medians[(1 + medians.len() / 5).max(SEVERAL_RUNS - 1)] };
            high = usual + (medians[1] - medians[0]);
        }
        if samples.iter().all(|sample| sample.may_be_compilation) {
            low = low.min(0.0);
        }
        let fewest = if launches.len() < runs { 0 } else { *launches.iter().min()? };
        let launches = [fewest, *launches.iter().max()?].map(|count| count as f64);
        Some(Self { median: median(medians)?, low, high, launches })
    }
}

/// An increase over all the launches of a run, and what it is an increase on.
#[derive(Clone, Copy, Default)]
pub struct Rise {
    pub amount: f64,
    pub base: f64,
}

impl Rise {
    /// The least by which the launches of a variant have each risen.
    pub fn of_each_launch(before: Typical, after: Typical) -> Self {
        let launches = after.launches[1];
        Self { amount: launches * (after.low - before.high), base: launches * before.high.abs() }
    }

    /// The least by which a variant's total has risen. A count of launches has no noise, so where the two
    /// sides' launches cannot be told apart, the count alone decides.
    pub fn of_total(before: Option<Typical>, after: Option<Typical>) -> Self {
        let base = before.map_or(0.0, |before| before.launches[1] * before.median);
        let amount = match (before, after) {
            (Some(before), Some(after)) if after.low > before.high || after.high < before.low => {
                after.launches[0] * (before.median + after.low - before.high) - base
            }
            (Some(before), Some(after)) => after.launches[0] * before.median - base,
            (Some(before), None) => -before.launches[1] * before.high,
            (None, after) => after.map_or(0.0, |after| after.launches[0] * after.low),
        };
        Self { amount, base: base.abs() }
    }

    /// The least by which the sum of a run has risen, if each side has several. Unlike medians, sums see a few
    /// launches that became much slower.
    pub fn of_sums(before: &[f64], after: &[f64]) -> Option<Self> {
        let [before, after] = [before, after].map(|sums| sorted(sums.iter().copied()));
        (before.len().min(after.len()) >= SEVERAL_RUNS).then(|| {
            let high = before[before.len() - 1] + (before[1] - before[0]);
            Self { amount: after[0] - high, base: high.abs() }
        })
    }

    /// From `before` to `after`, with no regard to noise.
    pub fn between(before: f64, after: f64) -> Self {
        Self { amount: after - before, base: before.abs() }
    }

    /// A rise from 0 is infinite.
    pub fn percent(self) -> f64 {
        if self.amount == 0.0 { 0.0 } else { 100.0 * self.amount / self.base }
    }

    pub fn and(self, other: Self) -> Self {
        Self { amount: self.amount + other.amount, base: self.base + other.base }
    }
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}

/// The middle value, or the lower of the two.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    values.get(values.len().checked_sub(1)? / 2).copied()
}
