//! Which kernels or variants a report shows, and in which order.

use super::builds::Builds;
use super::running::Running;
use super::summary::{Grouping, KernelTotals, Summary, VariantTotals};
use super::totals::Totals;
use crate::model::counter::Value;
use crate::model::error::{Error, Result};
use crate::model::event::{Device, Variant};
use crate::model::filter::KernelPatterns;
use crate::model::names;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// What to order by. The greatest comes first, but for `Name` and `Fastest`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The total time.
    Time,
    /// The number of launches.
    Launches,
    /// The median time of a launch.
    Median,
    /// The same, with the least first.
    Fastest,
    /// The shortest launch.
    Min,
    /// The longest launch.
    Max,
    /// The spread of the launches' times.
    Spread,
    /// The kernel's name.
    Name,
    /// A counter's total.
    Counter(String),
}

impl SortKey {
    /// The words for the keys that are no counter.
    pub const WORDS: &str = "time, launches, median, fastest, min, max, spread, name";

    /// Any word but those is taken for a counter's name.
    pub fn parse(word: &str) -> Self {
        match word.trim().to_ascii_lowercase().as_str() {
            "time" | "share" => Self::Time,
            "launches" => Self::Launches,
            "median" => Self::Median,
            "fastest" => Self::Fastest,
            "min" => Self::Min,
            "max" => Self::Max,
            "spread" => Self::Spread,
            "name" | "kernel" => Self::Name,
            _ => Self::Counter(word.trim().to_owned()),
        }
    }

    /// Fails if it names a counter that no kernel of `summary` has.
    pub fn check(&self, summary: &Summary) -> Result<()> {
        let Self::Counter(name) = self else { return Ok(()) };
        if summary.is_empty() || summary.devices().any(|device| self.counter_of(device).is_some()) {
            return Ok(());
        }
        let counters =
            summary.devices().flat_map(|device| &device.counters).map(|counter| counter.name.as_str());
        let known = Vec::from_iter(BTreeSet::from_iter(counters)).join(", ");
        Err(Error::unknown(format!("cannot sort by '{name}'; use one of {}, {known}", Self::WORDS)))
    }

    /// The place of the counter that it names.
    pub(super) fn counter_of(&self, device: &Device) -> Option<usize> {
        let Self::Counter(name) = self else { return None };
        device.counters.iter().position(|counter| names::same(&counter.name, name))
    }

    /// The greater, the earlier. Entries with none come last.
    fn score(&self, entry: &Entry<'_>) -> Option<f64> {
        let times = &entry.running.values;
        match self {
            Self::Time => Some(entry.running.known_ns),
            Self::Launches => Some(entry.launches() as f64),
            Self::Median => times.median(),
            Self::Fastest => times.median().map(|median| -median),
            Self::Min => times.min(),
            Self::Max => times.max(),
            Self::Spread => times.spread_percent(),
            Self::Name => None,
            Self::Counter(_) => {
                entry.totals().counters[self.counter_of(entry.kernel.device)?].value().map(Value::as_f64)
            }
        }
    }
}

/// What the user wants to see of a summary.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// What a row stands for.
    pub grouping: Grouping,
    /// Which kernels.
    pub kernels: KernelPatterns,
    /// How many rows of each device. By default a table has as many as fit its page.
    pub top: Option<usize>,
    /// Their order. By default it is their time.
    pub sort: Option<SortKey>,
    /// Whether a table has a line for each counter and variant.
    pub in_detail: bool,
}

/// A kernel, or one variant of it.
pub(super) struct Entry<'a> {
    pub kernel: &'a KernelTotals<'a>,
    /// `None` for a whole kernel.
    part: Option<&'a VariantTotals>,
    /// The build and sizes, if all its launches have the same.
    pub variant: Option<Variant>,
    /// What tells a variant from the kernel's others, and the build's settings among that.
    pub label: String,
    pub options: String,
    pub running: Running,
}

impl<'a> Entry<'a> {
    fn of_kernel(kernel: &'a KernelTotals<'a>) -> Self {
        let variant = if let [(only, _)] = kernel.split_variants()[..] { only } else { None };
        let (label, options) = Default::default();
        Self { kernel, part: None, variant, label, options, running: Running::of_kernel(kernel) }
    }

    /// One for each variant of `kernel`, longest first.
    pub fn of_variants(kernel: &'a KernelTotals<'a>, summary: &Summary, builds: &Builds) -> Vec<Self> {
        let variants = kernel.split_variants();
        let labels =
            builds.labels(variants.iter().filter_map(|(variant, _)| *variant), summary.build_names());
        Vec::from_iter(variants.into_iter().map(|(variant, part)| Self {
            kernel,
            part: Some(part),
            variant,
            label: labels.of(variant),
            options: labels.options(variant.unwrap_or_default().build).to_owned(),
            running: Running::of(kernel, part),
        }))
    }

    pub fn launches(&self) -> u64 {
        self.part.map_or(self.kernel.totals.launches, VariantTotals::launches)
    }

    pub fn totals(&self) -> Cow<'a, Totals> {
        self.part.map_or(Cow::Borrowed(&self.kernel.totals), |part| {
            Cow::Owned(part.all(&self.kernel.device.counters))
        })
    }
}

impl Selection {
    /// The wanted entries of one device's `kernels`, in the summary's order.
    pub(super) fn entries<'a>(
        &self,
        kernels: &'a [KernelTotals<'a>],
        summary: &Summary,
        builds: &Builds,
    ) -> Vec<Entry<'a>> {
        let wanted = kernels.iter().filter(|kernel| self.kernels.admit(kernel.name));
        match self.grouping {
            Grouping::Name => wanted.map(Entry::of_kernel).collect(),
            Grouping::Variant => {
                wanted.flat_map(|kernel| Entry::of_variants(kernel, summary, builds)).collect()
            }
        }
    }

    /// `entries` in the wanted order.
    pub(super) fn ranked<'a>(&self, entries: Vec<Entry<'a>>) -> Vec<Entry<'a>> {
        ranked(entries, self.sort.as_ref().unwrap_or(&SortKey::Time))
    }
}

pub(super) fn ranked<'a>(entries: Vec<Entry<'a>>, key: &SortKey) -> Vec<Entry<'a>> {
    let score = |entry: &Entry<'_>| key.score(entry).unwrap_or(f64::NEG_INFINITY);
    let mut scored = Vec::from_iter(entries.into_iter().map(|entry| (score(&entry), entry)));
    scored
        .sort_by(|left, right| right.0.total_cmp(&left.0).then(left.1.kernel.name.cmp(right.1.kernel.name)));
    scored.into_iter().map(|(_, entry)| entry).collect()
}
