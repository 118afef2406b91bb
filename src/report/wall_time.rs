//! Where the wall time of a run went.

use super::coverage::Coverage;
use crate::model::counter::Span;
use crate::model::event::{Build, Event};

/// What a moment of the wall time was spent on. Of several at once, it counts for the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// A kernel ran.
    Kernels,
    /// A device copied, filled or mapped memory.
    Transfers,
    /// The runtime compiled a kernel in order to launch it.
    Compiling,
    /// A thread built a program.
    Builds,
    /// A thread waited for a device that did none of the above, as far as is known.
    Waiting,
    /// None of the above.
    Host,
}

impl Part {
    /// Every part, in order.
    pub const ALL: [Self; 6] =
        [Self::Kernels, Self::Transfers, Self::Compiling, Self::Builds, Self::Waiting, Self::Host];

    /// The word that reports use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Compiling => "compiling",
            Self::Transfers => "transfers",
            Self::Builds => "builds",
            Self::Waiting => "waiting",
            Self::Host => "host",
        }
    }
}

/// The wall time of some processes, added up and divided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// How many processes.
    pub processes: u64,
    /// Their wall time.
    pub total_ns: u64,
    /// Every part, in the order of [`Part`]. They add up to `total_ns`.
    pub parts: [(Part, u64); 6],
}

/// Splits the wall time of one process after another.
#[derive(Default)]
pub struct WallTime {
    /// For each part but the host, the time that it or an earlier one covers in the current process.
    layers: [Coverage; 5],
    /// How many of `layers` are in use. The others would be the same as the last of those.
    in_use: usize,
    start_ns: Option<u64>,
    end_ns: u64,
    /// For each layer and then for the whole, the time of the processes that have ended.
    ended: [u64; 6],
    processes: u64,
    /// Whether a process had spans but no start, as in recordings of the first release.
    lacks_a_start: bool,
}

impl WallTime {
    /// Takes the next event of the current process.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Launch(launch) => self.cover(Part::Kernels, launch.running_span()),
            Event::Transfer(transfer) => self.cover(Part::Transfers, transfer.span),
            Event::Build(build) if *build.call == *Build::AT_LAUNCH => {
                self.cover(Part::Compiling, Some(build.span))
            }
            Event::Build(build) => self.cover(Part::Builds, Some(build.span)),
            Event::Wait(wait) => self.cover(Part::Waiting, Some(wait.span)),
            Event::Started(start) => self.start_ns = Some(start.monotonic_ns),
            Event::Ended { monotonic_ns } => self.end_ns = self.end_ns.max(*monotonic_ns),
            _ => {}
        }
    }

    fn cover(&mut self, layer: Part, span: Option<Span>) {
        let Some(origin) = self.start_ns else { return self.lacks_a_start = true };
        let Some(span) = span else { return };
        let end = span.start_ns.saturating_add(span.duration_ns);
        self.end_ns = self.end_ns.max(end);
        while self.in_use <= layer as usize {
            self.layers[self.in_use] = self.layers[self.in_use.saturating_sub(1)].clone();
            self.in_use += 1;
        }
        for coverage in &mut self.layers[layer as usize..self.in_use] {
            coverage.add(span.start_ns.max(origin), end);
        }
    }

    /// Ends the current process. Later events are another's.
    pub fn end_process(&mut self) {
        let (ended, processes) = self.totals();
        *self = Self { ended, processes, lacks_a_start: self.lacks_a_start, ..Self::default() };
    }

    fn totals(&self) -> ([u64; 6], u64) {
        let Some(start_ns) = self.start_ns else { return (self.ended, self.processes) };
        let lengths = self.layers.iter().map(Coverage::length).chain([self.end_ns.saturating_sub(start_ns)]);
        let (mut totals, mut so_far) = (self.ended, 0);
        for (total, length) in totals.iter_mut().zip(lengths) {
            so_far = length.max(so_far);
            *total = total.saturating_add(so_far);
        }
        (totals, self.processes + 1)
    }

    /// The split, if the wall time of every process is known.
    pub fn split(&self) -> Option<Split> {
        let (totals, processes) = self.totals();
        let (total_ns, mut earlier) = (totals[Part::Host as usize], 0);
        let parts = Part::ALL.map(|part| {
            (part, totals[part as usize] - std::mem::replace(&mut earlier, totals[part as usize]))
        });
        (total_ns > 0 && !self.lacks_a_start).then_some(Split { processes, total_ns, parts })
    }
}
