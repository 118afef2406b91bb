//! Metrics as terms that add up over samples, and how a launch's sums become its readings.

use super::rule::{Merge, Rule};
use crate::model::counter::{Reading, Status, Value};
use crate::model::error::Error;

/// How many kernels began.
pub const DISPATCHES: &str = "gr__dispatch_count.sum";
/// What the cutter needs of each sample.
pub const CUTTING: [&str; 2] = [DISPATCHES, "gr__compute_cycles_active.avg.pct_of_peak_sustained_elapsed"];

/// One sum for each term of a [`Recipe`]. The last is the length of the samples.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms(pub Vec<Value>);

impl Terms {
    /// Adds `other`, which is of the same recipe.
    pub fn add(&mut self, other: &Self) {
        if self.0.is_empty() {
            return self.0.clone_from(&other.0);
        }
        for (sum, &term) in self.0.iter_mut().zip(&other.0) {
            *sum = match (*sum, term) {
                (Value::Count(left), Value::Count(right)) => Value::Count(left.saturating_add(right)),
                (left, right) => Value::Real(left.as_f64() + right.as_f64()),
            };
        }
    }

    /// Takes out `fraction` of each term. What is taken and what is left add up exactly.
    pub fn split_off(&mut self, fraction: f64) -> Self {
        let take = |term: &mut Value| match term {
            Value::Count(count) => {
                let part = if fraction >= 1.0 {
                    *count
                } else {
                    ((*count as f64 * fraction).round() as u64).min(*count)
                };
                *count -= part;
                Value::Count(part)
            }
            Value::Real(real) => {
                let part = *real * fraction;
                *real -= part;
                Value::Real(part)
            }
        };
        Self(self.0.iter_mut().map(take).collect())
    }
}

/// One interval of the whole device.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// When it began, on the stream's clock.
    pub start: i64,
    /// When it ended.
    pub end: i64,
    /// For how many nanoseconds a kernel was running.
    pub busy: i64,
    /// How many kernels began.
    pub dispatches: u64,
    pub terms: Terms,
}

/// Which metrics to evaluate for a set of counters, and what to make of them.
#[derive(PartialEq, Eq)]
pub struct Recipe {
    /// The metrics: those that clpmu needs for itself, then the counters and their weights.
    pub metrics: Vec<String>,
    /// For each counter: its rule, and the places of its metric and its weight.
    parts: Vec<(Rule, usize, Option<usize>)>,
}

impl Recipe {
    /// The recipe for adding these metrics up from a stream. It starts with [`CUTTING`].
    pub fn for_stream<'a>(counters: impl IntoIterator<Item = (&'a str, &'a Rule)>) -> Self {
        let mut recipe = Self::for_triggers(&CUTTING, counters);
        for (rule, _, weight) in &mut recipe.parts {
            if let Merge::WeightedBy(name) = &rule.merge {
                *weight = Some(place(&mut recipe.metrics, name));
            }
        }
        recipe
    }

    /// The recipe for evaluating `own` and these metrics once for a whole window.
    pub fn for_triggers<'a>(own: &[&str], counters: impl IntoIterator<Item = (&'a str, &'a Rule)>) -> Self {
        let mut metrics = Vec::from_iter(own.iter().map(ToString::to_string));
        let parts = counters
            .into_iter()
            .map(|(name, rule)| (rule.clone(), place(&mut metrics, name), None))
            .collect();
        Self { metrics, parts }
    }

    /// Each counter's rule, and the place of its metric.
    pub fn counters(&self) -> impl Iterator<Item = (&Rule, usize)> {
        self.parts.iter().map(|(rule, place, _)| (rule, *place))
    }

    /// Whether the two of `values` that cutting needs can be true. If not, a busy sample could pass for idle.
    pub fn is_plausible(values: &[f64]) -> bool {
        (0.0..1e12).contains(&values[0]) && (0.0..1e4).contains(&values[1])
    }

    /// The sample in which the metrics had these values.
    pub fn sample(&self, start: i64, end: i64, values: &[f64]) -> Sample {
        let length = (end - start) as f64;
        let busy = length * values[1] / 100.0;
        let mut terms = Vec::with_capacity(2 * self.parts.len() + 1);
        for (rule, place, weight) in &self.parts {
            let value = values[*place];
            match rule.merge {
                Merge::Count | Merge::Amount => terms.push(self::value(rule, value)),
                Merge::TimeMean | Merge::Highest => terms.push(Value::Real(value * length)),
                Merge::WeightedBy(_) | Merge::Estimated => {
                    let weight = weight.map_or(busy, |place| values[place]);
                    // 0/0 in an idle sample says nothing about the ratio.
                    let defined = value.is_finite() && weight.is_finite();
                    terms.extend(if defined { [value * weight, weight] } else { [0.0; 2] }.map(Value::Real));
                }
            }
        }
        terms.push(Value::Real(length));
        Sample {
            start,
            end,
            busy: busy.ceil() as i64,
            dispatches: values[0].round() as u64,
            terms: Terms(terms),
        }
    }

    /// The counters' values for work that took `duration_ns` and whose samples add up to `sums`.
    pub fn readings(&self, sums: &Terms, duration_ns: u64, status: Status) -> Vec<Reading> {
        let sampled_ns = sums.0.last().map_or(f64::NAN, |length| length.as_f64());
        let mut terms = sums.0.iter().copied();
        let mut next = || terms.next().unwrap_or(Value::Real(f64::NAN));
        let reading = |(rule, _): (&Rule, usize)| {
            let whole = match rule.merge {
                Merge::Count | Merge::Amount => next(),
                Merge::TimeMean | Merge::Highest => Value::Real(next().as_f64() / sampled_ns),
                Merge::WeightedBy(_) | Merge::Estimated => Value::Real(next().as_f64() / next().as_f64()),
            };
            let floor =
                if rule.adds_up() && !rule.ticks_when_idle { Status::Exact } else { Status::Interpolated };
            reading(rule, whole, rule.idle_correction(|_| duration_ns as f64 / sampled_ns))
                .degraded(status.max(floor))
        };
        self.counters().map(reading).collect()
    }
}

