//! Chrome's trace JSON, for Perfetto: a track for each queue, a slice for each launch, and counter tracks.

use clpmu::model::counter::Reading;
use clpmu::model::event::{Launch, Process};
use clpmu::report::{Cell, json};
use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};
use serde_json::value::RawValue;
use std::cell::RefCell;
use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

/// Writes the launches as they come.
pub fn write(launches: impl Iterator<Item = (Arc<Process>, Launch)>, out: &mut dyn Write) -> io::Result<()> {
    json::write(out, |serializer| {
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("displayTimeUnit", "ns")?;
        document.serialize_entry("traceEvents", &Events(RefCell::new(launches)))?;
        Ok(SerializeMap::end(document)?)
    })
}

/// The array of events. Serializing it uses up the launches.
struct Events<I>(RefCell<I>);

impl<I: Iterator<Item = (Arc<Process>, Launch)>> Serialize for Events<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut events = serializer.serialize_seq(None)?;
        let mut tracks = Tracks::default();
        for (process, launch) in &mut *self.0.borrow_mut() {
            if !Arc::ptr_eq(&tracks.process, &process) {
                let name = format!("{} ({process})", process.command.join(" "));
                tracks = Tracks { process, pid: tracks.pid + 1, ..Tracks::default() };
                events
                    .serialize_element(&tracks.event("process_name", Kind::Name { queue: 0, name: &name }))?;
            }
            tracks.write_launch(&launch, &mut events)?;
        }
        events.end()
    }
}

/// The tracks of the process that is being written.
#[derive(Default)]
struct Tracks {
    process: Arc<Process>,
    /// Real ids repeat across hosts, so the trace numbers processes in the order in which they come.
    pid: u64,
    named_queues: HashSet<u32>,
    first_device: Option<String>,
}

impl Tracks {
    fn event<'a>(&self, name: &'a str, kind: Kind<'a>) -> Event<'a> {
        Event { pid: self.pid, name, kind }
    }

    fn write_launch<S: SerializeSeq>(&mut self, launch: &Launch, events: &mut S) -> Result<(), S::Error> {
        let device = &launch.kernel.device;
        if !launch.is_interval() && self.named_queues.insert(launch.queue) {
            let name = format!("queue {} on {}", launch.queue, device.name);
            events.serialize_element(
                &self.event("thread_name", Kind::Name { queue: launch.queue, name: &name }),
            )?;
        }
        // A launch whose time was lost has no place on a timeline.
        let Some(span) = launch.span else { return Ok(()) };
        let start = &microseconds(span.start_ns);
        let mut track_ending = " for each interval".to_owned();
        if !launch.is_interval() {
            let duration = &microseconds(span.duration_ns);
            events.serialize_element(
                &self.event(&launch.kernel.name, Kind::Slice { start, duration, launch }),
            )?;
            // Each further device gets counter tracks of its own, if the recording tells devices apart.
            let is_first = *self.first_device.get_or_insert_with(|| device.name.clone()) == device.name;
            track_ending = match is_first || device.id.as_str().is_empty() {
                true => " for each launch".to_owned(),
                false => format!(" for each launch on {}", device.name),
            };
        }
        for (counter, reading) in device.counters.iter().zip(&launch.readings) {
            let Ok(value) = reading.value() else { continue };
            let track = [counter.name.as_str(), &track_ending].concat();
            events.serialize_element(&self.event(&track, Kind::Count { start, value: value.into() }))?;
        }
        Ok(())
    }
}

/// A time in the trace's unit. It is written as a decimal, since a float would lose nanoseconds.
fn microseconds(ns: u64) -> Box<RawValue> {
    RawValue::from_string(format!("{}.{:03}", ns / 1000, ns % 1000)).expect("a decimal number is valid JSON")
}

/// One element of `traceEvents`.
struct Event<'a> {
    pid: u64,
    name: &'a str,
    kind: Kind<'a>,
}

enum Kind<'a> {
    /// Gives a process or a queue's track its name.
    Name { queue: u32, name: &'a str },
    /// A launch on its queue's track.
    Slice { start: &'a RawValue, duration: &'a RawValue, launch: &'a Launch },
    /// A point on a counter track.
    Count { start: &'a RawValue, value: Cell<'a> },
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (phase, queue, start, duration) = match self.kind {
            Kind::Name { queue, .. } => ("M", Some(queue), None, None),
            Kind::Slice { start, duration, launch } => ("X", Some(launch.queue), Some(start), Some(duration)),
            Kind::Count { start, .. } => ("C", None, Some(start), None),
        };
        let mut event = serializer.serialize_map(None)?;
        event.serialize_entry("ph", phase)?;
        event.serialize_entry("pid", &self.pid)?;
        queue.iter().try_for_each(|queue| event.serialize_entry("tid", queue))?;
        start.iter().try_for_each(|start| event.serialize_entry("ts", start))?;
        duration.iter().try_for_each(|duration| event.serialize_entry("dur", duration))?;
        event.serialize_entry("name", self.name)?;
        event.serialize_entry("args", &Arguments(&self.kind))?;
        event.end()
    }
}

/// An event's `args`.
struct Arguments<'a>(&'a Kind<'a>);

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut arguments = serializer.serialize_map(None)?;
        match self.0 {
            Kind::Name { name, .. } => arguments.serialize_entry("name", name)?,
            Kind::Count { value, .. } => arguments.serialize_entry("value", value)?,
            Kind::Slice { launch, .. } => {
                arguments.serialize_entry("launch", &launch.number)?;
                arguments.serialize_entry("first", &launch.first)?;
                for (counter, reading) in launch.kernel.device.counters.iter().zip(&launch.readings) {
                    arguments.serialize_entry(&counter.name, &ValueAndStatus(reading))?;
                }
            }
        }
        arguments.end()
    }
}

struct ValueAndStatus<'a>(&'a Reading);

impl Serialize for ValueAndStatus<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (value, status): (Cell<'_>, Cell<'_>) =
            (self.0.value().ok().into(), self.0.status().name().into());
        serializer.collect_map([("value", value), ("status", status)])
    }
}
