//! One chip's metrics: their names, numbers, units, and how each combines.

use super::terms::Rule;
use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::error::{Error, Result};
use crate::model::names;
use crate::sys::cupti::{Cupti, Host, MetricKind, nonsense};
use crate::sys::sync::lock;
use std::sync::Mutex;

/// A metric's block is this plus the number of its suffix.
const FIRST_BLOCK: u64 = 0x10000;

/// A suffix is one of these and then one of [`SUBMETRICS`]. Its number is 16 times the first's place
/// plus the second's, so both lists may only grow at their ends.
const ROLLUPS: [&str; 7] = [".sum", ".avg", ".min", ".max", ".ratio", ".pct", ".max_rate"];
const SUBMETRICS: [&str; 11] = [
    "",
    ".per_second",
    ".per_cycle_elapsed",
    ".per_cycle_active",
    ".pct_of_peak_sustained_elapsed",
    ".pct_of_peak_sustained_active",
    ".peak_sustained",
    ".peak_sustained_elapsed",
    ".peak_sustained_active",
    ".peak_sustained_elapsed.per_second",
    ".peak_sustained_active.per_second",
];

/// A metric with its suffix.
pub struct Metric {
    pub counter: Counter,
    pub rule: Rule,
}

/// The metrics of one chip.
pub struct Catalog {
    pub cupti: &'static Cupti,
    pub chip: String,
    host: Mutex<Host>,
    bases: Vec<(String, MetricKind)>,
}

impl Catalog {
    /// Fails if CUPTI cannot sample `chip`.
    pub fn new(cupti: &'static Cupti, chip: &str) -> Result<Self> {
        let host = Host::new(cupti, chip).map_err(|error| error.about(chip))?;
        let mut bases = Vec::new();
        for kind in [MetricKind::Counter, MetricKind::Ratio, MetricKind::Throughput] {
            bases.extend(host.base_metrics(kind)?.into_iter().map(|name| (name, kind)));
        }
        if !bases.iter().any(|(_, kind)| *kind == MetricKind::Counter) {
            return Err(nonsense(format_args!("no counters for {chip}")));
        }
        Ok(Self { cupti, chip: chip.to_owned(), host: Mutex::new(host), bases })
    }

    /// Each metric once, with its usual suffix.
    pub fn all(&self) -> Result<Vec<Counter>> {
        let metrics =
            self.bases.iter().filter_map(|base| self.metric(base, usual_suffix(base.1)).transpose());
        metrics.map(|metric| Ok(metric?.counter)).collect()
    }

    /// The metric called `name`. Without a suffix it gets its usual one.
    pub fn find(&self, name: &str) -> Result<Metric> {
        let name = name.trim();
        let with_base = self.bases.iter().filter_map(|base| {
            let (start, suffix) = name.split_at_checked(base.0.len())?;
            ((suffix.is_empty() || suffix.starts_with('.')) && names::same(start, &base.0))
                .then_some((base, suffix))
        });
        let Some((base, suffix)) = with_base.into_iter().next() else {
            let known: Vec<String> =
                self.bases.iter().map(|(name, kind)| name.clone() + &spell(usual_suffix(*kind))).collect();
            return Err(names::unknown_counter(name, known.iter().map(String::as_str)));
        };
        let number = match suffix {
            "" => Some(usual_suffix(base.1)),
            _ => suffixes().find(|&number| names::same(&spell(number), suffix)),
        };
        number.map_or(Ok(None), |number| self.metric(base, number))?.ok_or_else(|| {
            let valid = suffixes().filter(|&number| matches!(self.metric(base, number), Ok(Some(_))));
            let valid: Vec<String> = valid.map(|number| base.0.clone() + &spell(number)).collect();
            names::unknown_counter(name, valid.iter().map(String::as_str))
        })
    }

    /// The metric with this block and event.
    pub fn find_id(&self, id: CounterId) -> Result<Metric> {
        let suffix = suffixes().find(|&number| FIRST_BLOCK + number as u64 == id.block);
        let mut bases = self.bases.iter().filter(|(name, _)| event_number(name) == id.event);
        // Two names with one hash would be ambiguous, and so are known only by name.
        let base = bases.next().filter(|_| bases.next().is_none());
        base.zip(suffix).map_or(Ok(None), |(base, suffix)| self.metric(base, suffix))?.ok_or_else(|| {
            Error::unknown(format!("this {} has no counter at {id}; `clpmu list` shows them all", self.chip))
        })
    }

    /// `None` if this suffix does not go with this base.
    fn metric(&self, (base, kind): &(String, MetricKind), suffix: usize) -> Result<Option<Metric>> {
        let name = base.clone() + &spell(suffix);
        let Some(properties) = lock(&self.host).properties(&name)? else { return Ok(None) };
        let rule = rule(base, *kind, ROLLUPS[suffix / 16], SUBMETRICS[suffix % 16]);
        let counter = Counter {
            name,
            id: Some(CounterId { block: FIRST_BLOCK + suffix as u64, event: event_number(base) }),
            unit: unit(&properties.unit, *kind, ROLLUPS[suffix / 16]),
            description: properties.description,
            scope: Scope::Device,
            rollup: if matches!(rule, Rule::Count | Rule::Amount) { Rollup::Sum } else { Rollup::Mean },
        };
        Ok(Some(Metric { counter, rule }))
    }
}

fn suffixes() -> impl Iterator<Item = usize> {
    (0..ROLLUPS.len()).flat_map(|rollup| (0..SUBMETRICS.len()).map(move |submetric| rollup * 16 + submetric))
}

fn spell(suffix: usize) -> String {
    [ROLLUPS[suffix / 16], SUBMETRICS[suffix % 16]].concat()
}

fn usual_suffix(kind: MetricKind) -> usize {
    match kind {
        MetricKind::Counter => 0x00,
        MetricKind::Ratio => 0x40,
        MetricKind::Throughput => 0x14,
    }
}

/// The name's 32-bit FNV-1a hash: unlike a place in CUPTI's list, it is the same in every release.
fn event_number(base: &str) -> u64 {
    base.bytes()
        .fold(0x811c_9dc5, |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
        .into()
}

fn rule(base: &str, kind: MetricKind, rollup: &str, submetric: &str) -> Rule {
    match (kind, rollup, submetric) {
        (_, ".min" | ".max", _) => Rule::Uncombinable,
        _ if matches!(base, "gpu__time_start" | "gpu__time_end") => Rule::Uncombinable,
        (MetricKind::Counter, ".sum", "") => Rule::Count,
        (MetricKind::Counter, _, "" | ".peak_sustained_elapsed" | ".peak_sustained_active") => Rule::Amount,
        (_, _, ".per_second" | ".per_cycle_elapsed" | ".pct_of_peak_sustained_elapsed") => Rule::Rate,
        (MetricKind::Counter, _, ".per_cycle_active" | ".pct_of_peak_sustained_active") => {
            Rule::WeightedBy(format!("{base}{rollup}.peak_sustained_active"))
        }
        _ => Rule::Estimated,
    }
}

fn unit(nvidias: &str, kind: MetricKind, rollup: &str) -> String {
    match nvidias {
        _ if rollup == ".pct" => "%",
        "percent" => "%",
        "byte" => "bytes",
        "byte/second" => "bytes/s",
        "nanosecond" => "ns",
        "" if kind == MetricKind::Counter => "count",
        "" => "ratio",
        other => return other.replace("/second", "/s"),
    }
    .to_owned()
}
