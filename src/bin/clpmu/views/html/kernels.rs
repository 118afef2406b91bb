//! A table of each device's kernels, which open to their variants.

use super::name::Name;
use super::palette::Palette;
use super::table::{Column, Figure, Group, Row, Table};
use clpmu::model::event::Device;
use clpmu::model::filter::KernelPatterns;
use clpmu::report::{KernelTotals, Run, Running, Totals, headings, limit, text};
use std::collections::BTreeSet;

/// The page has about this many rows of variants. Then each further kernel has only its [`COSTLIEST_VARIANTS`].
const MOST_VARIANTS: usize = 5000;
const COSTLIEST_VARIANTS: usize = 4;

pub fn tables(
    run: &Run,
    kernels: &[KernelTotals<'_>],
    shown: &KernelPatterns,
    palette: &Palette<'_>,
) -> Vec<Table> {
    let mut room = MOST_VARIANTS;
    let tables =
        KernelTotals::by_device(kernels).filter_map(|own| table(run, own, shown, palette, &mut room));
    let mut tables = Vec::from_iter(tables);
    // The page's subtitle names the device.
    if let [only] = &mut tables[..] {
        only.title.clear();
    }
    tables
}

/// The table of one device. `room` is how many more variants the page can take.
fn table(
    run: &Run,
    kernels: &[KernelTotals<'_>],
    shown: &KernelPatterns,
    palette: &Palette<'_>,
    room: &mut usize,
) -> Option<Table> {
    let device = kernels[0].device;
    let mut ranked = Vec::from_iter(kernels.iter().map(|kernel| (kernel, Running::of_kernel(kernel))));
    let cost =
        |(kernel, time): &(&KernelTotals<'_>, Running)| if kernel.is_interval { 0.0 } else { time.known_ns };
    ranked.sort_by(|left, right| cost(right).total_cmp(&cost(left)));
    let whole_ns: f64 = ranked.iter().map(cost).sum();
    ranked.retain(|(kernel, _)| shown.admit(kernel.name));

    let groups = ranked.iter().map(|(kernel, time)| {
        // Intervals cover the launches, so they are no part of the whole.
        let whole_ns = if kernel.is_interval { 0.0 } else { whole_ns };
        let row =
            Row { name: Name::new(kernel.name), figures: figures(device, &kernel.totals, time, whole_ns) };
        let mut group = Group::new(row, palette.colour(kernel.name));
        add_variants(&mut group, run, kernel, whole_ns, (*room).max(COSTLIEST_VARIANTS));
        *room = room.saturating_sub(group.variants.len());
        // A verdict's first words name the limit, and the rest explain it.
        let verdict = limit::of(kernel).and_then(|verdict| verdict.split(':').next());
        group.remarks.extend(verdict.map(str::to_owned));
        group
    });

    let titles = ["kernel", "share", "time", "launches", "median", "min", "max", "spread"].map(Column::from);
    let counters = device.counters.iter().zip(headings::distinct(&device.counters));
    let counters =
        counters.filter(|(counter, _)| !headings::repeats_time(counter)).map(|(counter, title)| Column {
            title,
            hint: format!("{}, with scope {}", counter.name, counter.scope.name()),
        });
    let columns = titles.into_iter().chain(counters).collect();
    let mut table = Table::new(columns, groups, &note(device, ranked.iter().map(|(_, time)| time)))?;
    table.title.clone_from(&device.name);
    Some(table)
}

/// Adds a row for each of the `most` costliest variants or, of a kernel that is being tuned, the fastest.
fn add_variants(group: &mut Group, run: &Run, kernel: &KernelTotals<'_>, whole_ns: f64, most: usize) {
    if kernel.is_interval {
        return;
    }
    let variants = kernel.split_variants().into_iter();
    let mut variants =
        Vec::from_iter(variants.map(|(key, totals)| (key, totals, Running::of(kernel, totals))));
    variants.sort_by(|left, right| right.2.known_ns.total_cmp(&left.2.known_ns));
    let is_tuned = kernel.has_many_trials();
    if is_tuned {
        let median = |time: &Running| time.values.median().unwrap_or(f64::INFINITY);
        variants.sort_by(|left, right| median(&left.2).total_cmp(&median(&right.2)));
    }
    let labels = run.labels(kernel);
    group.variants.extend(variants.iter().take(most).map(|(variant, totals, time)| Row {
        name: Name::new(&labels.of(*variant)),
        figures: figures(kernel.device, &totals.all(&kernel.device.counters), time, whole_ns),
    }));
    let at_least = if variants.iter().any(|(variant, ..)| variant.is_none()) { "at least " } else { "" };
    let shown = if variants.len() > most { format!("{most} of ") } else { String::new() };
    let count = text::counted(variants.len() as u64, "variant");
    group.remarks.extend((variants.len() > 1).then(|| format!("{shown}{at_least}{count}")));
    group.remarks.extend(is_tuned.then(|| "fastest first".to_owned()));
}

fn figures(device: &Device, totals: &Totals, time: &Running, whole_ns: f64) -> Vec<Figure> {
    let total = match time.total_ns() {
        Some(ns) => Figure::time(Some(ns)),
        None => Figure::total(&totals.time, "ns"),
    };
    let spread = text::spread(&time.values);
    let mut figures = vec![
        Figure::share(time.total_ns(), whole_ns),
        if time.suspects > 0 { total.marked("*", suspicion(time)) } else { total },
        Figure::count(totals.launches),
        Figure::time(time.values.median()),
        Figure::time(time.values.min()),
        Figure::time(time.values.max()),
        Figure::new(&spread, time.values.spread_percent().filter(|_| spread != "-")),
    ];
    let counters = device.counters.iter().zip(&totals.counters);
    figures.extend(counters.filter(|(counter, _)| !headings::repeats_time(counter)).map(
        |(counter, total)| {
            let figure = Figure::total(total, &counter.unit);
            if counter.unit == "%" { figure.with_bar() } else { figure }
        },
    ));
    figures
}

fn suspicion(time: &Running) -> String {
    let (launches, extra) = (text::counted(time.suspects, "first launch"), text::duration(time.suspected_ns));
    format!("Without {extra} that {launches} took beyond the median, probably to compile")
}

fn note<'a>(device: &Device, times: impl Iterator<Item = &'a Running> + Clone) -> String {
    let mut note = "Click a kernel for its variants, and a title to sort.".to_owned();
    let scopes = BTreeSet::from_iter(
        device
            .counters
            .iter()
            .filter(|counter| !headings::repeats_time(counter))
            .map(|counter| counter.scope.name()),
    );
    if !scopes.is_empty() {
        let scopes = Vec::from_iter(scopes).join(", ");
        note += &format!(" Counters are totals with scope {scopes}, and exact unless marked.");
        if times.clone().any(|time| time.compiled_ns > 0.0) {
            note += " They include compiling at first launches; the times do not.";
        }
    }
    if times.into_iter().any(|time| time.suspects > 0) {
        note += " * A slow first launch, which probably compiled, counts as a median one.";
    }
    note
}
