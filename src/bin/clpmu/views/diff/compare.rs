//! Every figure of two sides, with its verdict: variant by variant, kernel by kernel, and in total.

use super::noise::{self, Rise, Typical};
use super::pairing::{self, Pair, either};
use super::side::{KernelRuns, Measured, Quantity, Side};
use super::verdict::{Evidence, Rules, Verdict};
use clpmu::model::counter::Status;
use clpmu::model::event::Variant;
use clpmu::report::DeviceNames;
use std::collections::{BTreeSet, HashMap};

/// What a change is a change of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Total,
    Kernel,
    Variant,
}

/// One side of a change. Of several runs, each figure is the median run's.
#[derive(Clone, Copy)]
pub struct Figures {
    pub launches: u64,
    pub median: Option<f64>,
    pub total: Option<f64>,
    pub status: Status,
}

/// One quantity, before and after.
pub struct Change<'a> {
    pub level: Level,
    pub quantity: &'a Quantity,
    /// The label of a variant.
    pub variant: &'a str,
    pub sides: Pair<Figures>,
    /// A kernel fails if one of its variants does.
    pub verdict: Verdict,
    /// If it is worse in its own right, the rise in percent that noise cannot explain.
    pub proven_percent: Option<f64>,
}

impl Change<'_> {
    /// By how many percent a figure rose. A rise from 0 is infinite.
    pub fn percent(&self, figure: impl Fn(Figures) -> Option<f64>) -> Option<f64> {
        Some(Rise::between(figure(self.sides[0]?)?, figure(self.sides[1]?)?).percent())
    }

    pub fn status(&self) -> &'static str {
        match self.sides {
            [Some(before), Some(after)] => before.status.max(after.status).name(),
            [Some(_), None] => "removed",
            [None, _] => "added",
        }
    }
}

/// The changes of one kernel.
pub struct KernelChanges<'a> {
    pub name: &'a str,
    /// Empty unless a side has the kernel on several devices.
    pub device: &'a str,
    /// One for each quantity.
    pub own: Vec<Change<'a>>,
    /// The same for each variant.
    pub variants: Vec<Vec<Change<'a>>>,
}

impl KernelChanges<'_> {
    /// The kernel's name, and its device's if the kernel ran on several.
    pub fn subject(&self) -> String {
        if self.device.is_empty() {
            self.name.to_owned()
        } else {
            format!("{} on {}", self.name, self.device)
        }
    }
}

/// All that changed.
pub struct Comparison<'a> {
    pub sides: [&'a Side; 2],
    pub rules: &'a Rules,
    /// For each quantity that adds up, all kernels together.
    pub totals: Vec<Change<'a>>,
    /// The costliest first, and new ones last.
    pub kernels: Vec<KernelChanges<'a>>,
}

/// What goes into the verdict on a total.
#[derive(Clone, Default)]
struct Sum {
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

    fn usual(&self, side: usize) -> f64 {
        noise::median(self.runs[side].iter().copied()).unwrap_or(0.0)
    }

    fn evidence(&self) -> Evidence {
        let [before, after] = &self.runs;
        Evidence {
            seen: Rise::between(self.usual(0), self.usual(1)),
            rises: Vec::from_iter(Rise::of_sums(before, after).into_iter().chain([self.rise])),
            falls: Vec::from_iter(Rise::of_sums(after, before).into_iter().chain([self.fall])),
        }
    }
}

/// One quantity of one kernel, ready to be judged.
struct Subject<'a> {
    measured: Pair<&'a Measured>,
    /// For each pair of variants.
    typical: Vec<Pair<Typical>>,
    sum: Sum,
    /// Whether each side that has the kernel has a value for every launch.
    is_comparable: bool,
}

/// One quantity of all kernels.
struct Whole<'a> {
    quantity: &'a Quantity,
    sum: Sum,
    sides: Pair<Figures>,
    is_on_gpu: bool,
}

