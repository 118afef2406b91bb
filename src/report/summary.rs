//! Totals for each kernel, gathered one launch at a time.

use super::build_names::BuildNames;
use super::device_names::DeviceNames;
use super::distribution::Distribution;
use super::totals::Totals;
use crate::model::counter::Scope;
use crate::model::event::{Device, Heading, Launch, Variant};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// A bounded summary adds together a kernel's variants beyond this many.
const MAX_VARIANTS: usize = 64;
/// Up to this many, it still keeps apart the first work size of each build, so that a tuner's best is found.
const MAX_BUILDS: usize = 4096;

/// A first launch stands out if it took this many times as long as the later ones' upper quartile.
const STANDS_OUT: f64 = 2.0;
/// It must also take this much longer than their median. No compiler is faster.
const SHORTEST_COMPILATION_NS: f64 = 1e6;

/// What one row of a summary stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// All kernels of one name.
    #[default]
    Name,
    /// One build of a kernel at one work size.
    Variant,
}

/// The launches of one build and work size. Those that may include compilation are kept apart from the rest.
#[derive(Default)]
pub struct VariantTotals {
    first: Option<Box<Totals>>,
    later: Option<Box<Totals>>,
    first_running_times: Distribution,
    compiled_ns: u128,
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

    /// The time of each first launch, without the compilation that is known to be in it.
    pub fn first_running_times(&self) -> &Distribution {
        &self.first_running_times
    }

    /// The sum of that compilation.
    pub fn compiled_ns(&self) -> u128 {
        self.compiled_ns
    }

    /// The sum of [`Self::first_running_times`].
    pub fn first_running_ns(&self) -> f64 {
        (self.first().map_or(0, |first| first.time.known_count()) - self.compiled_ns) as f64
    }

    /// By how much each of those stands out from the later launches, or 0. `None` unless there are both.
    pub fn first_excess_ns(&self) -> Option<f64> {
        let firsts = Some(self.first_running_times.count()).filter(|&count| count > 0)?;
        let [_, median, high] = self.later()?.time.values.quartiles()?;
        let each = self.first_running_ns() / firsts as f64;
        Some(if each > (STANDS_OUT * high).max(median + SHORTEST_COMPILATION_NS) {
            each - median
        } else {
            0.0
        })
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

    fn add(&mut self, launch: &Launch, counters: &[Heading]) {
        let is_first = launch.first || launch.compile_ns > 0;
        if is_first && let Some((whole, running)) = launch.span.zip(launch.running_span()) {
            self.first_running_times.add(running.duration_ns as f64);
            self.compiled_ns += u128::from(whole.duration_ns - running.duration_ns);
        }
        let part = if is_first { &mut self.first } else { &mut self.later };
        part.get_or_insert_with(|| Totals::new(counters).into()).add(launch);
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
    /// By how much a first launch on its device usually stands out, if the runtime does not tell how long it compiles.
    pub hidden_compilation_ns: f64,
    variants: &'a Variants,
}

impl<'a> KernelTotals<'a> {
    /// The kernels of each device, out of those that [`Summary::kernels`] gave.
    pub fn by_device(kernels: &[Self]) -> impl Iterator<Item = &[Self]> {
        kernels.chunk_by(|left, right| std::ptr::eq(left.device, right.device))
    }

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

    /// Whether its device's own stamps time it, as on a GPU or with `-e time`. Those leave compilation out.
    pub fn is_on_gpu(&self) -> bool {
        self.device.counters.iter().all(|counter| counter.scope == Scope::Device)
    }

    /// Whether it has as many builds or work-group sizes as a tuner tries. Variants that differ only in their
    /// global size do different work, and the fastest is just the smallest.
    pub fn has_many_trials(&self) -> bool {
        const FEWEST_TRIALS: usize = 5;
        let variants = Vec::from_iter(self.variants.keys().flatten());
        let builds = variants.chunk_by(|left, right| left.build == right.build).count();
        let has_one_size = variants.iter().all(|variant| variant.global == variants[0].global);
        builds >= FEWEST_TRIALS || (has_one_size && variants.len() >= FEWEST_TRIALS)
    }

    /// Whether its launches come from more than one build.
    pub fn has_several_builds(&self) -> bool {
        let mut builds = self.variants.keys().map(|variant| variant.map(|variant| variant.build));
        builds.next().is_some_and(|first| builds.any(|build| build != first))
    }
}

type Variants = BTreeMap<Option<Variant>, VariantTotals>;

/// Whether a bounded summary keeps `variant` apart.
fn has_place(variants: &Variants, variant: Variant) -> bool {
    let is_new_build = || {
        let lowest = Some(Variant { build: variant.build, ..Variant::default() });
        variants
            .range(lowest..)
            .next()
            .and_then(|(key, _)| *key)
            .is_none_or(|next| next.build != variant.build)
    };
    variants.len() < MAX_VARIANTS
        || variants.contains_key(&Some(variant))
        || (variants.len() < MAX_BUILDS && is_new_build())
}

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
    tells_compilation: bool,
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
        let DeviceTotals { recorded, kernels, tells_compilation, .. } = &mut self.devices[index];
        // Sharing the launch's allocation makes the next comparison one of addresses.
        if !Arc::ptr_eq(recorded, &kernel.device) {
            *recorded = Arc::clone(&kernel.device);
        }
        let Gathered { variants, is_interval } = match kernels.get_mut(&kernel.name) {
            Some(gathered) => gathered,
            None => kernels.entry(kernel.name.clone()).or_default(),
        };
        *is_interval = launch.is_interval();
        let key = Some(kernel.variant).filter(|&key| self.keeps_every_variant || has_place(variants, key));
        let totals = variants.entry(key).or_insert_with(|| {
            self.build_names.add(key.unwrap_or_default().build);
            VariantTotals::default()
        });
        totals.add(launch, &recorded.counters);
        *tells_compilation |= launch.compile_ns > 0;
    }

