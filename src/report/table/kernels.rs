//! One line for each of a device's costliest kernels, and one for the rest.

use super::columns::{self, Column, Name, Need};
use super::footer::Footer;
use crate::model::counter::{Scope, Status};
use crate::model::event::Device;
use crate::report::distribution::Distribution;
use crate::report::ranking::{Entry, Selection, SortKey};
use crate::report::running::Running;
use crate::report::summary::Grouping;
use crate::report::totals::{Total, Totals};
use crate::report::{headings, limit, text};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{self, Write};

/// Counters of the default sets that say least about a kernel.
const MINOR: [&str; 4] =
    ["context-switches", "sm__inst_executed.sum", "gr__ctas_launched.sum", "sm__ctas_launched.sum"];
/// Compilation is mentioned if it took this share of the kernels' time, and so shows in their counters.
const NOTICEABLE_COMPILATION: f64 = 0.05;

/// The kernels or variants of one device.
pub struct KernelTable<'a> {
    /// In order.
    pub entries: Vec<Entry<'a>>,
    device: &'a Device,
    /// The time of all devices' kernels.
    whole_ns: f64,
    selection: &'a Selection,
}

impl<'a> KernelTable<'a> {
    pub fn new(entries: Vec<Entry<'a>>, whole_ns: f64, selection: &'a Selection) -> Option<Self> {
        Some(Self { device: entries.first()?.kernel.device, entries, whole_ns, selection })
    }

    /// Writes the first `top` entries.
    pub fn write(&self, top: usize, footer: &mut Footer, out: &mut dyn Write) -> io::Result<()> {
        // One line for the rest would take the room of the last kernel.
        let top = if self.selection.top.is_none() && self.entries.len() - 1 == top { top + 1 } else { top };
        let (shown, rest) = self.entries.split_at(top.min(self.entries.len()));
        let name =
            |entry: &Entry<'_>| Name { name: entry.kernel.name.to_owned(), label: entry.label.clone() };
        let mut names = Vec::from_iter(shown.iter().map(name));
        let sums = self.sums(rest, footer);
        names.extend(sums.iter().map(|(name, ..)| Name { name: name.clone(), label: String::new() }));

        let mut all = self.time_columns(shown, &sums);
        let totals = Vec::from_iter(shown.iter().map(Entry::totals));
        let (counters, scopes) = self.counter_columns(&totals, footer);
        all.extend(counters);
        let verdicts = Vec::from_iter(totals.iter().map(|totals| limit::word(&self.device.counters, totals)));
        if verdicts.iter().any(Option::is_some) {
            all.push(Column::new(
                "bound by",
                Need::First,
                verdicts.iter().map(|word| word.unwrap_or("-").to_owned()),
            ));
        }
        let scopes = Vec::from_iter(scopes.into_iter().map(Scope::name)).join(", ");
        let scopes = if scopes.is_empty() { scopes } else { format!(" (scope: {scopes})") };
        writeln!(out, "\n{}", text::wrapped("Device: ", &format!("{}{scopes}", self.device.name)))?;
        footer.left_out.extend(columns::write(&names, all, out)?);
        footer.has_more_rows |= !rest.is_empty();
        footer.has_variants |=
            self.selection.grouping == Grouping::Name && shown.iter().any(|entry| entry.variant.is_none());
        Ok(())
    }

