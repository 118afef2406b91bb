//! One chip's metrics: their names, numbers, units, and how each combines.

use super::rule::Rule;
use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::error::{Error, Result};
use crate::model::names;
use crate::sys::cupti::{Chip, Host, MetricKind, Names, nonsense};
use crate::sys::sync::lock;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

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

/// How the folded names start that Nsight Compute works out with no counter, from a launch or from patched code.
const NSIGHTS_OWN: [&str; 5] = ["launch--", "device--attribute-", "derived--", "sass--", "profiler--"];

/// A metric with its suffix.
pub struct Metric {
    pub counter: Counter,
    pub rule: Rule,
}

impl Metric {
    /// What a recipe takes.
    pub fn named_rule(&self) -> (&str, &Rule) {
        (&self.counter.name, &self.rule)
    }
}

type Base = (String, MetricKind);

/// The metrics of one chip.
pub struct Catalog {
    pub chip: Arc<Chip>,
    host: Mutex<Host>,
    bases: Vec<Base>,
    /// Those of NVIDIA's kernel profilers. They are listed only when a name is not found.
    kernel_profilers_bases: OnceLock<Vec<Base>>,
    passes: Mutex<HashMap<String, usize>>,
}

impl Catalog {
    /// Fails if CUPTI cannot sample `chip`.
    pub fn new(chip: Chip) -> Result<Self> {
        let chip = Arc::new(chip);
        let host = Host::new(&chip).map_err(|error| error.about(&chip.name))?;
        let bases = list_bases(&host)?;
        if !bases.iter().any(|(_, kind)| *kind == MetricKind::Counter) {
            return Err(nonsense(format_args!("no counters for {}", chip.name)));
        }
        Ok(Self {
            chip,
            host: Mutex::new(host),
            bases,
            kernel_profilers_bases: OnceLock::new(),
            passes: Mutex::default(),
        })
    }

    /// Whether it has the metric of which `name` is a form.
    pub fn has(&self, name: &str) -> bool {
        split_base(&self.bases, name).is_some()
    }

    /// The sampler's configuration for the metrics with these full names, and how many passes it needs.
    pub fn configure(&self, names: &[impl AsRef<str>]) -> Result<(Vec<u8>, usize)> {
        Host::new(&self.chip)?.configure(&Names::new(names))
    }

    /// How many passes the metric with this full name needs by itself. It fails if the GPU cannot count it.
    pub fn passes_alone(&self, name: &str) -> Result<usize> {
        if name.starts_with("gpu__time_start") || name.starts_with("gpu__time_end") {
            return Err(Error::unavailable(
                "this is a sample's time stamp, and no kernel's; --per-launch gives those",
            ));
        }
        if let Some(&passes) = lock(&self.passes).get(name) {
            return Ok(passes);
        }
        let (_, passes) =
            self.configure(&[name]).map_err(|error| self.blame_missing_unit(name).unwrap_or(error))?;
        lock(&self.passes).insert(name.to_owned(), passes);
        Ok(passes)
    }

