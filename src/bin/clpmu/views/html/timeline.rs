//! The page's timeline. Its size is bounded, because launches too short to see are drawn as one bar.

use super::escaped;
use clpmu::model::counter::Value;
use clpmu::model::event::{Launch, Process};
use clpmu::report::text;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

/// A track with more bars than this has its neighbours joined in pairs.
const MOST_BARS: usize = 2048;
const COLOURS: usize = 8;

/// One launch, or several that followed each other on a queue.
#[derive(Clone, Copy)]
struct Bar {
    start: u64,
    end: u64,
    launches: u64,
    /// The index of the kernel that took most of the bar's time, which gives the bar its colour.
    main_kernel: usize,
    main_kernel_ns: u64,
}

impl Bar {
    fn join(self, other: Self) -> Self {
        let (main_kernel_ns, main_kernel) = if self.main_kernel == other.main_kernel {
            (self.main_kernel_ns.saturating_add(other.main_kernel_ns), self.main_kernel)
        } else {
            (self.main_kernel_ns, self.main_kernel).max((other.main_kernel_ns, other.main_kernel))
        };
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
            launches: self.launches + other.launches,
            main_kernel,
            main_kernel_ns,
        }
    }
}

/// The bars of one queue.
#[derive(Default)]
struct Track {
    bars: Vec<Bar>,
    /// How often the bars have been joined in pairs. A bar holds up to `1 << joins` launches.
    joins: u32,
}

/// A track for each queue.
#[derive(Default)]
pub struct Timeline {
    /// By host, since each has its own clock; then by process id, queue and device.
    hosts: BTreeMap<String, BTreeMap<(u32, u32, String), Track>>,
    /// Each kernel's index in the legend.
    kernels: HashMap<String, usize>,
}

impl Timeline {
    /// Adds one launch.
    pub fn add(&mut self, process: &Process, launch: &Launch) {
        let Some(span) = launch.span.filter(|_| !launch.is_interval()) else { return };
        let next = self.kernels.len();
        let main_kernel = *self.kernels.entry(launch.kernel.name.clone()).or_insert(next);
        let bar = Bar {
            start: span.start_ns,
            end: span.start_ns.saturating_add(span.duration_ns),
            launches: 1,
            main_kernel,
            main_kernel_ns: span.duration_ns,
        };
        let track = self
            .hosts
            .entry(process.host.clone())
            .or_default()
            .entry((process.pid, launch.queue, launch.kernel.device.name.clone()))
            .or_default();
        match track.bars.last_mut() {
            Some(last) if last.launches < 1 << track.joins => *last = last.join(bar),
            _ => track.bars.push(bar),
        }
        if track.bars.len() > MOST_BARS {
            track.bars = track
                .bars
                .chunks(2)
                .map(|pair| pair[1..].iter().fold(pair[0], |bar, &next| bar.join(next)))
                .collect();
            track.joins += 1;
        }
    }

    /// Writes the legend and the tracks.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut names = vec![String::new(); self.kernels.len()];
        self.kernels.iter().for_each(|(name, &index)| names[index] = escaped(name));
        write!(out, "<h2>Timeline</h2><p class=\"legend\">")?;
        for (index, name) in names.iter().enumerate() {
            write!(out, "<span><i class=\"k{}\"></i>{name}</span> ", index % COLOURS)?;
        }
        writeln!(out, "</p>")?;
        let time = |ns| text::quantity(Value::Count(ns), "ns");
        for (host, tracks) in &self.hosts {
            let bars = || tracks.values().flat_map(|track| &track.bars);
            let start = bars().map(|bar| bar.start).min().unwrap_or(0);
            let length = (bars().map(|bar| bar.end).max().unwrap_or(0) - start).max(1);
            let percent = |ns: u64| 100.0 * ns as f64 / length as f64;
            for ((pid, queue, device), track) in tracks {
                writeln!(
                    out,
                    "<p class=\"note\">queue {queue} of process {pid} on {}: {}</p><div class=\"track\">",
                    escaped(host),
                    escaped(device)
                )?;
                for bar in &track.bars {
                    let (left, width, kernel) =
                        (percent(bar.start - start), percent(bar.end - bar.start), bar.main_kernel);
                    let more = if bar.launches > 1 {
                        format!(", mostly, in {} launches", bar.launches)
                    } else {
                        String::new()
                    };
                    writeln!(
                        out,
                        "<i class=\"k{}\" style=\"left:{left:.3}%;width:{width:.3}%\" title=\"{}{more}: {}\"></i>",
                        kernel % COLOURS,
                        names[kernel],
                        time(bar.end - bar.start)
                    )?;
                }
                writeln!(out, "</div>")?;
            }
            writeln!(
                out,
                "<p class=\"axis\"><span>0</span><span>{}</span><span>{}</span></p>",
                time(length / 2),
                time(length)
            )?;
        }
        Ok(())
    }
}
