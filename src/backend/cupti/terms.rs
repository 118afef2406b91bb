//! Metrics as terms that add up over samples, and how a launch's sums become its readings.

use crate::model::counter::{Reading, Status, Value};
use crate::model::error::Error;

/// How a metric's values in several samples combine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rule {
    /// A whole number of events.
    Count,
    /// An amount that need not be whole, such as an average over units.
    Amount,
    /// Something per elapsed time. Samples reach past a kernel's ends, so the kernel's own time divides it.
    Rate,
    /// A ratio whose denominator is proportional to this other metric.
    WeightedBy(String),
    /// A ratio whose denominator CUPTI does not give. Busy time stands in for it.
    Estimated,
    /// Its samples do not say what its value for a launch is.
    Uncombinable,
}

/// One sum for each term of a [`Recipe`].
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
    /// The metrics: the two that cutting needs, then the counters and their weights.
    pub metrics: Vec<String>,
    /// For each counter: its rule, and the places of its metric and its weight.
    parts: Vec<(Rule, usize, Option<usize>)>,
}

impl Recipe {
    /// The recipe for these metrics.
    pub fn new<'a>(counters: impl IntoIterator<Item = (&'a str, &'a Rule)>) -> Self {
        let mut metrics: Vec<String> =
            ["gr__dispatch_count.sum", "gr__compute_cycles_active.avg.pct_of_peak_sustained_elapsed"]
                .map(String::from)
                .into();
        let mut place = |name: &str| {
            metrics.iter().position(|known| known == name).unwrap_or_else(|| {
                metrics.push(name.to_owned());
                metrics.len() - 1
            })
        };
        let part = |(name, rule): (&str, &Rule)| {
            (
                rule.clone(),
                place(name),
                if let Rule::WeightedBy(weight) = rule { Some(place(weight)) } else { None },
            )
        };
        let parts = counters.into_iter().map(part).collect();
        Self { metrics, parts }
    }

    /// Whether the two of `values` that cutting needs can be true. If not, a busy sample could pass for idle.
    pub fn is_plausible(values: &[f64]) -> bool {
        (0.0..1e12).contains(&values[0]) && (0.0..1e4).contains(&values[1])
    }

    /// The sample in which the metrics had these values.
    pub fn sample(&self, start: i64, end: i64, values: &[f64]) -> Sample {
        let length = (end - start) as f64;
        let busy = length * values[1] / 100.0;
        let mut terms = Vec::with_capacity(2 * self.parts.len());
        for (rule, place, weight) in &self.parts {
            let value = values[*place];
            match rule {
                Rule::Count if value >= u64::MAX as f64 => terms.push(Value::Real(f64::NAN)),
                // A value that is not a whole number stays as it is, and never becomes a false count.
                Rule::Count if value >= 0.0 && (value - value.round()).abs() < 1e-3 => {
                    terms.push(Value::Count(value.round() as u64));
                }
                Rule::Count | Rule::Amount => terms.push(Value::Real(value)),
                Rule::Rate => terms.push(Value::Real(value * length)),
                Rule::WeightedBy(_) | Rule::Estimated | Rule::Uncombinable => {
                    let weight = weight.map_or(busy, |place| values[place]);
                    // 0/0 in an idle sample says nothing about the ratio.
                    let defined = value.is_finite() && weight.is_finite();
                    terms.extend(if defined { [value * weight, weight] } else { [0.0; 2] }.map(Value::Real));
                }
            }
        }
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
        let mut terms = sums.0.iter().copied();
        let mut next = || terms.next().unwrap_or(Value::Real(f64::NAN));
        let reading = |(rule, ..): &(Rule, usize, Option<usize>)| {
            let value = match rule {
                Rule::Count | Rule::Amount => next(),
                Rule::Rate => Value::Real(next().as_f64() / duration_ns as f64),
                _ => Value::Real(next().as_f64() / next().as_f64()),
            };
            if !value.as_f64().is_finite() {
                return Reading::lost(Error::lost(match rule {
                    Rule::Count | Rule::Amount => {
                        "CUPTI gave no usable number for one of its samples; run it again"
                    }
                    _ => "the value is undefined here, as its denominator is 0",
                }));
            }
            let floor = if *rule == Rule::Estimated { Status::Interpolated } else { Status::Exact };
            Reading::exact(value).degraded(status.max(floor))
        };
        self.parts.iter().map(reading).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(rule: Rule, samples: &[&[f64]], duration_ns: u64) -> Reading {
        let recipe = Recipe::new([("metric", &rule)]);
        let mut sums = Terms::default();
        samples
            .iter()
            .for_each(|values| sums.add(&recipe.sample(0, 100, &[&[0.0, 50.0], *values].concat()).terms));
        recipe.readings(&sums, duration_ns, Status::Exact).remove(0)
    }

    #[test]
    fn counts_stay_exact_beyond_a_double() {
        let large = (1u64 << 53) as f64;
        assert_eq!(reading(Rule::Count, &[&[large], &[1.0]], 1).value(), Ok(Value::Count((1 << 53) + 1)));
    }

    #[test]
    fn a_rate_is_not_diluted_by_the_idle_part_of_its_samples() {
        assert_eq!(reading(Rule::Rate, &[&[4.0]], 5).value(), Ok(Value::Real(80.0)));
    }

    #[test]
    fn a_ratio_is_weighted_by_its_denominator_and_undefined_without_one() {
        let rule = || Rule::WeightedBy("weight".into());
        let samples: &[&[f64]] = &[&[10.0, 3.0], &[f64::NAN, 0.0], &[50.0, 1.0]];
        assert_eq!(reading(rule(), samples, 1), Reading::exact(Value::Real(20.0)));
        assert_eq!(reading(rule(), &samples[1..2], 1).status(), Status::Lost);
    }
}
