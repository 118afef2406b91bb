//! What a metric's name says of its value: how its samples combine, and how idle time changes it.
//!
//! Samples reach past a kernel's ends. That adds nothing to a count of events, but clocks run on.

use crate::sys::cupti::MetricKind;

/// The units whose `cycles_active` ticked in every cycle on an idle H100.
const ALWAYS_ACTIVE_UNITS: [&str; 10] =
    ["fbpa", "fe", "gpc", "pcie", "pes", "prop", "raster", "sys", "tpc", "vpc"];

/// Parts of the names of other counters that tick on an idle GPU, at a rate that a kernel changes. The
/// sampler's own records cross the PCIe bus, and a gate is a wait for a semaphore.
const TICK_WHEN_IDLE: [&str; 8] = [
    "_idle",
    "_configured",
    "_untagged_data_shared_compute",
    "_semacquire",
    "lts__m_thread_",
    "pcie__read_bytes",
    "pcie__write_bytes",
    "pcie__throughput",
];

/// How a metric's values in several samples give its value for all of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Merge {
    /// They add up to a whole number of events.
    Count,
    /// They add up to an amount that need not be whole, such as an average over units.
    Amount,
    /// Something per elapsed time: each is weighted by its sample's length.
    TimeMean,
    /// A ratio whose denominator is proportional to this other metric.
    WeightedBy(String),
    /// The highest of several rates. That may be another one in each sample, so a time mean can be too high.
    Highest,
    /// A ratio whose denominator CUPTI does not give. Busy time stands in for it.
    Estimated,
}

/// A clock that a metric is multiplied or divided by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clock {
    /// A metric that needs that clock and no other counter.
    pub metric: String,
    /// 1 or -1.
    pub power: i32,
}

/// All that is known of one metric.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub merge: Merge,
    /// It is the value of the busiest or idlest unit, which samples do not tell.
    pub is_extreme: bool,
    pub clocks: Vec<Clock>,
    /// Idle time changes it in a way that cannot be undone.
    pub ticks_when_idle: bool,
}

impl From<Merge> for Rule {
    fn from(merge: Merge) -> Self {
        Self { merge, is_extreme: false, clocks: Vec::new(), ticks_when_idle: false }
    }
}

impl Rule {
    /// The rule of the metric that these parts spell.
    pub fn of(base: &str, kind: MetricKind, rollup: &str, submetric: &str) -> Self {
        let name = format!("{base}{rollup}");
        let is_extreme = matches!(rollup, ".min" | ".max");
        let is_per_active = matches!(submetric, ".per_cycle_active" | ".pct_of_peak_sustained_active");
        let merge = match (kind, submetric) {
            (MetricKind::Counter, "") if rollup == ".sum" || is_extreme => Merge::Count,
            (MetricKind::Counter, "" | ".peak_sustained_elapsed" | ".peak_sustained_active") => Merge::Amount,
            (MetricKind::Counter, _) if is_per_active => {
                Merge::WeightedBy(format!("{name}.peak_sustained_active"))
            }
            (MetricKind::Counter, _) => Merge::TimeMean,
            (MetricKind::Throughput, _) if !is_per_active => Merge::Highest,
            _ => Merge::Estimated,
        };
        let counts_events = !submetric.starts_with(".peak_");
        let ticks_when_idle = counts_events && TICK_WHEN_IDLE.iter().any(|part| base.contains(part));
        Self { merge, is_extreme, clocks: clocks(base, kind, &name, submetric), ticks_when_idle }
    }

    /// Whether a stream of samples gives its true value.
    pub fn adds_up(&self) -> bool {
        !self.is_extreme && !matches!(self.merge, Merge::Highest | Merge::Estimated)
    }

    /// Whether its values for several launches add up.
    pub fn is_amount(&self) -> bool {
        matches!(self.merge, Merge::Count | Merge::Amount)
    }

    /// What to multiply it by to take idle time out. `share` gives the part of a clock's ticks that fell in the work.
    pub fn idle_correction(&self, mut share: impl FnMut(&Clock) -> f64) -> f64 {
        self.clocks.iter().map(|clock| share(clock).powi(clock.power)).product()
    }
}

/// `name` is `base` with its rollup.
fn clocks(base: &str, kind: MetricKind, name: &str, submetric: &str) -> Vec<Clock> {
    // A name may start with a group of counters that fit one pass, as `TPC.TriageCompute.sm__cycles_active` does.
    let (unit, event) = base.rsplit('.').next().and_then(|plain| plain.split_once("__")).unwrap_or_default();
    let is_always_active = ALWAYS_ACTIVE_UNITS.contains(&unit);
    let is_clock = match event {
        "cycles_active" => is_always_active && !base.contains('.'),
        _ => event == "cycles_elapsed" || (unit == "gpu" && event.starts_with("time_")),
    };
    let is_peak = submetric.starts_with(".peak_");
    let mut clocks = Vec::new();
    if is_clock && !is_peak {
        clocks.push(Clock { metric: name.to_owned(), power: 1 });
    }
    let cycles = ["elapsed", "active"].into_iter().find(|cycles| submetric.contains(cycles));
    if let Some(cycles) = cycles.filter(|&cycles| cycles == "elapsed" || is_always_active) {
        let metric = match kind {
            MetricKind::Counter => format!("{name}.peak_sustained_{cycles}"),
            _ => format!("{unit}__cycles_{cycles}.avg"),
        };
        clocks.push(Clock { metric, power: if is_peak { 1 } else { -1 } });
    }
    if submetric.ends_with(".per_second") {
        clocks.push(Clock { metric: "gpu__time_duration.sum".to_owned(), power: -1 });
    }
    clocks
}

#[test]
fn idle_time_is_taken_out_of_clocks_and_left_out_of_rates() {
    for (base, submetric, correction) in [
        ("sm__inst_executed", "", 1.0),
        ("sm__cycles_active", "", 1.0),
        ("sm__cycles_elapsed", "", 0.5),
        ("gpu__time_duration", "", 0.5),
        ("gpc__cycles_active", "", 0.5),
        ("FE_B.TriageCompute.fe__cycles_active", "", 1.0),
        ("sm__cycles_elapsed", ".per_second", 1.0),
        ("sm__cycles_elapsed", ".pct_of_peak_sustained_elapsed", 1.0),
        ("sm__inst_executed", ".per_second", 2.0),
        ("sm__inst_executed", ".per_cycle_elapsed", 2.0),
        ("sm__inst_executed", ".per_cycle_active", 1.0),
        ("fbpa__dram_sectors", ".per_cycle_active", 2.0),
        ("sm__inst_executed", ".peak_sustained", 1.0),
        ("sm__inst_executed", ".peak_sustained_elapsed", 0.5),
        ("sm__cycles_elapsed", ".peak_sustained_elapsed", 0.5),
        ("sm__inst_executed", ".peak_sustained_elapsed.per_second", 1.0),
        ("sm__inst_executed", ".peak_sustained_active.per_second", 2.0),
    ] {
        let rule = Rule::of(base, MetricKind::Counter, ".sum", submetric);
        assert_eq!(rule.idle_correction(|_| 0.5), correction, "{base}{submetric}");
    }
}
