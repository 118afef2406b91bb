//! A summary for people: a block for each kernel, with its time first and its counters below.

use super::Align::{Left, Right};
use super::{BuildNames, Footnotes, Grid, KernelTotals, Summary, Total, Totals, limit, text};
use crate::model::counter::{Status, Value};
use crate::model::event::Variant;
use std::io::{self, Write};

/// A kernel's builds and sizes get their own counters up to this many, and only their time beyond.
const VARIANTS_IN_FULL: usize = 4;
const VARIANTS_SHOWN: usize = 8;

pub fn write(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let mut notes = Footnotes::default();
    for kernels in summary.kernels().chunk_by(|left, right| std::ptr::eq(left.device, right.device)) {
        writeln!(out, "\n{}", text::wrapped("Device: ", &kernels[0].device.name))?;
        let grid = Grid::new([
            ("kernel / counter", Left),
            ("launches", Right),
            ("total", Right),
            ("median", Right),
            ("spread", Right),
            ("scope", Left),
            ("status", Left),
        ]);
        let mut table = Table { grid, notes: &mut notes, build_names: summary.build_names() };
        for (index, kernel) in kernels.iter().enumerate() {
            if index > 0 {
                table.grid.row([""]);
            }
            table.kernel(kernel);
        }
        table.grid.flush(out)?;
    }
    notes.write(out)
}

struct Table<'a> {
    grid: Grid,
    notes: &'a mut Footnotes,
    build_names: &'a BuildNames,
}

impl Table<'_> {
    fn kernel(&mut self, kernel: &KernelTotals<'_>) {
        self.time(kernel.name, &kernel.totals);
        self.first_launches(&kernel.totals);
        self.counters("  ", kernel, &kernel.totals);
        if let Some(limit) = limit::of(kernel) {
            self.grid.row([format!("  {limit}")]);
        }
        let mut variants = kernel.variants();
        let count = variants.len();
        if count == 1 {
            return;
        }
        let build_names = kernel.has_several_builds().then_some(self.build_names);
        for (variant, totals) in variants.by_ref().take(VARIANTS_SHOWN) {
            self.time(&format!("  > {}", describe(variant, build_names)), &totals);
            if count <= VARIANTS_IN_FULL {
                self.counters("      ", kernel, &totals);
            }
        }
        // How many variants remain is not known if a bounded summary has added some together.
        if let rest @ 1.. = variants.map(|(_, totals)| totals.launches).sum::<u64>() {
            let rest = text::launches(rest);
            self.grid.row([format!(
                "  > and {rest} of other builds or sizes: `clpmu stat --by variant --format csv` lists all"
            )]);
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
        for (counter, total) in kernel.device.counters.iter().zip(&totals.counters) {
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

fn figures(total: &Total, unit: &str) -> [String; 3] {
    let shown = |value: Option<Value>| value.map_or("-".to_owned(), |value| text::quantity(value, unit));
    let spread = total.values.spread_percent().map_or("-".to_owned(), |spread| format!("±{spread:.0}%"));
    [shown(total.value()), shown(total.values.median().map(Value::Real)), spread]
}

fn describe(variant: Option<Variant>, build_names: Option<&BuildNames>) -> String {
    let Some(variant) = variant else { return "later builds and sizes, together".to_owned() };
    let mut words = format!("size {}", text::work_size(variant.global));
    if variant.local != [0; 3] {
        words += &format!("/{}", text::work_size(variant.local));
    }
    if let Some(names) = build_names {
        words += &format!(", build {}", names.name(variant.build));
    }
    words
}
