//! What the library writes and the command reads. `docs/recordings.md` gives the format.

mod codec;
mod reader;
mod writer;

pub use reader::{Reader, files_in};
pub use writer::{LaunchCount, Writer};

use crate::counter::{Reading, Rollup, Scope, Span};
use crate::metric::{Derived, Formula};
use crate::profiler::{Column, Resolution};
use crate::sys::process;
use std::sync::Arc;

/// The ending of a recording's file names.
pub const EXTENSION: &str = "clpmu";

/// The process that made a recording.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// The machine's name.
    pub host: String,
    /// Its id on that machine.
    pub pid: u32,
    /// Its rank, if an MPI or Slurm launcher started it.
    pub rank: Option<u32>,
    /// The program and its arguments.
    pub command: Vec<String>,
}

impl std::fmt::Display for Process {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.rank {
            Some(rank) => write!(formatter, "rank {rank} on {}", self.host),
            None => write!(formatter, "process {} on {}", self.pid, self.host),
        }
    }
}

impl Process {
    /// The calling process's rank. Slurm's comes last, since mpirun inside a job step inherits it.
    pub fn rank() -> Option<u32> {
        let variables = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
        variables.into_iter().find_map(|name| process::setting(name)?.to_str()?.parse().ok())
    }

    /// The calling process.
    pub fn current() -> Self {
        let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let command = &command[..command.len().min(codec::MAX_TEXT_BYTES)];
        let words = command.strip_suffix(&[0]).unwrap_or(command).split(|&byte| byte == 0);
        Self {
            host: process::host_name(),
            pid: std::process::id(),
            rank: Self::rank(),
            command: words.map(|word| String::from_utf8_lossy(word).into_owned()).collect(),
        }
    }
}

/// What a report needs to know of a counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    /// The counter's name.
    pub name: String,
    /// Its unit.
    pub unit: String,
    /// Whose work it includes.
    pub scope: Scope,
    /// How its values combine.
    pub rollup: Rollup,
    /// If it is a metric: how its total comes from the totals of the device's other counters.
    pub formula: Option<Formula>,
}

/// A device, and the counters that its launches carry.
#[derive(Debug, PartialEq, Eq)]
pub struct Device {
    /// The device's name.
    pub name: String,
    /// One for each reading of a launch.
    pub counters: Vec<Heading>,
}

impl Device {
    /// A device whose launches carry the counters and then the metrics of `resolution`.
    pub fn describe(name: &str, resolution: &Resolution) -> Self {
        let heading = |name: &str, unit: &str, scope, rollup, formula| Heading {
            name: name.to_owned(),
            unit: unit.to_owned(),
            scope,
            rollup,
            formula,
        };
        let counter = |Column { counter, .. }: &Column| {
            heading(&counter.name, &counter.unit, counter.scope, counter.rollup, None)
        };
        let metric = |Derived { name, unit, formula, .. }: &Derived| {
            let inputs =
                resolution.columns.iter().filter(|column| formula.inputs().contains(&column.counter.name));
            let scope = inputs.map(|column| column.counter.scope).max().unwrap_or(Scope::Device);
            heading(name, unit, scope, Rollup::Mean, Some(formula.clone()))
        };
        let counters =
            resolution.columns.iter().map(counter).chain(resolution.derived.iter().map(metric)).collect();
        Self { name: name.to_owned(), counters }
    }
}

/// What tells apart launches of kernels that share a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variant {
    /// A hash of the program's source and options, or 0 if they are not known.
    pub build: u64,
    /// The global work size. Unused dimensions are 0.
    pub global: [u64; 3],
    /// The work-group size, or zeros if the runtime chose it.
    pub local: [u64; 3],
}

/// One build of a kernel, at one work size, on one device.
#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Where it ran.
    pub device: Arc<Device>,
    /// The function's name.
    pub name: String,
    /// Its build and work size.
    pub variant: Variant,
}

/// One run of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// What ran.
    pub kernel: Arc<Kernel>,
    /// Its place among the process's launches of this name on this device, from 1, in enqueue order.
    pub number: u64,
    /// Its queue, counted from 1 in each process.
    pub queue: u32,
    /// Whether it was the first of its build and size, and so may include compilation.
    pub first: bool,
    /// When it ran, unless that was lost.
    pub span: Option<Span>,
    /// One for each of the device's counters.
    pub readings: Vec<Reading>,
}

impl Launch {
    /// The queue of a stretch of time that was sampled by the clock, and is no kernel's.
    pub const INTERVAL_QUEUE: u32 = 0;

    /// Whether it is such a stretch.
    pub fn is_interval(&self) -> bool {
        self.queue == Self::INTERVAL_QUEUE
    }
}

#[cfg(test)]
pub(crate) mod tests;
