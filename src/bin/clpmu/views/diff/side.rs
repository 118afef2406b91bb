//! One side of a comparison: the few figures that are kept of each of its runs.

use clpmu::model::counter::{Rollup, Status, Value};
use clpmu::model::event::{Heading, Variant};
use clpmu::report::{Distribution, KernelTotals, Run, Running, Total, VariantTotals, headings};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

/// Less than this is the loading of a cached kernel, which leaves the counters nearly as they are.
const COMPILATION_NS: f64 = 1e6;

/// A kernel's time, or one of its counters.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Quantity {
    pub name: String,
    pub unit: String,
    /// Whether it is the launches' time. A metric may have the same name.
    pub is_time: bool,
    /// False for rates and ratios.
    pub adds_up: bool,
    /// How many counters of this name the device lists ahead of it.
    pub occurrence: usize,
}

/// A quantity of one variant in one run.
#[derive(Clone, Copy)]
pub struct Sample {
    /// How many values are behind the quartiles.
    pub count: u64,
    /// Of the launches that are free of compilation, if there are any.
    pub quartiles: [f64; 3],
    /// The sum over all launches, as if the first had been like the others.
    pub total: f64,
    /// Whether any part of the values may be compilation.
    pub may_be_compilation: bool,
}

/// A quantity of one kernel.
pub struct Measured {
    pub quantity: Quantity,
    pub status: Status,
    /// Whether every launch has a value. Otherwise the rest need not be typical, and nothing is compared.
    pub is_complete: bool,
    /// For each run that has the kernel, the median of all its launches.
    pub medians: Vec<f64>,
    /// For each run, the sum of its samples' totals. Runs at the end that lack the kernel are left out.
    pub totals: Vec<f64>,
    /// For each variant, a sample from each run that has it.
    pub samples: HashMap<Option<Variant>, Vec<Sample>>,
}

/// One variant of a kernel.
#[derive(Default)]
pub struct VariantRuns {
    pub label: String,
    /// The settings that tell its build from the kernel's others.
    pub options: String,
    /// All the settings of its build, if they are known.
    pub settings: Option<Vec<Arc<str>>>,
    /// Its launches in each run that has it.
    pub launches: Vec<u64>,
}

/// One kernel on one device.
#[derive(Default)]
pub struct KernelRuns {
    pub name: String,
    pub device: String,
    pub is_interval: bool,
    /// Whether a GPU's own stamps time it.
    pub is_on_gpu: bool,
    /// Its launches in each run that has it.
    pub launches: Vec<u64>,
    pub variants: BTreeMap<Option<Variant>, VariantRuns>,
    /// Its time, and then its counters.
    pub measured: Vec<Measured>,
}

/// The runs from before a change, or from after it.
#[derive(Default)]
pub struct Side {
    pub runs: usize,
    pub kernels: Vec<KernelRuns>,
    /// By name, device and how many came before it in its run: a device may have had several lists of counters.
    places: HashMap<(String, String, usize), usize>,
}

impl Side {
    /// Adds a run, whose summary should keep every variant.
    pub fn add(&mut self, run: &Run) {
        let kernels = run.summary.kernels();
        let has_suspects = kernels.iter().any(|kernel| Running::of_kernel(kernel).suspects > 0);
        let mut occurrences = HashMap::<_, usize>::new();
        for kernel in &kernels {
            let (name, device) = (kernel.name.to_owned(), kernel.device.name.clone());
            let occurrence = occurrences.entry((kernel.name, &kernel.device.name)).or_default();
            let place =
                *self.places.entry((name.clone(), device.clone(), *occurrence)).or_insert_with(|| {
                    let is_on_gpu = kernel.is_on_gpu();
                    let is_interval = kernel.is_interval;
                    self.kernels.push(KernelRuns {
                        name,
                        device,
                        is_interval,
                        is_on_gpu,
                        ..KernelRuns::default()
                    });
                    self.kernels.len() - 1
                });
            *occurrence += 1;
            self.kernels[place].add_variants(run, kernel);
            self.kernels[place].add_quantities(self.runs, kernel, has_suspects);
        }
        self.runs += 1;
    }

