//! Totals for each kernel, gathered one launch at a time.

use super::build_names::BuildNames;
use super::device_names::DeviceNames;
use super::distribution::Distribution;
use crate::model::counter::{Reading, Rollup, Status, Value};
use crate::model::error::Error;
use crate::model::event::{Device, Heading, Launch, Variant};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// A bounded summary adds together a kernel's builds and work sizes beyond this many.
const MAX_VARIANTS: usize = 64;

/// What one row of a summary stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// All kernels of one name.
    Name,
    /// One build of a kernel at one work size.
    Variant,
}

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
    fn new(counters: &[Heading]) -> Self {
        let counters = counters.iter().map(|counter| Total::new(counter.rollup)).collect();
        Self {
            launches: 0,
            first_launches: 0,
            first_time: Total::new(Rollup::Sum),
            time: Total::new(Rollup::Sum),
            counters,
        }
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

    fn add(&mut self, launch: &Launch) {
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

/// Every launch of one name on one device.
pub struct KernelTotals<'a> {
    /// Where it ran.
    pub device: &'a Device,
    /// The function's name.
    pub name: &'a str,
    /// All its launches.
    pub totals: Totals,
    variants: &'a Variants,
}

impl KernelTotals<'_> {
    /// The totals of each build and work size, longest first. `None` stands for all those that a bounded
    /// summary added together.
    pub fn variants(&self) -> impl ExactSizeIterator<Item = (Option<Variant>, Totals)> {
        let mut variants = Vec::from_iter(self.variants);
        variants.sort_by_key(|(_, totals)| longest_first(totals));
        let counters = &self.device.counters;
        variants.into_iter().map(|(&variant, totals)| (variant, Totals::clone(totals).with_derived(counters)))
    }

    /// Whether its launches come from more than one build.
    pub fn has_several_builds(&self) -> bool {
        let mut builds = self.variants.keys().map(|variant| variant.map(|variant| variant.build));
        builds.next().is_some_and(|first| builds.any(|build| build != first))
    }
}

fn longest_first(totals: &Totals) -> std::cmp::Reverse<u128> {
    std::cmp::Reverse(totals.time.whole)
}

/// The totals are boxed, since half of a tree's slots may be empty.
type Variants = BTreeMap<Option<Variant>, Box<Totals>>;

/// The kernels of one device.
struct DeviceTotals {
    /// The device as launches refer to it.
    recorded: Arc<Device>,
    /// The same, under a name that no other device of the summary has.
    shown: Device,
    kernels: HashMap<String, Variants>,
}

/// Totals for each kernel. The default summary is bounded: its size depends on the number of kernels, and not
/// on the number of launches, builds or work sizes.
#[derive(Default)]
pub struct Summary {
    devices: Vec<DeviceTotals>,
    device_names: DeviceNames,
    build_names: BuildNames,
    keeps_every_variant: bool,
}

impl Summary {
    /// A summary from which rows of this kind can be written. One by variant grows with the variants.
    pub fn for_grouping(grouping: Grouping) -> Self {
        Self { keeps_every_variant: grouping == Grouping::Variant, ..Self::default() }
    }

    /// Adds one launch.
    pub fn add(&mut self, launch: &Launch) {
        let kernel = &*launch.kernel;
        let known = self.devices.iter().position(|device| device.recorded == kernel.device);
        let index = known.unwrap_or_else(|| self.add_device(&kernel.device));
        let DeviceTotals { recorded, kernels, .. } = &mut self.devices[index];
        // Sharing the launch's allocation makes the next comparison one of addresses.
        if !Arc::ptr_eq(recorded, &kernel.device) {
            *recorded = Arc::clone(&kernel.device);
        }
        let variants = match kernels.get_mut(&kernel.name) {
            Some(variants) => variants,
            None => kernels.entry(kernel.name.clone()).or_default(),
        };
        let has_room = self.keeps_every_variant || variants.len() < MAX_VARIANTS;
        let key = Some(kernel.variant).filter(|&key| has_room || variants.contains_key(&Some(key)));
        let totals = variants.entry(key).or_insert_with(|| {
            self.build_names.add(key.unwrap_or_default().build);
            Totals::new(&recorded.counters).into()
        });
        totals.add(launch);
    }

    fn add_device(&mut self, device: &Arc<Device>) -> usize {
        // A summary knows no hosts. Whoever adds up several has named their devices already.
        self.device_names.add("", device);
        let name = self.device_names.name("", device);
        let shown = Device { id: device.id.clone(), name, counters: device.counters.clone() };
        if let Some(index) = self.devices.iter().position(|known| known.shown == shown) {
            return index;
        }
        self.devices.push(DeviceTotals { recorded: Arc::clone(device), shown, kernels: HashMap::new() });
        self.devices.len() - 1
    }