    fn add_device(&mut self, device: &Arc<Device>) -> usize {
        // A summary knows no hosts. Whoever adds up several has named their devices already.
        self.device_names.add("", device);
        let name = self.device_names.name("", device);
        let shown = Device { id: device.id.clone(), name, counters: device.counters.clone() };
        if let Some(index) = self.devices.iter().position(|known| known.shown == shown) {
            return index;
        }
        let (recorded, kernels) = (Arc::clone(device), HashMap::new());
        self.devices.push(DeviceTotals { recorded, shown, kernels, tells_compilation: false });
        self.devices.len() - 1
    }

    /// Whether no launch has been added.
    pub fn is_empty(&self) -> bool {
        self.devices.is_empty()
    }

    /// The devices, under the names that a report shows.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().map(|device| &device.shown)
    }

    /// The names of the builds.
    pub fn build_names(&self) -> &BuildNames {
        &self.build_names
    }

    /// Each device's kernels in turn, longest first.
    pub fn kernels(&self) -> Vec<KernelTotals<'_>> {
        let mut all = Vec::new();
        for DeviceTotals { shown: device, kernels, tells_compilation, .. } in &self.devices {
            let (start, mut excesses) = (all.len(), Distribution::default());
            let variants = kernels.values().flat_map(|kernel| kernel.variants.values());
            variants.filter_map(VariantTotals::first_excess_ns).for_each(|excess| excesses.add(excess));
            let hidden_compilation_ns = excesses.median().filter(|_| !tells_compilation).unwrap_or(0.0);
            for (name, Gathered { variants, is_interval }) in kernels {
                let totals = Totals::of(variants.values().flat_map(VariantTotals::parts), &device.counters);
                all.push(KernelTotals {
                    device,
                    name,
                    totals,
                    is_interval: *is_interval,
                    hidden_compilation_ns,
                    variants,
                });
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
    use crate::model::device_id::DeviceId;
    use crate::model::error::Error;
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
