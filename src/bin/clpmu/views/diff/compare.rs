//! Every figure of two sides, with its verdict: variant by variant, kernel by kernel, and in total.

use super::change::{Change, Figures, KernelChanges, Level};
use super::noise::{Rise, Typical};
use super::pairing::{self, Pair, either};
use super::side::{KernelRuns, Quantity, Side};
use super::subject::{Subject, Whole, kernel_figures, variant_figures, wholes};
use super::verdict::{Evidence, Rules, Verdict};
use clpmu::model::event::Variant;
use clpmu::report::DeviceNames;
use std::collections::{BTreeSet, HashMap};

/// All that changed.
pub struct Comparison<'a> {
    pub sides: [&'a Side; 2],
    pub rules: &'a Rules,
    /// For each quantity that adds up, all kernels together.
    pub totals: Vec<Change<'a>>,
    /// The costliest first, and new ones last.
    pub kernels: Vec<KernelChanges<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn of(sides: [&'a Side; 2], rules: &'a Rules) -> Self {
        let mut comparison = Self { sides, rules, totals: Vec::new(), kernels: Vec::new() };
        let mut prepared = Vec::new();
        for (device, kernel) in pairing::kernels(sides) {
            let variants = pairing::variants(kernel);
            let quantities = pairing::quantities(kernel).into_iter();
            let subjects =
                Vec::from_iter(quantities.map(|pair| Subject::of(sides, rules, kernel, &variants, pair)));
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

    /// `subjects` are the kernel's time and then its counters, and `wholes` what all kernels had of each before.
    fn judge_kernel(
        &self,
        kernel: Pair<&'a KernelRuns>,
        variants: &[Pair<Option<Variant>>],
        subjects: &[Subject<'a>],
        wholes: &HashMap<&Quantity, f64>,
    ) -> KernelChanges<'a> {
        let (rules, any) = (self.rules, either(kernel));
        let rows = variants.iter().map(|_| Vec::new()).collect();
        let mut changes = KernelChanges { name: &any.name, device: "", own: Vec::new(), variants: rows };
        let whole_of =
            |subject: &Subject<'_>| wholes.get(&either(subject.measured).quantity).copied().unwrap_or(0.0);
        let least_time = rules.floor / 100.0 * whole_of(&subjects[0]);
        for subject in subjects.iter().filter(|subject| rules.compares(&either(subject.measured).quantity)) {
            let mut own = self.judge_total(kernel, subject, whole_of(subject));
            let (quantity, is_total_worse) = (own.quantity, own.verdict == Verdict::Worse);
            let least_amount = rules.least_amount(quantity, whole_of(subject), any.is_on_gpu);
            for (place, (variant, &typical)) in variants.iter().zip(&subject.typical).enumerate() {
                // A ratio has no total, so its variant's time says whether it matters.
                let mut times = subjects[0].typical[place].iter().flatten();
                let is_small =
                    !quantity.adds_up && times.all(|time| time.median * time.launches[1] < least_time);
                let (mut verdict, proven_percent) = match typical {
                    [Some(before), Some(after)] if rules.judges(quantity) && !any.is_interval => rules.judge(
                        &launch_evidence(before, after),
                        if is_small { f64::INFINITY } else { least_amount },
                    ),
                    _ => (Verdict::Unjudged, None),
                };
                // Launches may move between variants, so more of one are worse only if the kernel's total is.
                if is_total_worse && rules.counts(Rise::of_total(typical[0], typical[1]), least_amount) {
                    verdict = Verdict::Worse;
                }
                if verdict.fails() || !quantity.adds_up {
                    own.verdict = own.verdict.max(verdict);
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
                    verdict,
                    proven_percent,
                });
            }
            changes.own.push(own);
        }
        changes
    }

    fn judge_total(&self, kernel: Pair<&KernelRuns>, subject: &Subject<'a>, whole: f64) -> Change<'a> {
        let (rules, any, quantity) = (self.rules, either(kernel), &either(subject.measured).quantity);
        let least_amount = rules.least_amount(quantity, whole, any.is_on_gpu);
        let sides = [0, 1].map(|side| kernel_figures(kernel[side]?, subject, side));
        let (verdict, proven_percent) = match sides.map(|side| side.and_then(|side| side.median)) {
            _ if !rules.judges(quantity) || any.is_interval => (Verdict::Unjudged, None),
            [Some(_), None] => (Verdict::Missing, None),
            _ if !subject.is_comparable || !quantity.adds_up => (Verdict::Unjudged, None),
            [Some(_), _] => rules.judge(&subject.sum.evidence(), least_amount),
            // Any new kernel is an infinite rise on itself, so it is held against all the others.
            [None, _] => {
                rules.judge(&subject.sum.evidence(), least_amount.max(rules.threshold / 100.0 * whole))
            }
        };
        Change { level: Level::Kernel, quantity, variant: "", sides, verdict, proven_percent }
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

fn launch_evidence(before: Typical, after: Typical) -> Evidence {
    let launches = after.launches[1];
    Evidence {
        seen: Rise::between(launches * before.median, launches * after.median),
        rises: vec![Rise::of_each_launch(before, after)],
        falls: vec![Rise::of_each_launch(after, before)],
    }
}
