//! Chrome's trace JSON, for Perfetto: a slice for each launch, transfer, build, wait and range, and counter tracks.

mod element;

use super::packing::Rows;
use super::track::{self, Content, Owner, Track};
use clpmu::model::counter::Span;
use clpmu::model::event::{Event, Launch, Process, Start};
use clpmu::report::{BuildNames, Cell, json, text};
use element::{Arguments, Element, Kind};
use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};
use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

/// A queue's kernels have its number as their `tid`. Other tracks are numbered from here.
const FIRST_OTHER_TID: u64 = 1_000_000;

/// Writes the events as they come. Time 0 is `origin_unix_ns`, which should be the first process's start:
/// viewers read times as floats, which would lose the nanoseconds of a date.
pub fn write(
    events: impl Iterator<Item = (Arc<Process>, Event)>,
    origin_unix_ns: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    json::write(out, |serializer| {
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("displayTimeUnit", "ns")?;
        document
            .serialize_entry("traceEvents", &Elements { events: RefCell::new(events), origin_unix_ns })?;
        Ok(SerializeMap::end(document)?)
    })
}

/// The array of elements. Serializing it uses up the events.
struct Elements<I> {
    events: RefCell<I>,
    origin_unix_ns: u64,
}

impl<I: Iterator<Item = (Arc<Process>, Event)>> Serialize for Elements<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut writer = Writer {
            elements: serializer.serialize_seq(None)?,
            origin_unix_ns: self.origin_unix_ns,
            pid: 0,
            other_tracks: 0,
            build_names: BuildNames::default(),
            current: Current::default(),
        };
        for (process, event) in &mut *self.events.borrow_mut() {
            if event.is_remark() {
                continue;
            }
            if !Arc::ptr_eq(&writer.current.process, &process) {
                writer.start_process(process)?;
            }
            writer.write(&event)?;
        }
        writer.elements.end()
    }
}

struct Writer<S> {
    elements: S,
    origin_unix_ns: u64,
    /// Real ids repeat across hosts, so the trace numbers processes in the order in which they come.
    pid: u64,
    other_tracks: u64,
    build_names: BuildNames,
    current: Current,
}

/// What is kept of the process that is being written.
#[derive(Default)]
struct Current {
    process: Arc<Process>,
    /// Its start, counted from the trace's origin.
    start: Option<Start>,
    /// Each track's rows, and the `tid` of each row.
    tracks: HashMap<Track, (Rows, Vec<u64>)>,
    first_device: Option<String>,
}

impl<S: SerializeSeq> Writer<S> {
    fn emit(&mut self, name: &str, kind: Kind<'_>, arguments: Arguments<'_>) -> Result<(), S::Error> {
        self.elements.serialize_element(&Element { pid: self.pid, name, kind, arguments })
    }

    fn start_process(&mut self, process: Arc<Process>) -> Result<(), S::Error> {
        let name = format!("{} ({process})", process.command.join(" "));
        (self.pid, self.current) = (self.pid + 1, Current { process, ..Current::default() });
        self.emit("process_name", Kind::Metadata { tid: 0 }, Arguments::of(&[("name", name.as_str().into())]))
    }

    fn write(&mut self, event: &Event) -> Result<(), S::Error> {
        if let Event::Started(start) = event {
            let unix_ns = start.unix_ns.saturating_sub(self.origin_unix_ns);
            self.current.start = Some(Start { unix_ns, ..*start });
        }
        if let Some((track, span)) = Track::of(event) {
            let stretch = self.stretch(span);
            let tid = self.place(track, track::device_of(event), stretch.clone())?;
            self.write_slice(event, tid, stretch)?;
        }
        match event {
            Event::Launch(launch) | Event::Interval(launch) => self.write_counts(launch),
            _ => Ok(()),
        }
    }

    fn stretch(&self, span: Span) -> Range<u64> {
        // A device's clock is mapped onto the host's, so a span can seem to begin before its process.
        let earliest = self.current.start.map_or(0, |start| start.monotonic_ns.saturating_sub(start.unix_ns));
        track::stretch(Span { start_ns: span.start_ns.max(earliest), ..span }, self.current.start)
    }

