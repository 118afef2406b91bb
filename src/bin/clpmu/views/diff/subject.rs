//! What is known of one quantity before it is judged: for a kernel and its variants, and for all kernels.

use super::change::Figures;
use super::noise::{self, Rise, Typical};
use super::pairing::{Pair, either};
use super::side::{KernelRuns, Measured, Quantity, Side};
use super::verdict::{Evidence, Rules};
use clpmu::model::event::Variant;

/// What goes into the verdict on a total.
#[derive(Clone, Default)]
pub struct Sum {
    rise: Rise,
    fall: Rise,
    /// For each side, the sum in each run.
    runs: [Vec<f64>; 2],
}

impl Sum {
    fn add(&mut self, other: &Self) {
        (self.rise, self.fall) = (self.rise.and(other.rise), self.fall.and(other.fall));
        for (sums, more) in self.runs.iter_mut().zip(&other.runs) {
            sums.resize(sums.len().max(more.len()), 0.0);
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
    }

    pub fn usual(&self, side: usize) -> f64 {
        noise::median(self.runs[side].iter().copied()).unwrap_or(0.0)
    }

    pub fn evidence(&self) -> Evidence {
        let [before, after] = &self.runs;
        Evidence {
            seen: Rise::between(self.usual(0), self.usual(1)),
            rises: Vec::from_iter(Rise::of_sums(before, after).into_iter().chain([self.rise])),
            falls: Vec::from_iter(Rise::of_sums(after, before).into_iter().chain([self.fall])),
        }
    }
}

/// One quantity of one kernel, ready to be judged.
pub struct Subject<'a> {
    pub measured: Pair<&'a Measured>,
    /// For each pair of variants.
    pub typical: Vec<Pair<Typical>>,
    pub sum: Sum,
    /// Whether each side that has the kernel has a value for every launch.
    pub is_comparable: bool,
}

/// One quantity of all kernels.
pub struct Whole<'a> {
    pub quantity: &'a Quantity,
    pub sum: Sum,
    pub sides: Pair<Figures>,
    pub is_on_gpu: bool,
}

impl<'a> Subject<'a> {
    pub fn of(
        sides: [&Side; 2],
        rules: &Rules,
        kernel: Pair<&KernelRuns>,
        variants: &[Pair<Option<Variant>>],
        measured: Pair<&'a Measured>,
    ) -> Self {
        let typical_on = |side: usize, variant: &Pair<Option<Variant>>| {
            let (kernel, measured, variant) = (kernel[side]?, measured[side]?, variant[side]?);
            let assumed = rules.assumptions(&measured.quantity, kernel.is_on_gpu);
            let samples = measured.samples.get(&variant).filter(|_| measured.is_complete)?;
            Typical::of(samples, &kernel.variants[&variant].launches, sides[side].runs, assumed)
        };
        let typical =
            Vec::from_iter(variants.iter().map(|variant| [0, 1].map(|side| typical_on(side, variant))));
        let mut sum = Sum::default();
        for &[before, after] in &typical {
            sum.rise = sum.rise.and(Rise::of_total(before, after));
            sum.fall = sum.fall.and(Rise::of_total(after, before));
        }
        for (side, sums) in sum.runs.iter_mut().enumerate() {
            sums.extend(measured[side].iter().flat_map(|measured| &measured.totals));
            sums.resize(sides[side].runs, 0.0);
        }
        let is_known =
            |side: usize| kernel[side].is_none() || measured[side].is_some_and(|found| found.is_complete);
        Self { measured, typical, sum, is_comparable: is_known(0) && is_known(1) }
    }
}

/// Adds up each quantity over the kernels.
pub fn wholes<'a: 'b, 'b>(
    kernels: impl Iterator<Item = (Pair<&'a KernelRuns>, &'b [Subject<'a>])>,
) -> Vec<Whole<'a>> {
    let mut wholes = Vec::<Whole<'a>>::new();
    for (kernel, subjects) in kernels {
        for subject in subjects.iter().filter(|subject| either(subject.measured).quantity.adds_up) {
            let quantity = &either(subject.measured).quantity;
            let place = wholes.iter().position(|whole| whole.quantity == quantity).unwrap_or_else(|| {
                wholes.push(Whole {
                    quantity,
                    sum: Sum::default(),
                    sides: [None; 2],
                    is_on_gpu: either(kernel).is_on_gpu,
                });
                wholes.len() - 1
            });
            wholes[place].sum.add(&subject.sum);
            for (side, all) in wholes[place].sides.iter_mut().enumerate() {
                let Some(own) = kernel[side].and_then(|kernel| kernel_figures(kernel, subject, side)) else {
                    continue;
                };
                let all = all.get_or_insert(Figures { launches: 0, median: None, ..own });
                all.launches += own.launches;
                (all.total, all.status) = (all.total.and(own.total), all.status.max(own.status));
            }
        }
    }
    wholes
}

fn usual_count(launches: &[u64]) -> u64 {
    noise::median(launches.iter().map(|&count| count as f64)).unwrap_or(0.0) as u64
}

pub fn kernel_figures(kernel: &KernelRuns, subject: &Subject<'_>, side: usize) -> Option<Figures> {
    let measured = subject.measured[side]?;
    Some(Figures {
        launches: usual_count(&kernel.launches),
        median: noise::median(measured.medians.iter().copied()).filter(|_| measured.is_complete),
        total: (measured.is_complete && measured.quantity.adds_up).then(|| subject.sum.usual(side)),
        status: measured.status,
    })
}

pub fn variant_figures(
    launches: &[u64],
    measured: &Measured,
    variant: Option<Variant>,
    typical: Option<Typical>,
) -> Option<Figures> {
    let totals = measured.samples.get(&variant)?.iter().map(|sample| sample.total);
    Some(Figures {
        launches: usual_count(launches),
        median: typical.map(|typical| typical.median),
        total: noise::median(totals).filter(|_| measured.is_complete && measured.quantity.adds_up),
        status: measured.status,
    })
}
