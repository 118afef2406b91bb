//! What happens in a measured process, as it is recorded and reported.

mod activity;
mod finding;
mod sampled;

pub use activity::{Build, BuildTarget, Direction, Range, Start, Transfer, Wait};
pub use finding::{Facts, Finding};
pub use sampled::{Balance, Code, CodeKind, Hits, Sampled, Samples, SourceFile};

use super::counter::{Reading, Rollup, Scope, Span};
use super::device_id::DeviceId;
use super::metric::Formula;
use std::sync::Arc;

/// One thing that happened.
///
/// # How the spans relate
///
/// All are on the host's monotonic clock. A process's wall time runs from `Started` to `Ended`; with no `Ended`,
/// to the end of its latest span. Recordings of the first release have neither, and no spans but the launches'.
///
/// - **Launches and transfers** are a device's time. Those of different queues, or of an out-of-order queue, can
///   overlap. Two of one queue can seem to, slightly, since a device's clock is mapped onto the host's.
/// - **Builds, waits and ranges** are a thread's time. On one thread they nest or are apart, and they overlap
///   anything on other threads and on devices.
/// - **A wait is not extra time.** It mostly covers the launches and transfers that it waited for, and a blocking
///   read is both a `Transfer` and a `Wait`. The rest of it is the runtime's overhead, launches that a filter
///   left out, and commands that have no span.
/// - **Compilation at a first launch**, as in PoCL, is a `Build` called [`Build::AT_LAUNCH`]. A counted launch's
///   span holds it too, as its counts do. [`Launch::running_span`] does not, and is the one to rank and split by.
///
/// So durations do not add up to the wall time. To split that, give each moment to the first of these that
/// covers it: a launch, a transfer, a build, a wait, or else the host. Intervals and ranges take no part.
///
/// # Order
///
/// `Started` comes first and `Ended` last. An event of a thread comes when its span ends, so an inner range is
/// ahead of the outer one. A launch or a transfer comes when its result is collected, which can be after a wait
/// that covers it, and some thousands of events late. A split in bounded memory can therefore keep the latest
/// stretches of time apart, and total the older ones. Only a long span reaches back into those.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A kernel ran and was measured.
    Launch(Launch),
    /// The process was sampled by the clock. Reports show this as a launch of the kernel `(interval)`.
    Interval(Launch),
    /// A device copied, filled or mapped memory. There is none while counting is paused or outside the chosen ranges.
    Transfer(Transfer),
    /// A program was built. It comes whatever the filters say, and before the launches of its kernels.
    Build(Build),
    /// A thread waited for a device. It is left out when a transfer would be.
    Wait(Wait),
    /// A thread left a named range.
    Range(Range),
    /// A CPU's workers were sampled by the clock.
    Sampled(Sampled),
    /// The process started.
    Started(Start),
    /// The process ran its exit handlers.
    Ended {
        /// When the last of them had run.
        monotonic_ns: u64,
    },
    /// A filter left launches of a kernel out.
    Filtered {
        /// The kernel's name.
        kernel: String,
        /// How many of the process's launches of it have been left out so far. It replaces earlier counts.
        launches: u64,
    },
    /// Some numbers about a variant became known.
    Facts(Facts),
    /// `clpmu explain` reached a conclusion.
    Finding(Finding),
    /// Something is missing from the results. The text gives the cause, and the fix if there is one.
    Warning(String),
}

impl Event {
    /// Whether it only comments on the run. The command writes those too, in a file that is no process of the program.
    pub fn is_remark(&self) -> bool {
        matches!(self, Self::Facts(_) | Self::Finding(_) | Self::Warning(_))
    }

    /// The launch or interval, which is what reports have rows for.
    pub fn into_launch(self) -> Option<Launch> {
        match self {
            Self::Launch(launch) | Self::Interval(launch) => Some(launch),
            _ => None,
        }
    }
}

impl From<Launch> for Event {
    fn from(launch: Launch) -> Self {
        if launch.is_interval() { Self::Interval(launch) } else { Self::Launch(launch) }
    }
}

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
    /// The device's identity.
    pub id: DeviceId,
    /// Its name, which differs from that of every other device that its runtime lists.
    pub name: String,
    /// One for each reading of a launch.
    pub counters: Vec<Heading>,
}

/// What tells apart launches of kernels that share a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variant {
    /// A hash of what the program was built from, or 0 if that is not known.
    pub build: u64,
    /// The global work size. Unused dimensions are 0.
    pub global: [u64; 3],
    /// The work-group size, or zeros if the runtime chose it.
    pub local: [u64; 3],
}

/// One build of a kernel, at one work size, on one device, in one range.
#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    /// Where it ran.
    pub device: Arc<Device>,
    /// The function's name.
    pub name: String,
    /// Its build and work size.
    pub variant: Variant,
    /// The ranges in which it was launched, from the outermost, with `/` between them. Empty outside any.
    pub range: String,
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
    /// Whether it may include compilation: it was the first of its build and size, or the runtime
    /// loaded code while it ran.
    pub first: bool,
    /// When it ran, unless that was lost.
    pub span: Option<Span>,
    /// How much of the start of that span the runtime is known to have spent compiling the kernel.
    pub compile_ns: u64,
    /// One for each of the device's counters.
    pub readings: Vec<Reading>,
    /// In one pass of a replay, the [`Measurement::fragment`](super::counter::Measurement::fragment).
    pub fragment: Option<Arc<[u8]>>,
}

impl Launch {
    /// The queue number of `--interval` samples, which belong to no kernel.
    pub const INTERVAL_QUEUE: u32 = 0;

    /// Its span without the compilation that is known to be in it.
    pub fn running_span(&self) -> Option<Span> {
        let Span { start_ns, duration_ns } = self.span?;
        let compile_ns = self.compile_ns.min(duration_ns);
        Some(Span { start_ns: start_ns.saturating_add(compile_ns), duration_ns: duration_ns - compile_ns })
    }

    /// Whether it is such a sample.
    pub fn is_interval(&self) -> bool {
        self.queue == Self::INTERVAL_QUEUE
    }
}
