//! Totals for each kernel, gathered one launch at a time.

use super::build_names::BuildNames;
use super::device_names::DeviceNames;
use super::totals::Totals;
use crate::model::event::{Device, Heading, Launch, Variant};
use std::cmp::Reverse;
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

/// The launches of one build and work size. Those that may include compilation are kept apart from the rest.
#[derive(Default)]
pub struct VariantTotals {
    first: Option<Box<Totals>>,
    later: Option<Box<Totals>>,
}

impl VariantTotals {
    /// The launches that may include compilation. Their metrics have not been worked out.
    pub fn first(&self) -> Option<&Totals> {
        self.first.as_deref()
    }

    /// The other launches. Their metrics have not been worked out.
    pub fn later(&self) -> Option<&Totals> {
        self.later.as_deref()
    }

    /// How many launches there are.
    pub fn launches(&self) -> u64 {
        self.parts().map(|part| part.launches).sum()
    }

    /// All the launches. `counters` are the device's.
    pub fn all(&self, counters: &[Heading]) -> Totals {
        Totals::of(self.parts(), counters)
    }

    /// The later launches, or the first ones if there are no others.
    pub fn settled(&self, counters: &[Heading]) -> Totals {
        Totals::of(self.later().or(self.first()), counters)
    }

    fn parts(&self) -> impl Iterator<Item = &Totals> {
        self.first().into_iter().chain(self.later())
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
    /// Whether these are `--interval` samples, and so of no kernel.
    pub is_interval: bool,
    variants: &'a Variants,
}

impl<'a> KernelTotals<'a> {
    /// The totals of each build and work size, longest first. `None` stands for all those that a bounded
    /// summary added together.
    pub fn variants(&self) -> impl ExactSizeIterator<Item = (Option<Variant>, Totals)> {
        let counters = &self.device.counters;
        self.split_variants().into_iter().map(|(variant, totals)| (variant, totals.all(counters)))
    }

    /// The same, with each variant's first launches apart from its later ones.
    pub fn split_variants(&self) -> Vec<(Option<Variant>, &'a VariantTotals)> {
        let mut variants = Vec::from_iter(self.variants.iter().map(|(&variant, totals)| (variant, totals)));
        variants.sort_by_key(|(_, totals)| {
            Reverse(totals.parts().map(|part| part.time.known_count()).sum::<u128>())
        });
        variants
    }

    /// Whether its launches come from more than one build.
    pub fn has_several_builds(&self) -> bool {
        let mut builds = self.variants.keys().map(|variant| variant.map(|variant| variant.build));
        builds.next().is_some_and(|first| builds.any(|build| build != first))
    }
}

type Variants = BTreeMap<Option<Variant>, VariantTotals>;

/// What is kept of one kernel.
#[derive(Default)]
struct Gathered {
    variants: Variants,
    is_interval: bool,
}

/// The kernels of one device.
struct DeviceTotals {
    /// The device as launches refer to it.
    recorded: Arc<Device>,
    /// The same, under a name that no other device of the summary has.
    shown: Device,
    kernels: HashMap<String, Gathered>,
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
        let Gathered { variants, is_interval } = match kernels.get_mut(&kernel.name) {
            Some(gathered) => gathered,
            None => kernels.entry(kernel.name.clone()).or_default(),
        };
        *is_interval = launch.is_interval();
        let has_room = self.keeps_every_variant || variants.len() < MAX_VARIANTS;
        let key = Some(kernel.variant).filter(|&key| has_room || variants.contains_key(&Some(key)));
        let totals = variants.entry(key).or_insert_with(|| {
            self.build_names.add(key.unwrap_or_default().build);
            VariantTotals::default()
        });
        let part = if launch.first { &mut totals.first } else { &mut totals.later };
        part.get_or_insert_with(|| Totals::new(&recorded.counters).into()).add(launch);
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
            for (name, Gathered { variants, is_interval }) in kernels {
                let totals = Totals::of(variants.values().flat_map(VariantTotals::parts), &device.counters);
                all.push(KernelTotals { device, name, totals, is_interval: *is_interval, variants });
            }
            all[start..].sort_by_key(|kernel| (Reverse(kernel.totals.time.known_count()), kernel.name));
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::counter::{Reading, Status, Value};
    use crate::model::error::Error;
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