    /// The `tid` of the row of `track` that has room for `stretch`. A new row is named first.
    fn place(&mut self, track: Track, device: Option<&str>, stretch: Range<u64>) -> Result<u64, S::Error> {
        let (rows, tids) = self.current.tracks.entry(track).or_default();
        // A thread's slices nest by themselves.
        let row = if matches!(track.owner, Owner::Thread(_)) { 0 } else { rows.place(stretch) };
        if let Some(&tid) = tids.get(row) {
            return Ok(tid);
        }
        let tid = match (track.owner, track.content, row) {
            (Owner::Queue(queue), Content::Kernels, 0) if u64::from(queue) < FIRST_OTHER_TID => queue.into(),
            _ => {
                self.other_tracks += 1;
                FIRST_OTHER_TID + self.other_tracks
            }
        };
        tids.push(tid);
        // Viewers cut names short, so the device comes last.
        let mut name = track.owner.to_string();
        name.extend((track.content != Content::Kernels).then(|| format!(" {}", track.content.name())));
        name.extend((row > 0).then(|| format!(" (row {})", row + 1)));
        name.extend(device.map(|device| format!(" on {device}")));
        self.emit("thread_name", Kind::Metadata { tid }, Arguments::of(&[("name", name.as_str().into())]))?;
        Ok(tid)
    }

    fn build_name(&mut self, hash: u64) -> String {
        self.build_names.add(hash);
        self.build_names.name(hash)
    }

    fn write_slice(&mut self, event: &Event, tid: u64, stretch: Range<u64>) -> Result<(), S::Error> {
        let slice = |category| Kind::Slice { tid, category, stretch };
        match event {
            Event::Launch(launch) => {
                let variant = launch.kernel.variant;
                let [global, local] = [variant.global, variant.local].map(text::work_size);
                let build = self.build_name(variant.build);
                let cells = [
                    ("launch", launch.number.into()),
                    ("first", Cell::Flag(launch.first)),
                    ("compile_ns", Some(launch.compile_ns).filter(|&ns| ns > 0).into()),
                    ("global_size", global.as_str().into()),
                    ("local_size", local.as_str().into()),
                    ("build", build.as_str().into()),
                    ("range", launch.kernel.range.as_str().into()),
                ];
                let arguments = Arguments { cells: &cells, launch: Some(launch) };
                self.emit(&launch.kernel.name, slice("kernel"), arguments)
            }
            Event::Transfer(transfer) => {
                let cells = [
                    ("direction", transfer.direction.name().into()),
                    ("bytes", transfer.bytes.into()),
                    ("range", (*transfer.range).into()),
                ];
                self.emit(&transfer.call, slice("transfer"), Arguments::of(&cells))
            }
            Event::Build(build) => {
                let mut names =
                    Vec::from_iter(build.targets.iter().map(|target| self.build_name(target.hash)));
                names.dedup();
                let names = names.join(" ");
                let cells = [
                    ("build", names.trim().into()),
                    ("options", build.options.as_str().into()),
                    ("succeeded", Cell::Flag(build.succeeded)),
                    ("range", (*build.range).into()),
                ];
                self.emit(&build.call, slice("build"), Arguments::of(&cells))
            }
            Event::Wait(wait) => {
                self.emit(&wait.call, slice("wait"), Arguments::of(&[("range", (*wait.range).into())]))
            }
            Event::Range(range) => {
                let cells = [("range", (*range.path).into())];
                self.emit(track::innermost(&range.path), slice("range"), Arguments::of(&cells))
            }
            _ => Ok(()),
        }
    }

    fn write_counts(&mut self, launch: &Launch) -> Result<(), S::Error> {
        let (Some(span), device) = (launch.running_span(), &launch.kernel.device) else { return Ok(()) };
        let mut ending = " for each interval".to_owned();
        if !launch.is_interval() {
            // Each further device gets counter tracks of its own, if the recording tells devices apart.
            let is_first =
                *self.current.first_device.get_or_insert_with(|| device.name.clone()) == device.name;
            ending = match is_first || device.id.as_str().is_empty() {
                true => " for each launch".to_owned(),
                false => format!(" for each launch on {}", device.name),
            };
        }
        let time = self.stretch(span).start;
        for (counter, reading) in device.counters.iter().zip(&launch.readings) {
            let Ok(value) = reading.value() else { continue };
            let name = [counter.name.as_str(), &ending].concat();
            self.emit(&name, Kind::Count { time }, Arguments::of(&[("value", value.into())]))?;
        }
        Ok(())
    }
}
