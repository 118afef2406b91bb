//! The time and counters of many launches, added up.

use super::distribution::Distribution;
use crate::model::counter::{Reading, Rollup, Status, Value};
use crate::model::error::Error;
use crate::model::event::{Heading, Launch};
use std::collections::HashMap;

/// One quantity over many launches.
#[derive(Clone)]
pub struct Total {
    rollup: Rollup,
    /// How many launches had a value.
    pub measured: u64,
    missing: u64,
    whole: u128,
    real: Option<f64>,
    weight: f64,
    counted_weight: f64,
    /// The worst status of any launch.
    pub status: Status,
    reason: Option<Error>,
    /// What stands in for the sum: a metric's value from its inputs' totals, or word of an overflow.
    derived: Option<Box<Reading>>,
    /// The values of the launches that had one.
    pub values: Distribution,
}

impl Total {
    fn new(rollup: Rollup) -> Self {
        Self {
            rollup,
            measured: 0,
            missing: 0,
            whole: 0,
            real: None,
            weight: 0.0,
            counted_weight: 0.0,
            status: Status::Exact,
            reason: None,
            derived: None,
            values: Distribution::default(),
        }
    }

    fn add(&mut self, reading: &Reading, weight: f64) {
        self.status = self.status.max(reading.status());
        let value = match reading.value() {
            Ok(value) => value,
            Err(reason) => {
                self.missing += 1;
                self.reason.get_or_insert_with(|| reason.clone());
                return;
            }
        };
        match (self.rollup, value) {
            (Rollup::Sum, Value::Count(count)) => self.whole += u128::from(count),
            (Rollup::Sum, Value::Real(real)) => *self.real.get_or_insert(0.0) += real,
            (Rollup::Mean, _) => *self.real.get_or_insert(0.0) += value.as_f64() * weight,
        }
        self.measured += 1;
        self.weight += weight;
        self.counted_weight += weight * f64::from(reading.fraction());
        self.values.add(value.as_f64());
    }

    fn merge(&mut self, other: &Self) {
        self.measured += other.measured;
        self.missing += other.missing;
        self.whole += other.whole;
        self.real = self.real.into_iter().chain(other.real).reduce(|left, right| left + right);
        self.weight += other.weight;
        self.counted_weight += other.counted_weight;
        self.status = self.status.max(other.status);
        self.reason = self.reason.take().or_else(|| other.reason.clone());
        self.values.merge(&other.values);
    }

    /// The sum or weighted mean. There is none if any launch lacks a value: that would be a partial sum.
    pub fn value(&self) -> Option<Value> {
        if let Some(derived) = &self.derived {
            return derived.value().ok();
        }
        (self.missing == 0).then(|| match (self.rollup, self.real, u64::try_from(self.whole)) {
            (Rollup::Mean, real, _) => Value::Real(real.unwrap_or(0.0) / self.weight),
            (Rollup::Sum, None, Ok(count)) => Value::Count(count),
            (Rollup::Sum, real, _) => Value::Real(self.whole as f64 + real.unwrap_or(0.0)),
        })
    }

    /// The sum of the counts that there are. Unlike [`Self::value`], it may leave launches out.
    pub fn known_count(&self) -> u128 {
        self.whole
    }

    /// The part of the measured time in which the hardware counted.
    pub fn fraction(&self) -> Option<f64> {
        (self.measured > 0).then(|| (self.counted_weight / self.weight * 1e4).round() / 1e4)
    }

    fn replace_with(&mut self, reading: Reading) {
        self.status = reading.status();
        self.derived = Some(reading.into());
    }

    fn reading(&self) -> Reading {
        let reason = || Error::lost(self.reason().unwrap_or_default());
        match self.value() {
            Some(value) => Reading::exact(value).degraded(self.status),
            None if self.status == Status::Lost => Reading::lost(reason()),
            None => Reading::unavailable(reason()),
        }
    }

