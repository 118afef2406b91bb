//! What people are shown of a comparison, as a table or as Markdown.

use super::change::{Change, Figures, KernelChanges, Level};
use super::compare::Comparison;
use super::noise::SEVERAL_RUNS;
use super::verdict::Verdict;
use clpmu::model::counter::Value;
use clpmu::report::{headings, text};
use std::cmp::Reverse;

/// Up to this many lines, every figure is listed.
const FULL_LINES: usize = 32;
/// Beyond that, this many of the costliest kernels are listed whatever their verdict.
const KERNELS_ALWAYS: usize = 8;
/// And this many kernels at most, and this many variants of each.
const KERNELS_AT_MOST: usize = 30;
const VARIANTS_AT_MOST: usize = 8;
/// A counter with a longer name goes by its heading.
const LONGEST_COUNTER_NAME: usize = 18;

/// The titles of [`Line::cells`], each on two lines.
pub const TITLES: [[&str; 2]; 8] = [
    ["", "launches"],
    ["median", "before"],
    ["", "after"],
    ["", "change"],
    ["total", "before"],
    ["", "after"],
    ["", "change"],
    ["", "verdict"],
];

/// One line of figures.
pub struct Line {
    /// 0 for a kernel, and one more for a variant and for a counter.
    pub depth: usize,
    /// Text from the recording.
    pub name: String,
    pub cells: [String; 8],
    pub fails: bool,
}

