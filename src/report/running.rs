//! A kernel's own time, without the compiling that a CPU runtime does in its first launch.

use super::distribution::Distribution;
use super::summary::{KernelTotals, VariantTotals};

/// A kernel may take this many times as long to compile as its device's median kernel.
const SLOW_TO_COMPILE: f64 = 4.0;

/// The time of some launches, by which kernels are ranked and compared.
#[derive(Clone, Default)]
pub struct Running {
    /// The sum over the launches that have a time.
    pub known_ns: f64,
    /// How many launches have none.
    pub untimed: u64,
    /// The time of each launch. Suspects are left out.
    pub values: Distribution,
    /// First launches on a CPU that stand out: the runtime compiled and did not say so, or waited for another
    /// thread's build. In `known_ns` each counts as a median later one. With no later one, a launch that such
    /// compilation could account for counts as nothing.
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
        let suspected_ns = match variant.first_excess_ns() {
            Some(excess_ns) => excess_ns * firsts.count() as f64,
            None if firsts.max().is_some_and(|max| max < SLOW_TO_COMPILE * kernel.hidden_compilation_ns) => {
                variant.first_running_ns()
            }
            None => 0.0,
        };
        if suspected_ns > 0.0 && !kernel.is_on_gpu() {
            (running.suspects, running.suspected_ns) = (firsts.count(), suspected_ns);
            running.known_ns -= suspected_ns;
        } else {
            running.values.merge(firsts);
        }
        running
    }

    /// Whether every launch is a suspect, so that `suspected_ns` is only an upper bound of the kernel's time.
    pub fn is_all_suspect(&self) -> bool {
        self.suspects > 0 && self.values.count() == 0
    }

    /// The sum, unless a launch has no time or all are suspects.
    pub fn total_ns(&self) -> Option<f64> {
        (self.untimed == 0 && !self.is_all_suspect()).then_some(self.known_ns)
    }

    /// Adds `other`'s launches.
    pub fn merge(&mut self, other: &Self) {
        self.values.merge(&other.values);
        self.merge_sums(other);
    }

    /// The same, but leaves `values` alone.
    pub fn merge_sums(&mut self, other: &Self) {
        self.known_ns += other.known_ns;
        self.untimed += other.untimed;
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