    /// CUPTI gives its catch-all error for a counter that the availability image leaves out.
    fn blame_missing_unit(&self, name: &str) -> Option<Error> {
        self.chip.availability.as_ref()?;
        let whole_chip =
            Arc::new(Chip { cupti: self.chip.cupti, name: self.chip.name.clone(), availability: None });
        Host::new(&whole_chip).ok()?.configure(&Names::new(&[name])).ok()?;
        self.configure(&[name]).err()?;
        Some(Error::unavailable(
            "the chip has this unit, but on this GPU it is absent or its driver does not offer it",
        ))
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
        let (base, suffix) = split_base(&self.bases, name).ok_or_else(|| self.why_unknown(name))?;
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

    fn why_unknown(&self, name: &str) -> Error {
        let (chip, folded) = (&self.chip.name, names::fold(name));
        let known =
            Vec::from_iter(self.bases.iter().map(|(name, kind)| name.clone() + &spell(usual_suffix(*kind))));
        let known = || known.iter().map(String::as_str);
        if folded.starts_with("dram--") && !known().any(|name| name.starts_with("dram")) {
            return Error::unavailable(format!(
                "{chip} shares the system's memory, and has no DRAM counters of its own; use l2-bandwidth"
            ));
        }
        let list =
            || Host::of_kernel_profilers(&self.chip).and_then(|host| list_bases(&host)).unwrap_or_default();
        let is_nsights = NSIGHTS_OWN.iter().any(|prefix| folded.starts_with(prefix))
            || split_base(self.kernel_profilers_bases.get_or_init(list), name).is_some();
        if !is_nsights {
            return names::unknown_counter(name, known());
        }
        let advice = match names::nearest(name, known()).as_slice() {
            _ if folded.starts_with("dram--bytes") => "CUPTI 13.0 and later can sample it".to_owned(),
            [] => "`clpmu list` shows those that it has".to_owned(),
            near => format!("the nearest that it has: {}", near.join(", ")),
        };
        Error::unavailable(format!(
            "'{name}' is a metric of Nsight Compute, which the sampler of {chip} lacks with this CUPTI; {advice}"
        ))
    }

    /// The metric with this block and event.
    pub fn find_id(&self, id: CounterId) -> Result<Metric> {
        let suffix = suffixes().find(|&number| FIRST_BLOCK + number as u64 == id.block);
        let mut bases = self.bases.iter().filter(|(name, _)| event_number(name) == id.event);
        // Two names with one hash would be ambiguous, and so are known only by name.
        let base = bases.next().filter(|_| bases.next().is_none());
        base.zip(suffix).map_or(Ok(None), |(base, suffix)| self.metric(base, suffix))?.ok_or_else(|| {
            Error::unknown(format!(
                "this {} has no counter at {id}; `clpmu list` shows them all",
                self.chip.name
            ))
        })
    }

    /// `None` if this suffix does not go with this base.
    fn metric(&self, (base, kind): &Base, suffix: usize) -> Result<Option<Metric>> {
        let name = base.clone() + &spell(suffix);
        let Some(properties) = lock(&self.host).properties(&name)? else { return Ok(None) };
        let (rollup, submetric) = (ROLLUPS[suffix / 16], SUBMETRICS[suffix % 16]);
        let rule = Rule::of(base, *kind, rollup, submetric);
        let is_of_bare_counter = *kind == MetricKind::Counter
            && !submetric.is_empty()
            && lock(&self.host)
                .properties(&(base.clone() + rollup))?
                .is_some_and(|bare| bare.unit == properties.unit);
        let full_unit =
            if is_of_bare_counter { with_submetric(&properties.unit, submetric) } else { properties.unit };
        let counter = Counter {
            name,
            id: Some(CounterId { block: FIRST_BLOCK + suffix as u64, event: event_number(base) }),
            unit: unit(&full_unit, *kind, rollup, submetric),
            description: properties.description,
            scope: Scope::Device,
            rollup: if rule.is_amount() { Rollup::Sum } else { Rollup::Mean },
        };
        Ok(Some(Metric { counter, rule }))
    }
}

fn list_bases(host: &Host) -> Result<Vec<Base>> {
    let mut bases = Vec::new();
    for kind in [MetricKind::Counter, MetricKind::Ratio, MetricKind::Throughput] {
        bases.extend(host.base_metrics(kind)?.into_iter().map(|name| (name, kind)));
    }
    Ok(bases)
}

/// The one of `bases` with which `name` starts, and the suffix.
fn split_base<'a>(bases: &'a [Base], name: &'a str) -> Option<(&'a Base, &'a str)> {
    bases.iter().find_map(|base| {
        let (start, suffix) = name.split_at_checked(base.0.len())?;
        ((suffix.is_empty() || suffix.starts_with('.')) && names::same(start, &base.0))
            .then_some((base, suffix))
    })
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

/// CUPTI 13.0 gives the unit of a metric with its suffix, and 13.5 that of the bare counter. This adds the suffix.
fn with_submetric(bare: &str, submetric: &str) -> String {
    if submetric.ends_with(".per_second") {
        format!("{bare}/second")
    } else if submetric.starts_with(".per_cycle") || submetric == ".peak_sustained" {
        // A gauge, such as resident warps, adds its level up in each cycle.
        bare.split_once("_cycle").map_or(format!("{bare}/cycle"), |(_, level)| level.to_owned())
    } else {
        bare.to_owned()
    }
}

fn unit(nvidias: &str, kind: MetricKind, rollup: &str, submetric: &str) -> String {
    match nvidias {
        _ if rollup == ".pct" || submetric.starts_with(".pct") => "%",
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
