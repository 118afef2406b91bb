//! Chrome's trace JSON, for Perfetto: a track for each queue, a slice for each launch, and counter tracks.

use super::rows::{Digits, json_text};
use crate::model::counter::Value;
use crate::model::event::{Launch, Process};
use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Arc;

/// Writes the launches as they come.
pub fn write(launches: impl Iterator<Item = (Arc<Process>, Launch)>, out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"{\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;
    let mut events = Events { text: Vec::new(), any: false };
    // Ids repeat across hosts, so processes are numbered in the order in which they come.
    let (mut current, mut pid, mut queues): (Option<Arc<Process>>, u64, HashSet<u32>) = Default::default();
    for (process, launch) in launches {
        if current.as_ref().is_none_or(|current| !Arc::ptr_eq(current, &process)) {
            pid += 1;
            queues.clear();
            events.name("process_name", pid, 0, &format!("{} ({process})", process.command.join(" ")))?;
            current = Some(process);
        }
        if !launch.is_interval() && queues.insert(launch.queue) {
            events.name(
                "thread_name",
                pid,
                launch.queue,
                &format!("queue {} on {}", launch.queue, launch.kernel.device.name),
            )?;
        }
        events.launch(pid, &launch)?;
        out.write_all(&events.text)?;
        events.text.clear();
    }
    out.write_all(b"\n]}\n")
}

struct Events {
    text: Vec<u8>,
    any: bool,
}

impl Events {
    /// Writes an event up to its first argument.
    fn open(&mut self, phase: char, name: &str, pid: u64, fields: std::fmt::Arguments<'_>) -> io::Result<()> {
        let comma = if std::mem::replace(&mut self.any, true) { "," } else { "" };
        write!(self.text, "{comma}\n{{\"ph\":\"{phase}\",\"pid\":{pid},{fields},\"name\":")?;
        json_text(name, &mut self.text)?;
        write!(self.text, ",\"args\":{{")
    }

    fn name(&mut self, what: &str, pid: u64, tid: u32, name: &str) -> io::Result<()> {
        self.open('M', what, pid, format_args!("\"tid\":{tid}"))?;
        write!(self.text, "\"name\":")?;
        json_text(name, &mut self.text)?;
        write!(self.text, "}}}}")
    }

    fn launch(&mut self, pid: u64, launch: &Launch) -> io::Result<()> {
        // A launch whose time was lost has no place on a timeline.
        let Some(span) = launch.span else { return Ok(()) };
        let [start, length] =
            [span.start_ns, span.duration_ns].map(|ns| format!("{}.{:03}", ns / 1000, ns % 1000));
        let readings = || launch.kernel.device.counters.iter().zip(&launch.readings);
        if !launch.is_interval() {
            self.open(
                'X',
                &launch.kernel.name,
                pid,
                format_args!("\"tid\":{},\"ts\":{start},\"dur\":{length}", launch.queue),
            )?;
            write!(self.text, "\"launch\":{},\"first\":{}", launch.number, launch.first)?;
            for (counter, reading) in readings() {
                self.text.push(b',');
                json_text(&counter.name, &mut self.text)?;
                let value = reading.value().map_or("null".to_owned(), number);
                write!(self.text, ":{{\"value\":{value},\"status\":\"{}\"}}", reading.status().name())?;
            }
            write!(self.text, "}}}}")?;
        }
        for (counter, value) in
            readings().filter_map(|(counter, reading)| Some((counter, reading.value().ok()?)))
        {
            let track = format!(
                "{} for each {}",
                counter.name,
                if launch.is_interval() { "interval" } else { "launch" }
            );
            self.open('C', &track, pid, format_args!("\"ts\":{start}"))?;
            write!(self.text, "\"value\":{}}}}}", number(value))?;
        }
        Ok(())
    }
}

fn number(value: Value) -> String {
    match value {
        Value::Count(count) => count.to_string(),
        Value::Real(real) => Digits(real).to_string(),
    }
}