impl<'a> Comparison<'a> {
    pub fn of(sides: [&'a Side; 2], rules: &'a Rules) -> Self {
        let mut comparison = Self { sides, rules, totals: Vec::new(), kernels: Vec::new() };
        let mut prepared = Vec::new();
        for (device, kernel) in pairing::kernels(sides) {
            let variants = pairing::variants(kernel);
            let quantities = pairing::quantities(kernel).into_iter();
            let subjects = Vec::from_iter(quantities.map(|pair| comparison.subject(kernel, &variants, pair)));
            prepared.push((device, kernel, variants, subjects));
        }
        let kernels = prepared.iter().filter(|(_, kernel, ..)| !either(*kernel).is_interval);
        let wholes = wholes(kernels.map(|(_, kernel, _, subjects)| (*kernel, &subjects[..])));
        let amounts = HashMap::from_iter(wholes.iter().map(|whole| (whole.quantity, whole.sum.usual(0))));
        for (device, kernel, variants, subjects) in &prepared {
            let changes = comparison.judge_kernel(*kernel, variants, subjects, &amounts);
            comparison.kernels.push(KernelChanges { device, ..changes });
        }
        let compared = wholes.iter().filter(|whole| rules.compares(whole.quantity));
        comparison.totals = compared.map(|whole| comparison.judge_whole(whole)).collect();
        comparison
    }

    /// Whether the two sides ran on different models of device.
    pub fn devices_differ(&self) -> bool {
        let [before, after] =
            self.sides.map(|side| BTreeSet::from_iter(side.devices().into_iter().map(DeviceNames::model)));
        before != after
    }

    /// Whether any change fails.
    pub fn fails(&self) -> bool {
        self.kernels
            .iter()
            .flat_map(|kernel| &kernel.own)
            .chain(&self.totals)
            .any(|change| change.verdict.fails())
    }

    fn subject(
        &self,
        kernel: Pair<&KernelRuns>,
        variants: &[Pair<Option<Variant>>],
        measured: Pair<&'a Measured>,
    ) -> Subject<'a> {
        let typical_on = |side: usize, variant: &Pair<Option<Variant>>| {
            let (kernel, measured, variant) = (kernel[side]?, measured[side]?, variant[side]?);
            let assumed = self.rules.assumptions(&measured.quantity, kernel.is_on_gpu);
            let samples = measured.samples.get(&variant).filter(|_| measured.is_complete)?;
            Typical::of(samples, &kernel.variants[&variant].launches, self.sides[side].runs, assumed)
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
            sums.resize(self.sides[side].runs, 0.0);
        }
        let is_known =
            |side: usize| kernel[side].is_none() || measured[side].is_some_and(|found| found.is_complete);
        Subject { measured, typical, sum, is_comparable: is_known(0) && is_known(1) }
    }

