//! A kernel's own time, without the compiling that a CPU runtime does in its first launch.

use super::distribution::Distribution;
use super::summary::{KernelTotals, VariantTotals};
use crate::model::counter::Scope;

/// A first launch stands out if it took this many times as long as the later ones' upper quartile.
const STANDS_OUT: f64 = 2.0;
/// No compiler is faster than this.
const SHORTEST_COMPILATION_NS: f64 = 1e6;

/// The time of some launches, by which kernels are ranked and compared.
#[derive(Clone, Default)]
pub struct Running {
    /// The sum over the launches that have a time.
    pub known_ns: f64,
    /// How many launches have none.
    pub untimed: u64,
    /// The time of each launch. Suspects are left out.
    pub values: Distribution,
    /// First launches that stand out, on a runtime that does not tell how long it compiled. In `known_ns` each
    /// counts as a median later one.
    pub suspects: u64,
    /// What those took beyond that.
    pub suspected_ns: f64,
    /// What the runtime is known to have spent compiling. It is in the counters, but in none of the above.
    pub compiled_ns: f64,
}

impl Running {
    /// The time of all of `kernel`'s launches.
    pub fn of_kernel(kernel: &KernelTotals<'_>) -> Self {
        kernel.split_variants().into_iter().map(|(_, variant)| Self::of(kernel, variant)).sum()
    }

    /// The time of one of its variants.
    pub fn of(kernel: &KernelTotals<'_>, variant: &VariantTotals) -> Self {
        let times = || variant.first().into_iter().chain(variant.later()).map(|totals| &totals.time);
        let compiled_ns = variant.compiled_ns() as f64;
        let mut running = Self {
            known_ns: times().map(|time| time.known_count() as f64).sum::<f64>() - compiled_ns,
            untimed: variant.launches() - times().map(|time| time.measured).sum::<u64>(),
            values: variant.later().map(|later| later.time.values.clone()).unwrap_or_default(),
            compiled_ns,
            ..Self::default()
        };
        let firsts = variant.first_running_times();
        let first_ns = variant.first().map_or(0.0, |first| first.time.known_count() as f64);
        let each_ns = first_ns / firsts.count() as f64;
        match running.values.quartiles().filter(|_| Self::may_hide_compilation(kernel)) {
            Some([_, median, high])
                if each_ns > (STANDS_OUT * high).max(median + SHORTEST_COMPILATION_NS) =>
            {
                running.suspects = firsts.count();
                running.suspected_ns = first_ns - median * firsts.count() as f64;
                running.known_ns -= running.suspected_ns;
            }
            _ => running.values.merge(firsts),
        }
        running
    }

    /// Whether a first launch's time may include compilation. A GPU's own stamps leave that out.
    pub fn may_hide_compilation(kernel: &KernelTotals<'_>) -> bool {
        !kernel.device_tells_compilation
            && kernel.device.counters.iter().all(|counter| counter.scope != Scope::Device)
    }

    /// The sum, unless a launch has no time.
    pub fn total_ns(&self) -> Option<f64> {
        (self.untimed == 0).then_some(self.known_ns)
    }

    /// Adds `other`'s launches.
    pub fn merge(&mut self, other: &Self) {
        self.known_ns += other.known_ns;
        self.untimed += other.untimed;
        self.values.merge(&other.values);
        self.suspects += other.suspects;
        self.suspected_ns += other.suspected_ns;
        self.compiled_ns += other.compiled_ns;
    }
}

impl std::iter::Sum for Running {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.merge(&part));
        sum
    }
}