/// The lines to show, and a sentence on those that are left out.
pub fn lines(comparison: &Comparison<'_>, in_detail: bool) -> (Vec<Line>, Option<String>) {
    let mut kernels = Vec::from_iter(comparison.kernels.iter().filter(|kernel| !kernel.own.is_empty()));
    kernels.sort_by(|left, right| cost(&right.own).total_cmp(&cost(&left.own)));
    let mut kernels = Vec::from_iter(kernels.into_iter().enumerate());
    kernels.sort_by_key(|(_, kernel)| Reverse(importance(kernel)));
    let list = |kernels: &[(usize, &KernelChanges<'_>)], is_full: bool| {
        let mut lines = Vec::new();
        add_block(&mut lines, 0, "all kernels", &comparison.totals, is_full, false);
        kernels.iter().for_each(|(_, kernel)| add_kernel(&mut lines, kernel, is_full));
        lines
    };
    let full = list(&kernels, true);
    if in_detail || full.len() <= FULL_LINES {
        return (full, None);
    }
    let all = kernels.len();
    kernels.retain(|&(rank, kernel)| rank < KERNELS_ALWAYS || importance(kernel).is_some());
    let failing = kernels
        .iter()
        .skip(KERNELS_AT_MOST)
        .filter(|(_, kernel)| importance(kernel).is_some_and(Verdict::fails));
    let failing = failing.count();
    kernels.truncate(KERNELS_AT_MOST);
    let rest = match (all - kernels.len(), failing) {
        (0, _) => String::new(),
        (more, 0) => format!(", and {}, none of them worse", text::counted(more as u64, "more kernel")),
        (more, _) => format!(", and {}, {failing} of them worse", text::counted(more as u64, "more kernel")),
    };
    (list(&kernels, false), Some(format!("--detail lists every variant and counter{rest}.")))
}

fn cost(changes: &[Change<'_>]) -> f64 {
    let sides = changes.iter().take(1).flat_map(|change| change.sides).flatten();
    sides.filter_map(|side| side.total).fold(0.0, f64::max)
}

fn is_notable(change: &Change<'_>) -> bool {
    change.verdict >= Verdict::Better
}

fn importance(kernel: &KernelChanges<'_>) -> Option<Verdict> {
    let changes = kernel.own.iter().chain(kernel.variants.iter().flatten());
    changes.filter(|change| is_notable(change)).map(|change| change.verdict).max()
}

fn add_kernel(lines: &mut Vec<Line>, kernel: &KernelChanges<'_>, is_full: bool) {
    if let [only] = &kernel.variants[..] {
        // The variant's median is free of compilation, and the kernel's verdict knows of the launch count.
        let merged = only.iter().zip(&kernel.own).map(|(variant, own)| Change {
            verdict: own.verdict.max(variant.verdict.min(Verdict::Better)),
            ..*variant
        });
        return add_block(lines, 0, &kernel.subject(), &Vec::from_iter(merged), is_full, true);
    }
    add_block(lines, 0, &kernel.subject(), &kernel.own, is_full, false);
    let is_lone = |changes: &[Change<'_>]| changes[0].sides.iter().any(Option::is_none);
    let is_shown = |changes: &&Vec<Change<'_>>| {
        is_full || changes.iter().any(is_notable) || (is_lone(changes) && importance(kernel).is_some())
    };
    let mut variants = Vec::from_iter(kernel.variants.iter().filter(is_shown));
    variants.sort_by(|left, right| cost(right).total_cmp(&cost(left)));
    variants.sort_by_key(|changes| !changes.iter().any(|change| change.verdict.fails()));
    for changes in variants.into_iter().take(if is_full { usize::MAX } else { VARIANTS_AT_MOST }) {
        add_block(lines, 1, changes[0].variant, changes, is_full, true);
    }
}

/// The time goes on the line of the name, and each counter on one below.
fn add_block(
    lines: &mut Vec<Line>,
    depth: usize,
    name: &str,
    changes: &[Change<'_>],
    is_full: bool,
    has_median: bool,
) {
    let Some(first) = changes.first() else { return };
    let mut cells = if first.quantity.is_time { figures(first, has_median) } else { Default::default() };
    cells[0] = match first.sides.map(|side| text::grouped(side.map_or(0, |side| side.launches))) {
        [before, after] if before == after => after,
        [before, after] => format!("{before} → {after}"),
    };
    lines.push(Line {
        depth,
        name: name.to_owned(),
        cells,
        fails: first.quantity.is_time && first.verdict.fails(),
    });
    for change in changes.iter().filter(|change| !change.quantity.is_time) {
        let has_value = change.sides.iter().flatten().any(|side| side.median.or(side.total).is_some());
        // Where the time has changed, so have most counters, and they add nothing.
        let adds_news = is_notable(change) && (change.verdict != first.verdict || !first.quantity.is_time);
        if (is_full && has_value) || adds_news || std::ptr::eq(change, first) {
            let name = &change.quantity.name;
            let name = if name.len() > LONGEST_COUNTER_NAME { headings::short(name) } else { name.clone() };
            let cells = figures(change, has_median || !change.quantity.adds_up);
            lines.push(Line { depth: depth + 1, name, cells, fails: change.verdict.fails() });
        }
    }
}

fn figures(change: &Change<'_>, has_median: bool) -> [String; 8] {
    let three = |is_shown: bool, figure: fn(Figures) -> Option<f64>| {
        let shown = |value| text::quantity(Value::Real(value), &change.quantity.unit);
        let [before, after] = change.sides.map(|side| side.and_then(figure).map_or("-".to_owned(), shown));
        if is_shown {
            [before, after, change.percent(figure).map_or(String::new(), signed)]
        } else {
            Default::default()
        }
    };
    let [median_before, median_after, median_change] = three(has_median, |side| side.median);
    let [total_before, total_after, total_change] = three(change.quantity.adds_up, |side| side.total);
    let verdict = match (change.verdict, change.sides) {
        (Verdict::Unjudged, [None, _] | [_, None]) if change.level != Level::Total => change.status(),
        (verdict, _) => verdict.name(),
    };
    [
        String::new(),
        median_before,
        median_after,
        median_change,
        total_before,
        total_after,
        total_change,
        verdict.to_owned(),
    ]
}

fn signed(percent: f64) -> String {
    match percent {
        _ if !percent.is_finite() => "from 0".to_owned(),
        1e6.. => format!("×{:.0e}", percent / 100.0),
        900.0.. => format!("×{:.0}", 1.0 + percent / 100.0),
        _ if percent.abs() >= 99.95 => format!("{:+.0}%", percent.max(-1e6)),
        _ => format!("{percent:+.1}%"),
    }
}

/// The outcome, in one sentence.
pub fn conclusion(comparison: &Comparison<'_>) -> String {
    let count =
        |wanted| comparison.kernels.iter().filter(|kernel| importance(kernel) == Some(wanted)).count();
    let counts =
        [Verdict::Worse, Verdict::Missing, Verdict::Better].map(|verdict| (count(verdict), verdict.name()));
    let mut parts = Vec::from_iter(
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")),
    );
    if comparison.totals.iter().any(|total| total.verdict.fails()) {
        parts.push("the total is worse".to_owned());
    }
    let (kernels, threshold) =
        (text::counted(comparison.kernels.len() as u64, "kernel"), comparison.rules.threshold);
    let outcome =
        if parts.is_empty() { "no change that noise cannot explain".to_owned() } else { parts.join(", ") };
    let lacks_time = |change: &Change<'_>| {
        change.quantity.is_time && change.sides[0].is_some_and(|side| side.total.is_none())
    };
    let untimed = match comparison
        .kernels
        .iter()
        .flat_map(|kernel| &kernel.own)
        .filter(|change| lacks_time(change))
        .count()
    {
        0 => String::new(),
        count => format!(" The time of {count} cannot be compared, since launches from before have none."),
    };
    format!("Of {kernels}, at a threshold of {threshold}%: {outcome}.{untimed}")
}

/// What would settle the changes that are put down to noise, if there are any.
pub fn advice(comparison: &Comparison<'_>) -> Option<&'static str> {
    let mut changes = comparison
        .kernels
        .iter()
        .flat_map(|kernel| kernel.own.iter().chain(kernel.variants.iter().flatten()));
    match comparison.sides.iter().any(|side| side.runs < SEVERAL_RUNS) {
        true => changes.any(|change| change.verdict >= Verdict::Noise).then_some(
            "One run cannot show how much runs differ. Record five a side into new folders: old/1, new/1, ...",
        ),
        false => None,
    }
}
