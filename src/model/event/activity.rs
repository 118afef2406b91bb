//! What a process spends its time on besides kernels.

use super::Device;
use crate::model::counter::{Span, vocabulary};
use std::sync::Arc;

/// The start of a process's wall time, on two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// On the clock of every [`Span`]: when the library was loaded or, in a fork child, first called.
    pub monotonic_ns: u64,
    /// The same moment in real time, since 1970.
    pub unix_ns: u64,
}

impl Start {
    /// The real time of a moment on this process's monotonic clock. Unlike that clock, hosts share it.
    pub fn to_unix_ns(self, monotonic_ns: u64) -> u64 {
        self.unix_ns.wrapping_add(monotonic_ns.wrapping_sub(self.monotonic_ns))
    }
}

vocabulary! {
    /// Where a transfer's bytes go.
    Direction {
        /// From the host's memory to the device's.
        ToDevice = 0 "to-device",
        /// From the device's memory to the host's.
        ToHost = 1 "to-host",
        /// From one place in the device's memory to another.
        OnDevice = 2 "on-device",
        /// A pattern is written over the device's memory.
        Fill = 3 "fill",
        /// Memory is mapped, unmapped or migrated. The runtime may move none of it, so a rate means nothing.
        Map = 4 "map",
        /// A copy between pointers of which we do not know that either is the device's.
        Unknown = 5 "unknown",
    }
}

/// A command that copies, fills or maps memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The function that enqueued it, such as `clEnqueueReadBuffer`.
    pub call: Arc<str>,
    /// Where the bytes go.
    pub direction: Direction,
    /// How many there are, if that is known.
    pub bytes: Option<u64>,
    /// It has the identity and name that the device's launches carry, but no counters.
    pub device: Arc<Device>,
    /// Its queue, numbered as for launches.
    pub queue: u32,
    /// When the device ran it, without its time in the queue. `None` if the device's stamps cannot be trusted.
    pub span: Option<Span>,
    /// The ranges in which it was enqueued, as in [`Kernel::range`](super::Kernel::range).
    pub range: Arc<str>,
}

/// One call that builds, compiles or links a program, for any number of devices.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    /// The function, such as `clBuildProgram`.
    pub call: Arc<str>,
    /// The system's id of the thread that called it.
    pub thread: u32,
    /// How long that thread was in the call.
    pub span: Span,
    /// The ranges that the thread was in.
    pub range: Arc<str>,
    /// Whether the call reported success.
    pub succeeded: bool,
    /// The options as the program gave them. A link has its inputs' options ahead of its own.
    pub options: String,
    /// The source, or that of a link's inputs. It is empty for a binary or intermediate language, and if it
    /// is over 16 MiB. Some tuners put their parameters here, as `#define` lines, and not in the options.
    pub source: Arc<str>,
    /// What it made for each device.
    pub targets: Vec<BuildTarget>,
}

impl Build {
    /// The `call` of a runtime's own compilation of a kernel as it launches it. Such a build has thread 0, and no
    /// options, source or targets.
    pub const AT_LAUNCH: &str = "compilation at first launch";
}

/// The code that a build made for one device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildTarget {
    /// As in [`Transfer::device`].
    pub device: Arc<Device>,
    /// The [`Variant::build`](super::Variant::build) of the kernels that come from it, or 0 if that is not known.
    pub hash: u64,
}

/// A call in which one of the program's threads waited for a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The function, such as `clFinish`, or `clEnqueueReadBuffer` when it blocks.
    pub call: Arc<str>,
    /// The system's id of the thread.
    pub thread: u32,
    /// How long the thread was in the call.
    pub span: Span,
    /// The ranges that the thread was in.
    pub range: Arc<str>,
}

impl Wait {
    /// The `call` of the time for which clpmu held an enqueue call, to repeat its launch.
    pub const REPEATING: &str = "repeating launches";
}

/// One stay of a thread in a range that the program named.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    /// Its name, after those of the ranges around it, as in [`Kernel::range`](super::Kernel::range).
    pub path: Arc<str>,
    /// The system's id of the thread.
    pub thread: u32,
    /// From the push to the pop. The commands that were enqueued in it may run later.
    pub span: Span,
}
