//! The timeline as its template and its script take it.

use super::bars::Bar;
use super::details::Details;
use super::subjects::Detail;
use super::{OTHERS, ProcessTracks, Timeline};
use crate::views::html::name::Name;
use crate::views::html::palette::{OTHER_KERNELS, Palette};
use crate::views::track::Owner;
use askama::Template;
use clpmu::model::counter::Value;
use clpmu::model::event::Direction;
use clpmu::report::{KernelTotals, Run, text};
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;

#[derive(Template)]
#[template(path = "timeline.html", config = "src/bin/clpmu/views/html/askama.toml")]
pub struct Plot<'a> {
    /// JSON for `timeline.js`: the length, the names and the subjects.
    run: String,
    processes: Vec<ProcessPlot<'a>>,
    has_several_devices: bool,
    legend: Vec<(&'static str, Name)>,
    notes: Vec<String>,
}

struct ProcessPlot<'a> {
    name: String,
    tracks: Vec<TrackPlot<'a>>,
}

struct TrackPlot<'a> {
    content: &'static str,
    owner: String,
    device: &'a str,
    rows: Vec<RowPlot<'a>>,
}

/// A row's bars, shown as a JSON array of arrays of numbers. See `barsOf` in `timeline.js`.
struct RowPlot<'a> {
    bars: &'a [Bar],
    origin: u64,
}

impl fmt::Display for RowPlot<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = self.origin;
        let packed = self.bars.iter().map(|bar| {
            let (delay, length) =
                (bar.start - std::mem::replace(&mut previous, bar.start), bar.end - bar.start);
            let mixed = u64::from(bar.has_other_subjects) + u64::from(!bar.is_mostly_its_subject());
            let all = [delay, length, bar.subject.into(), bar.amount, bar.events, bar.busy_ns, mixed];
            all[..if bar.events > 1 { 7 } else { 4 }].to_vec()
        });
        let mut json = serde_json::Serializer::new(Vec::new());
        serde::Serializer::collect_seq(&mut json, packed).map_err(|_| fmt::Error)?;
        out.write_str(&String::from_utf8_lossy(&json.into_inner()))
    }
}

impl ProcessTracks {
    /// The host whose monotonic clock its bars are on, or `None` if they are in real time.
    fn clock(&self) -> Option<&str> {
        self.start.is_none().then_some(&self.process.host)
    }
}

impl Timeline {
    pub fn plot(&self, run: &Run, kernels: &[KernelTotals<'_>], palette: &Palette<'_>) -> Option<Plot<'_>> {
        if self.is_empty() {
            return None;
        }
        let extents = self.extents();
        let mut processes =
            Vec::from_iter(self.processes.iter().filter(|process| !process.tracks.is_empty()));
        processes.sort_by_key(|tracks| (tracks.process.rank, tracks.start.map(|start| start.unix_ns)));
        let processes =
            processes.iter().map(|tracks| self.process_plot(tracks, extents[&tracks.clock()].start));
        let tracks = self.processes.iter().flat_map(|process| process.tracks.values());
        let devices = HashSet::<&String>::from_iter(tracks.flat_map(|track| &track.device));

        let details = Details::of(run, kernels);
        let subjects = self.subjects.all.iter().map(|subject| {
            let name = &*self.subjects.names[subject.name];
            let colour = if subject.activity == "kernel" { palette.colour(name) } else { subject.activity };
            let detail = details.describe(name, &subject.detail);
            let has_rate =
                matches!(subject.detail, Detail::Transfer(direction) if direction != Direction::Map);
            (subject.name, subject.activity, colour, text::printable(&detail).into_owned(), has_rate)
        });
        let data = serde_json::json!({
            "length": extents.values().map(|extent| extent.end - extent.start).max().unwrap_or(0).max(1),
            "names": Vec::from_iter(self.subjects.names.iter().map(|name| text::printable(name))),
            "subjects": Vec::from_iter(subjects),
        });
        Some(Plot {
            run: data.to_string(),
            processes: processes.collect(),
            has_several_devices: devices.len() > 1,
            legend: self.legend(palette),
            notes: self.notes(extents.len()),
        })
    }

    /// For each [clock](ProcessTracks::clock), the time from its first process's start to its last one's end.
    fn extents(&self) -> HashMap<Option<&str>, Range<u64>> {
        let mut extents = HashMap::<_, Range<u64>>::new();
        for process in &self.processes {
            let rows = process.tracks.values().flat_map(|track| track.rows.values());
            let bars = rows.flat_map(|&row| self.bars.row(row)).flat_map(|bar| [bar.start, bar.end]);
            let end = process.start.zip(process.end_ns).map(|(start, end)| start.to_unix_ns(end));
            let times = bars.chain(process.start.map(|start| start.unix_ns)).chain(end);
            let known = extents.remove(&process.clock());
            let whole = times
                .map(|time| time..time)
                .chain(known)
                .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
            extents.extend(whole.map(|whole| (process.clock(), whole)));
        }
        extents
    }

    fn process_plot<'a>(&'a self, process: &'a ProcessTracks, origin: u64) -> ProcessPlot<'a> {
        let tracks = process.tracks.iter().map(|(track, rows)| TrackPlot {
            content: track.content.name(),
            owner: match track.owner {
                Owner::Thread(OTHERS) => "further threads".to_owned(),
                Owner::Queue(OTHERS) => "further queues".to_owned(),
                owner => owner.to_string(),
            },
            device: rows.device.as_deref().unwrap_or_default(),
            rows: rows.rows.values().map(|&row| RowPlot { bars: self.bars.row(row), origin }).collect(),
        });
        let name = format!("{}: {}", process.process, process.process.command.join(" "));
        ProcessPlot { name, tracks: tracks.collect() }
    }

    fn legend(&self, palette: &Palette<'_>) -> Vec<(&'static str, Name)> {
        let mut legend = Vec::from_iter(palette.entries().map(|(colour, name)| (colour, Name::new(name))));
        let others = (palette.others() > 0).then(|| text::counted(palette.others() as u64, "other kernel"));
        let mixtures = self.bars.joined_within_ns().map(|_| "several kernels".to_owned());
        let neutral = Vec::from_iter(others.into_iter().chain(mixtures)).join(", or ");
        legend.extend((!neutral.is_empty()).then(|| (OTHER_KERNELS, Name::new(&neutral))));
        // The other tracks have one colour each, which their labels explain.
        let is_shown =
            |activity: &&str| self.subjects.all.iter().any(|subject| subject.activity == *activity);
        legend.extend(
            ["build", "wait"].into_iter().filter(is_shown).map(|activity| (activity, Name::new(activity))),
        );
        legend
    }

    fn notes(&self, clocks: usize) -> Vec<String> {
        let joined = self.bars.joined_within_ns().map(|ns| {
            let time = text::quantity(Value::Count(ns), "ns");
            format!("Events within {time} share a bar; the trace has every one.")
        });
        let apart =
            "Recordings of the first release have no common clock, so each of their hosts starts at 0.";
        joined.into_iter().chain((clocks > 1).then(|| apart.to_owned())).collect()
    }
}