    /// Why there is no value.
    pub fn reason(&self) -> Option<String> {
        if let Some(derived) = &self.derived {
            return derived.value().err().map(Error::to_string);
        }
        self.reason.as_ref().map(|reason| match self.measured {
            0 => reason.to_string(),
            measured => {
                format!("{} of {} launches have no value: {reason}", self.missing, measured + self.missing)
            }
        })
    }

    /// The same without the numbers of launches, so that kernels with one cause can share a note.
    pub fn cause(&self) -> Option<String> {
        match &self.reason {
            Some(reason) if self.measured > 0 => Some(format!("some launches have no value: {reason}")),
            _ => self.reason(),
        }
    }
}

/// Some launches of one kernel.
#[derive(Clone)]
pub struct Totals {
    /// How many.
    pub launches: u64,
    /// How many of them were the first of their build and size, and so may include compilation.
    pub first_launches: u64,
    /// The time of those.
    pub first_time: Total,
    /// Their time.
    pub time: Total,
    /// One for each of the device's counters.
    pub counters: Vec<Total>,
}

impl Totals {
    pub(super) fn new(counters: &[Heading]) -> Self {
        let counters = counters.iter().map(|counter| Total::new(counter.rollup)).collect();
        Self {
            launches: 0,
            first_launches: 0,
            first_time: Total::new(Rollup::Sum),
            time: Total::new(Rollup::Sum),
            counters,
        }
    }

    /// `parts` together. `counters` are their device's.
    pub(super) fn of<'a>(parts: impl IntoIterator<Item = &'a Self>, counters: &[Heading]) -> Self {
        let mut totals = Self::new(counters);
        parts.into_iter().for_each(|part| totals.merge(part));
        totals.with_derived(counters)
    }

    /// These totals, with each metric worked out from the totals of its inputs.
    fn with_derived(mut self, counters: &[Heading]) -> Self {
        for total in &mut self.counters {
            if total.value().is_some_and(|value| !value.as_f64().is_finite()) {
                total.replace_with(Reading::lost(Error::lost("the total is too large for a number")));
            }
        }
        // In reverse, so that the first counter of a name stays.
        let places: HashMap<&str, usize> = counters
            .iter()
            .enumerate()
            .rev()
            .map(|(index, counter)| (counter.name.as_str(), index))
            .collect();
        for (index, formula) in counters
            .iter()
            .enumerate()
            .filter_map(|(index, counter)| Some((index, counter.formula.as_ref()?)))
        {
            let input = |name: &str| Some(self.counters[*places.get(name)?].reading());
            let derived = formula.evaluate(input, self.time.value().map(Value::as_f64));
            self.counters[index].replace_with(derived);
        }
        self
    }

    pub(super) fn add(&mut self, launch: &Launch) {
        let duration = launch.span.map(|span| span.duration_ns);
        let time = match duration {
            Some(duration) => Reading::exact(Value::Count(duration)),
            None => Reading::lost(Error::lost("the launch was not timed")),
        };
        let weight = duration.unwrap_or(0).max(1) as f64;
        self.launches += 1;
        self.time.add(&time, weight);
        if launch.first {
            self.first_launches += 1;
            self.first_time.add(&time, weight);
        }
        self.counters
            .iter_mut()
            .zip(&launch.readings)
            .for_each(|(total, reading)| total.add(reading, weight));
    }

    fn merge(&mut self, other: &Self) {
        self.launches += other.launches;
        self.time.merge(&other.time);
        self.first_launches += other.first_launches;
        self.first_time.merge(&other.first_time);
        self.counters.iter_mut().zip(&other.counters).for_each(|(total, other)| total.merge(other));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ratios_are_weighted_by_time() {
        let mut total = Total::new(Rollup::Mean);
        total.add(&Reading::exact(Value::Real(10.0)), 3.0);
        total.add(&Reading::exact(Value::Real(50.0)), 1.0);
        assert_eq!(total.value(), Some(Value::Real(20.0)));
    }
}