    /// The name, launches and time of each line that stands for several entries.
    fn sums(&self, rest: &[Entry<'_>], footer: &mut Footer) -> Vec<(String, u64, Running)> {
        let time_of = |entries: &[Entry<'_>]| {
            let mut sum = Running::default();
            entries.iter().for_each(|entry| sum.merge_sums(&entry.running));
            sum
        };
        let (mut sums, all) = (Vec::new(), time_of(&self.entries));
        if !rest.is_empty() {
            let noun = if self.selection.grouping == Grouping::Name { "more kernel" } else { "more variant" };
            sums.push((
                text::counted(rest.len() as u64, noun),
                rest.iter().map(Entry::launches).sum(),
                Running { suspects: 0, ..time_of(rest) },
            ));
        }
        if all.suspects > 0 {
            let extra = Running { known_ns: all.suspected_ns, ..Running::default() };
            sums.push(("(first launches)".to_owned(), all.suspects, extra));
            footer.remark(
                "(first launches) is what those took beyond later ones, to compile or to touch new memory."
                    .to_owned(),
            );
        }
        let has_counters = self.device.counters.iter().any(|counter| !headings::repeats_time(counter));
        if has_counters && all.compiled_ns + all.suspected_ns > NOTICEABLE_COMPILATION * all.known_ns {
            footer.remark(
                "Compiling is in the counters but not in the times; --skip-first leaves it out of both."
                    .to_owned(),
            );
        }
        if all.untimed > 0 {
            footer.remark(format!("> leaves out {} with no time.", text::counted(all.untimed, "launch")));
        }
        sums
    }

    fn time_columns(&self, shown: &[Entry<'_>], sums: &[(String, u64, Running)]) -> Vec<Column> {
        let lines = || {
            let entries =
                shown.iter().map(|entry| (entry.launches(), &entry.running, entry.kernel.is_interval));
            entries.chain(sums.iter().map(|(_, launches, running)| (*launches, running, false)))
        };
        let total = |launches, running: &Running| match running.untimed {
            0 if running.is_all_suspect() => format!("<{}", text::duration(running.suspected_ns)),
            0 => text::duration(running.known_ns),
            untimed if untimed == launches => "-".to_owned(),
            _ => format!(">{}", text::duration(running.known_ns)),
        };
        let share = |launches, running: &Running, is_interval| match is_interval
            || running.untimed == launches
            || running.is_all_suspect()
        {
            true => "-".to_owned(),
            false => text::share(running.known_ns, self.whole_ns),
        };
        let each = |figure: fn(&Distribution) -> Option<f64>| {
            shown
                .iter()
                .map(move |entry| figure(&entry.running.values).map_or("-".to_owned(), text::duration))
        };
        let need =
            |key, rank| if self.selection.sort == Some(key) { Need::First } else { Need::Optional(rank) };
        vec![
            Column::new("launches", Need::First, lines().map(|(launches, ..)| text::grouped(launches))),
            Column::new("time", Need::First, lines().map(|(launches, running, _)| total(launches, running))),
            Column::new(
                "share",
                Need::First,
                lines().map(|(launches, running, is_interval)| share(launches, running, is_interval)),
            ),
            Column::new("median", Need::First, each(Distribution::median)),
            Column::new("min", need(SortKey::Min, 1), each(Distribution::min)),
            Column::new("max", need(SortKey::Max, 1), each(Distribution::max)),
            Column::new(
                "spread",
                need(SortKey::Spread, 3),
                shown.iter().map(|entry| text::spread(&entry.running.values)),
            ),
        ]
    }

    /// A column for each counter that has a value, and their scopes. The others get a remark.
    fn counter_columns(
        &self,
        totals: &[Cow<'_, Totals>],
        footer: &mut Footer,
    ) -> (Vec<Column>, BTreeSet<Scope>) {
        let counters = &self.device.counters;
        let sorted_by = self.selection.sort.as_ref().and_then(|key| key.counter_of(self.device));
        let inputs = Vec::from_iter(
            counters.iter().flat_map(|counter| &counter.formula).flat_map(|formula| formula.inputs()),
        );
        let (mut columns, mut scopes, mut absent) =
            (Vec::new(), BTreeSet::new(), Vec::<(String, Vec<&str>)>::new());
        for (index, (counter, title)) in counters.iter().zip(headings::distinct(counters)).enumerate() {
            let own = || totals.iter().map(move |totals| &totals.counters[index]);
            let Some(first) = own().next().filter(|_| !headings::repeats_time(counter)) else { continue };
            if own().all(|total| total.value().is_none() && total.cause() == first.cause()) {
                let reason = format!("{}: {}", first.status.name(), first.cause().unwrap_or_default());
                match absent.iter_mut().find(|(known, _)| *known == reason) {
                    Some((_, names)) => names.push(&counter.name),
                    None => absent.push((reason, vec![&counter.name])),
                }
                continue;
            }
            let need = match counter.name.as_str() {
                _ if sorted_by == Some(index) => Need::First,
                name if MINOR.contains(&name) => Need::Optional(2),
                name if inputs.iter().any(|input| **input == *name) => Need::Optional(0),
                _ => Need::Somewhere,
            };
            let cells = own().map(|total| cell(total, &counter.unit, footer));
            columns.push(Column::of_counter(&counter.name, &title, need, cells));
            scopes.insert(counter.scope);
        }
        absent.iter().for_each(|(reason, names)| footer.remark(format!("{}: {reason}", listed(names))));
        (columns, scopes)
    }
}

fn cell(total: &Total, unit: &str, footer: &mut Footer) -> String {
    let Some(value) = total.value() else {
        return footer
            .notes
            .mark(if total.status == Status::Lost { "lost" } else { "-" }, total.cause().as_deref());
    };
    let (mark, meaning) = match total.status {
        Status::Scaled => ("~", "scaled: counted for part of the time"),
        Status::Interpolated => ("~", "interpolated: it has a share of a sample that also covers other work"),
        Status::Overlapped => ("*", "overlapped: other work ran at the same time, and may be included"),
        _ => return text::quantity(value, unit),
    };
    footer.remark(format!("{mark} is {meaning}."));
    format!("{mark}{}", text::quantity(value, unit))
}

/// As many of `names` as fit a line.
fn listed(names: &[&str]) -> String {
    let fitting = (1..=names.len())
        .take_while(|&count| names[..count].join(", ").len() < text::PAGE_WIDTH)
        .count()
        .max(1);
    match names.len() - fitting {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..fitting].join(", ")),
    }
}