    /// The devices on which kernels ran.
    pub fn devices(&self) -> BTreeSet<&str> {
        self.kernels
            .iter()
            .filter(|kernel| !kernel.is_interval)
            .map(|kernel| kernel.device.as_str())
            .collect()
    }
}

impl KernelRuns {
    fn add_variants(&mut self, run: &Run, kernel: &KernelTotals<'_>) {
        self.launches.push(kernel.totals.launches);
        let labels = run.labels(kernel);
        for (variant, totals) in kernel.split_variants() {
            let build = variant.unwrap_or_default().build;
            let runs = self.variants.entry(variant).or_insert_with(|| VariantRuns {
                label: labels.of(variant),
                options: labels.options(build).to_owned(),
                settings: run.builds.settings(build).map(<[_]>::to_vec),
                launches: Vec::new(),
            });
            runs.launches.push(totals.launches());
        }
    }

    fn add_quantities(&mut self, run: usize, kernel: &KernelTotals<'_>, has_suspects: bool) {
        let counters = &kernel.device.counters;
        let time = self.measured_for(time_quantity(), &kernel.totals.time);
        let mut places = Vec::new();
        for index in (0..counters.len()).filter(|&index| !headings::repeats_time(&counters[index])) {
            let quantity = counter_quantity(&counters[index], &counters[..index]);
            places.push((index, self.measured_for(quantity, &kernel.totals.counters[index])));
        }
        for (variant, totals) in kernel.split_variants() {
            let running = Running::of(kernel, totals);
            // Where other kernels' first launches stand out, so may one that has no later launch.
            let is_doubtful = totals.later().is_none() && has_suspects && !kernel.is_on_gpu();
            let (values, sum) = match running.is_all_suspect() {
                true => (totals.first_running_times(), running.suspected_ns),
                false => (&running.values, running.known_ns),
            };
            self.measured[time].add(run, variant, sample(values, sum, is_doubtful));
            let is_doubtful =
                is_doubtful || (totals.later().is_none() && running.compiled_ns > COMPILATION_NS);
            let settled = totals.settled(counters);
            for &(index, place) in &places {
                let total = &settled.counters[index];
                self.measured[place].add(
                    run,
                    variant,
                    sample(&total.values, scaled(total, totals), is_doubtful),
                );
            }
        }
    }

    /// Notes a run's `total` of `quantity`, and gives the quantity's place.
    fn measured_for(&mut self, quantity: Quantity, total: &Total) -> usize {
        let place = self.measured.iter().position(|known| known.quantity == quantity).unwrap_or_else(|| {
            let (medians, totals, samples) = Default::default();
            self.measured.push(Measured {
                quantity,
                status: total.status,
                is_complete: true,
                medians,
                totals,
                samples,
            });
            self.measured.len() - 1
        });
        let measured = &mut self.measured[place];
        measured.status = measured.status.max(total.status);
        measured.is_complete &= total.value().is_some();
        measured.medians.extend(total.values.median());
        place
    }
}

impl Measured {
    fn add(&mut self, run: usize, variant: Option<Variant>, sample: Option<Sample>) {
        self.totals.resize(run + 1, 0.0);
        self.totals[run] += sample.map_or(0.0, |sample| sample.total);
        self.samples.entry(variant).or_default().extend(sample);
    }
}

fn time_quantity() -> Quantity {
    Quantity { name: "time".into(), unit: "ns".into(), is_time: true, adds_up: true, occurrence: 0 }
}

fn counter_quantity(counter: &Heading, ahead: &[Heading]) -> Quantity {
    Quantity {
        name: counter.name.clone(),
        unit: counter.unit.clone(),
        is_time: false,
        adds_up: counter.rollup == Rollup::Sum && counter.formula.is_none(),
        occurrence: ahead.iter().filter(|other| other.name == counter.name).count(),
    }
}

fn sample(values: &Distribution, total: f64, may_be_compilation: bool) -> Option<Sample> {
    Some(Sample { count: values.count(), quartiles: values.quartiles()?, total, may_be_compilation })
}

/// The sum of the `settled` launches, scaled up to all of the variant's.
fn scaled(settled: &Total, variant: &VariantTotals) -> f64 {
    settled.value().map_or(0.0, Value::as_f64) / settled.measured.max(1) as f64 * variant.launches() as f64
}
