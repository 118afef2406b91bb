//! One element of `traceEvents`, and its JSON.

use clpmu::model::counter::Reading;
use clpmu::model::event::Launch;
use clpmu::report::Cell;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;
use std::ops::Range;

pub struct Element<'a> {
    pub pid: u64,
    pub name: &'a str,
    pub kind: Kind<'a>,
    pub arguments: Arguments<'a>,
}

pub enum Kind<'a> {
    /// Gives a process or a track its name.
    Metadata { tid: u64 },
    /// A stretch of time on a track.
    Slice { tid: u64, category: &'a str, stretch: Range<u64> },
    /// A point on a counter track.
    Count { time: u64 },
}

/// An element's `args`.
pub struct Arguments<'a> {
    /// Missing values and empty text are left out.
    pub cells: &'a [(&'a str, Cell<'a>)],
    /// The launch whose readings follow the cells.
    pub launch: Option<&'a Launch>,
}

impl<'a> Arguments<'a> {
    pub fn of(cells: &'a [(&'a str, Cell<'a>)]) -> Self {
        Self { cells, launch: None }
    }
}

impl Serialize for Element<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut element = serializer.serialize_map(None)?;
        match &self.kind {
            Kind::Metadata { tid } => {
                element.serialize_entry("ph", "M")?;
                element.serialize_entry("tid", tid)?;
            }
            Kind::Slice { tid, category, stretch } => {
                element.serialize_entry("ph", "X")?;
                element.serialize_entry("tid", tid)?;
                element.serialize_entry("ts", &microseconds(stretch.start))?;
                element.serialize_entry("dur", &microseconds(stretch.end - stretch.start))?;
                element.serialize_entry("cat", category)?;
            }
            Kind::Count { time } => {
                element.serialize_entry("ph", "C")?;
                element.serialize_entry("ts", &microseconds(*time))?;
            }
        }
        element.serialize_entry("pid", &self.pid)?;
        element.serialize_entry("name", self.name)?;
        element.serialize_entry("args", &self.arguments)?;
        element.end()
    }
}

/// A time in the trace's unit. It is written as a decimal, since a float would lose nanoseconds.
fn microseconds(ns: u64) -> Box<RawValue> {
    RawValue::from_string(format!("{}.{:03}", ns / 1000, ns % 1000)).expect("a decimal number is valid JSON")
}

impl Serialize for Arguments<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut arguments = serializer.serialize_map(None)?;
        for (name, cell) in self.cells {
            if !matches!(cell, Cell::Missing | Cell::Text("")) {
                arguments.serialize_entry(name, cell)?;
            }
        }
        if let Some(launch) = self.launch {
            for (counter, reading) in launch.kernel.device.counters.iter().zip(&launch.readings) {
                arguments.serialize_entry(&counter.name, &ValueAndStatus(reading))?;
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