    fn judge_kernel(
        &self,
        kernel: Pair<&'a KernelRuns>,
        variants: &[Pair<Option<Variant>>],
        subjects: &[Subject<'a>],
        wholes: &HashMap<&Quantity, f64>,
    ) -> KernelChanges<'a> {
        let (rules, name) = (self.rules, either(kernel).name.as_str());
        let rows = variants.iter().map(|_| Vec::new()).collect();
        let mut changes = KernelChanges { name, device: "", own: Vec::new(), variants: rows };
        let whole_of =
            |subject: &Subject<'_>| wholes.get(&either(subject.measured).quantity).copied().unwrap_or(0.0);
        // A ratio has no total, so its variant's time says whether it matters.
        let least_time = rules.floor / 100.0 * whole_of(&subjects[0]);
        let is_brief = |place: usize| {
            subjects[0].typical[place]
                .iter()
                .flatten()
                .all(|time| time.median * time.launches[1] < least_time)
        };
        for subject in subjects.iter().filter(|subject| rules.compares(&either(subject.measured).quantity)) {
            let quantity = &either(subject.measured).quantity;
            let is_judged = rules.judges(quantity) && !either(kernel).is_interval;
            let least_amount = rules.least_amount(quantity, whole_of(subject), either(kernel).is_on_gpu);
            let sides = [0, 1].map(|side| kernel_figures(kernel[side]?, subject, side));
            let (mut verdict, proven_percent) = match sides.map(|side| side.and_then(|side| side.median)) {
                _ if !is_judged => (Verdict::Unjudged, None),
                [Some(_), None] => (Verdict::Missing, None),
                _ if !subject.is_comparable || !quantity.adds_up => (Verdict::Unjudged, None),
                [Some(_), _] => rules.judge(&subject.sum.evidence(), least_amount),
                // Any new kernel is an infinite rise on itself, so it is held against all the others.
                [None, _] => rules.judge(
                    &subject.sum.evidence(),
                    least_amount.max(rules.threshold / 100.0 * whole_of(subject)),
                ),
            };
            for (place, (variant, &typical)) in variants.iter().zip(&subject.typical).enumerate() {
                let is_small = !quantity.adds_up && is_brief(place);
                let (own_verdict, proven_percent) = match typical {
                    [Some(before), Some(after)] if is_judged => rules.judge(
                        &launch_evidence(before, after),
                        if is_small { f64::INFINITY } else { least_amount },
                    ),
                    _ => (Verdict::Unjudged, None),
                };
                if own_verdict.fails() || (!quantity.adds_up && !verdict.fails()) {
                    verdict = verdict.max(own_verdict);
                }
                let runs = [0, 1].map(|side| kernel[side]?.variants.get(&variant[side]?));
                let sides = [0, 1].map(|side| {
                    variant_figures(
                        &runs[side]?.launches,
                        subject.measured[side]?,
                        variant[side]?,
                        typical[side],
                    )
                });
                let (level, variant) = (Level::Variant, either(runs).label.as_str());
                changes.variants[place].push(Change {
                    level,
                    quantity,
                    variant,
                    sides,
                    verdict: own_verdict,
                    proven_percent,
                });
            }
            changes.own.push(Change {
                level: Level::Kernel,
                quantity,
                variant: "",
                sides,
                verdict,
                proven_percent,
            });
        }
        changes
    }

    fn judge_whole(&self, Whole { quantity, sum, sides, is_on_gpu }: &Whole<'a>) -> Change<'a> {
        let sides = [0, 1].map(|side| {
            sides[side].map(|figures| Figures { total: figures.total.map(|_| sum.usual(side)), ..figures })
        });
        let is_judged = self.rules.judges(quantity)
            && sides.iter().all(|side| side.is_some_and(|side| side.total.is_some()));
        let (verdict, proven_percent) = match is_judged {
            true => {
                self.rules.judge(&sum.evidence(), self.rules.least_amount(quantity, sum.usual(0), *is_on_gpu))
            }
            false => (Verdict::Unjudged, None),
        };
        Change { level: Level::Total, quantity, variant: "", sides, verdict, proven_percent }
    }
}

fn wholes<'a: 'b, 'b>(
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

fn launch_evidence(before: Typical, after: Typical) -> Evidence {
    let launches = after.launches[1];
    Evidence {
        seen: Rise::between(launches * before.median, launches * after.median),
        rises: vec![Rise::of_each_launch(before, after)],
        falls: vec![Rise::of_each_launch(after, before)],
    }
}

fn usual_count(launches: &[u64]) -> u64 {
    noise::median(launches.iter().map(|&count| count as f64)).unwrap_or(0.0) as u64
}

fn kernel_figures(kernel: &KernelRuns, subject: &Subject<'_>, side: usize) -> Option<Figures> {
    let measured = subject.measured[side]?;
    Some(Figures {
        launches: usual_count(&kernel.launches),
        median: noise::median(measured.medians.iter().copied()).filter(|_| measured.is_complete),
        total: (measured.is_complete && measured.quantity.adds_up).then(|| subject.sum.usual(side)),
        status: measured.status,
    })
}

fn variant_figures(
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