    /// Whether no launch has been added.
    pub fn is_empty(&self) -> bool {
        self.devices.is_empty()
    }

    /// The names of the builds.
    pub fn build_names(&self) -> &BuildNames {
        &self.build_names
    }

    /// Each device's kernels in turn, longest first.
    pub fn kernels(&self) -> Vec<KernelTotals<'_>> {
        let mut all = Vec::new();
        for DeviceTotals { shown: device, kernels, .. } in &self.devices {
            let start = all.len();
            for (name, variants) in kernels {
                let mut totals = Totals::new(&device.counters);
                variants.values().for_each(|variant| totals.merge(variant));
                all.push(KernelTotals {
                    device,
                    name,
                    totals: totals.with_derived(&device.counters),
                    variants,
                });
            }
            all[start..].sort_by_key(|kernel| (longest_first(&kernel.totals), kernel.name));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::device_id::DeviceId;
    use crate::model::event::Kernel;
    use crate::record::tests::{kernel, launch};

    fn count(count: u64) -> Reading {
        Reading::exact(Value::Count(count))
    }

    #[test]
    fn sizes_are_kept_apart_and_add_up_under_their_name() {
        let mut summary = Summary::default();
        summary.add(&launch(&kernel("a", 64), 1, count(1 << 60)));
        summary.add(&launch(&kernel("a", 128), 2, count(1)));
        summary.add(&launch(&kernel("b", 64), 9, count(5)));
        let kernels = summary.kernels();
        assert_eq!(kernels.iter().map(|kernel| kernel.name).collect::<Vec<_>>(), ["b", "a"]);
        assert_eq!(kernels[1].totals.counters[0].value(), Some(Value::Count((1 << 60) + 1)));
        assert_eq!((kernels[1].totals.launches, kernels[1].variants().len()), (2, 2));
    }

    #[test]
    fn one_lost_launch_leaves_no_total() {
        let mut summary = Summary::default();
        summary.add(&launch(&kernel("a", 64), 1, count(3)));
        summary.add(&launch(&kernel("a", 64), 2, Reading::lost(Error::lost("overflow"))));
        let total = &summary.kernels()[0].totals.counters[0];
        assert_eq!((total.value(), total.status, total.values.median()), (None, Status::Lost, Some(3.0)));
        assert_eq!(total.reason().unwrap(), "1 of 2 launches have no value: overflow");
    }

    #[test]
    fn a_total_that_overflows_is_lost_and_not_infinite() {
        let mut summary = Summary::default();
        (1..=2).for_each(|number| {
            summary.add(&launch(&kernel("a", 64), number, Reading::exact(Value::Real(f64::MAX))))
        });
        let total = &summary.kernels()[0].totals.counters[0];
        assert_eq!((total.value(), total.status), (None, Status::Lost));
    }

    #[test]
    fn ratios_are_weighted_by_time() {
        let mut total = Total::new(Rollup::Mean);
        total.add(&Reading::exact(Value::Real(10.0)), 3.0);
        total.add(&Reading::exact(Value::Real(50.0)), 1.0);
        assert_eq!(total.value(), Some(Value::Real(20.0)));
    }

    #[test]
    fn devices_that_differ_only_in_identity_get_different_names() {
        let mut summary = Summary::default();
        for id in ["first", "second", "first"] {
            let counters = kernel("a", 1).device.counters.clone();
            let device = Device { id: DeviceId::from_text(id), name: "cpu".into(), counters }.into();
            let kernel =
                Kernel { range: String::new(), device, name: "a".into(), variant: Variant::default() }.into();
            summary.add(&launch(&kernel, 1, count(1)));
        }
        let kernels = summary.kernels();
        let shown = kernels.iter().map(|kernel| (kernel.device.name.as_str(), kernel.totals.launches));
        assert_eq!(Vec::from_iter(shown), [("cpu", 2), ("cpu #2", 1)]);
    }

    #[test]
    fn endless_sizes_take_bounded_room_and_lose_no_launch() {
        let mut summary = Summary::default();
        (1..=1000).for_each(|size| summary.add(&launch(&kernel("a", size), size, count(1))));
        let kernels = summary.kernels();
        assert_eq!((kernels[0].variants().len(), kernels[0].totals.launches), (MAX_VARIANTS + 1, 1000));
    }
}
