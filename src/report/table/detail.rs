//! A block for each kernel, with its time first and its counters and variants below.

use crate::model::counter::{Status, Value};
use crate::report::builds::Builds;
use crate::report::layout::Align::{Left, Right};
use crate::report::layout::{Footnotes, Grid};
use crate::report::ranking::{Entry, Selection};
use crate::report::summary::{Grouping, KernelTotals, Summary};
use crate::report::totals::{Total, Totals};
use crate::report::{headings, limit, text};
use std::io::{self, Write};

/// A kernel's builds and sizes get their own counters up to this many, and only their time beyond.
const VARIANTS_IN_FULL: usize = 4;
const VARIANTS_SHOWN: usize = 8;

pub fn write(
    kernels: &[KernelTotals<'_>],
    summary: &Summary,
    builds: &Builds,
    selection: &Selection,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut notes = Footnotes::default();
    for kernels in KernelTotals::by_device(kernels) {
        let entries = selection.ranked(selection.entries(kernels, summary, builds));
        if entries.is_empty() {
            continue;
        }
        writeln!(out, "\n{}", text::wrapped("Device: ", &kernels[0].device.name))?;
        let grid = Grid::new([
            ("kernel / counter", Left),
            ("launches", Right),
            ("total", Right),
            ("median", Right),
            ("spread", Right),
            ("min", Right),
            ("max", Right),
            ("scope", Left),
            ("status", Left),
        ]);
        let mut table = Table { grid, notes: &mut notes };
        for (index, entry) in entries.iter().take(selection.top.unwrap_or(usize::MAX)).enumerate() {
            if index > 0 {
                table.grid.row([""]);
            }
            table.entry(entry);
            if selection.grouping == Grouping::Name && entry.variant.is_none() {
                table.variants(&selection.ranked(Entry::of_variants(entry.kernel, summary, builds)));
            }
        }
        table.grid.flush(out)?;
    }
    notes.write(out)
}

struct Table<'a> {
    grid: Grid,
    notes: &'a mut Footnotes,
}

impl Table<'_> {
    fn entry(&mut self, entry: &Entry<'_>) {
        let totals = entry.totals();
        self.time([entry.kernel.name, &entry.label].join("  ").trim_end(), &totals);
        self.first_launches(&totals);
        self.counters("  ", entry.kernel, &totals);
        if let Some(limit) = limit::of(entry.kernel).filter(|_| entry.label.is_empty()) {
            self.grid.row([format!("  {limit}")]);
        }
    }

    fn variants(&mut self, variants: &[Entry<'_>]) {
        for entry in variants.iter().take(VARIANTS_SHOWN) {
            let totals = entry.totals();
            self.time(&format!("  > {}", entry.label), &totals);
            if variants.len() <= VARIANTS_IN_FULL {
                self.counters("      ", entry.kernel, &totals);
            }
        }
        // How many variants remain is not known if a bounded summary has added some together.
        if let rest @ 1.. = variants.iter().skip(VARIANTS_SHOWN).map(Entry::launches).sum::<u64>() {
            let rest = text::launches(rest);
            self.grid.row([format!("  > and {rest} of other builds or sizes: --by variant lists all")]);
        }
    }

    fn time(&mut self, title: &str, totals: &Totals) {
        let cells = [title.to_owned(), text::grouped(totals.launches)];
        self.grid.row(cells.into_iter().chain(figures(&totals.time, "ns")));
    }

    /// Shown only where they stand out from the rest.
    fn first_launches(&mut self, totals: &Totals) {
        let medians = totals.first_time.values.median().zip(totals.time.values.median());
        if medians.is_some_and(|(first, all)| first > 2.0 * all) {
            let note =
                "a first launch may include compilation, and is in the totals; --skip-first leaves it out";
            let cells =
                [self.notes.mark("  of which first", Some(note)), text::grouped(totals.first_launches)];
            self.grid.row(cells.into_iter().chain(figures(&totals.first_time, "ns")));
        }
    }

    fn counters(&mut self, indent: &str, kernel: &KernelTotals<'_>, totals: &Totals) {
        let counters = kernel.device.counters.iter().zip(&totals.counters);
        for (counter, total) in counters.filter(|(counter, _)| !headings::repeats_time(counter)) {
            let status = match (total.status, total.fraction()) {
                (Status::Scaled, Some(fraction)) => format!("scaled ({:.0}%)", fraction * 100.0),
                (status, _) => self.notes.mark(status.name(), total.reason().as_deref()),
            };
            let name = [format!("{indent}{}", counter.name), String::new()];
            let trust = [counter.scope.name().to_owned(), status];
            self.grid.row(name.into_iter().chain(figures(total, &counter.unit)).chain(trust));
        }
    }
}

fn figures(total: &Total, unit: &str) -> [String; 5] {
    let shown = |value: Option<Value>| value.map_or("-".to_owned(), |value| text::quantity(value, unit));
    let values = &total.values;
    let [median, min, max] =
        [values.median(), values.min(), values.max()].map(|value| shown(value.map(Value::Real)));
    [shown(total.value()), median, text::spread(values), min, max]
}