/// Where `name` is in `metrics`, to which it is added if need be.
fn place(metrics: &mut Vec<String>, name: &str) -> usize {
    metrics.iter().position(|known| known == name).unwrap_or_else(|| {
        metrics.push(name.to_owned());
        metrics.len() - 1
    })
}

/// What CUPTI gave for a metric, as a count if it is one.
pub fn value(rule: &Rule, given: f64) -> Value {
    match rule.merge {
        Merge::Count if !(0.0..u64::MAX as f64).contains(&given) => Value::Real(f64::NAN),
        // A value that is not a whole number stays as it is, and never becomes a false count.
        Merge::Count if (given - given.round()).abs() < 1e-3 => Value::Count(given.round() as u64),
        _ => Value::Real(given),
    }
}

/// The reading for a metric that was `whole` over its samples, given its [`Rule::idle_correction`].
pub fn reading(rule: &Rule, whole: Value, correction: f64) -> Reading {
    let corrected = whole.as_f64() * correction;
    if !corrected.is_finite() {
        return Reading::lost(Error::lost(if rule.is_amount() {
            "CUPTI gave no usable number for one of its samples; run it again"
        } else {
            "the value is undefined here, as its denominator is 0"
        }));
    }
    Reading::exact(match rule.merge {
        _ if rule.clocks.is_empty() => whole,
        Merge::Count => Value::Count(corrected.round() as u64),
        _ => Value::Real(corrected),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::sys::cupti::MetricKind;

    fn rule(base: &str, submetric: &str) -> Rule {
        Rule::of(base, MetricKind::Counter, ".sum", submetric)
    }

    /// Each sample lasts 100 ns.
    fn reading(rule: Rule, samples: &[&[f64]], duration_ns: u64) -> Reading {
        let recipe = Recipe::for_stream([("metric", &rule)]);
        let mut sums = Terms::default();
        samples
            .iter()
            .for_each(|values| sums.add(&recipe.sample(0, 100, &[&[0.0, 50.0], *values].concat()).terms));
        recipe.readings(&sums, duration_ns, Status::Exact).remove(0)
    }

    #[test]
    fn counts_stay_exact_beyond_a_double() {
        let large = (1u64 << 53) as f64;
        assert_eq!(
            reading(Merge::Count.into(), &[&[large], &[1.0]], 1).value(),
            Ok(Value::Count((1 << 53) + 1))
        );
    }

    #[test]
    fn a_rate_is_not_diluted_by_the_idle_part_of_its_samples() {
        assert_eq!(
            reading(rule("sm__inst_executed", ".per_second"), &[&[4.0]], 25).value(),
            Ok(Value::Real(16.0))
        );
    }

    #[test]
    fn what_ticks_when_idle_is_corrected_or_marked() {
        let samples: &[&[f64]] = &[&[200.0], &[200.0]];
        assert_eq!(reading(rule("sm__cycles_elapsed", ""), samples, 150), Reading::exact(Value::Count(300)));
        assert_eq!(
            reading(rule("sm__cycles_elapsed", ".per_second"), samples, 50),
            Reading::exact(Value::Real(200.0))
        );
        assert_eq!(reading(rule("gr__cycles_idle", ""), samples, 150).status(), Status::Interpolated);
    }

    #[test]
    fn a_ratio_is_weighted_by_its_denominator_and_undefined_without_one() {
        let rule = || rule("sm__inst_executed", ".per_cycle_active");
        let samples: &[&[f64]] = &[&[10.0, 3.0], &[f64::NAN, 0.0], &[50.0, 1.0]];
        assert_eq!(reading(rule(), samples, 1), Reading::exact(Value::Real(20.0)));
        assert_eq!(reading(rule(), &samples[1..2], 1).status(), Status::Lost);
    }
}
