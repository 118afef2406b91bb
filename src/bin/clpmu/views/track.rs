//! The tracks that the trace and the page's timeline have in common.

use clpmu::model::counter::Span;
use clpmu::model::event::{Build, Event, Start};
use std::ops::Range;

/// Whose time an event takes. A process's tracks are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Thread(u32),
    /// The runtime's own threads, which compile kernels as they launch them.
    Runtime,
    Queue(u32),
}

/// What a track holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Content {
    Ranges,
    /// A thread's builds and waits. They nest as its calls do, but a range may end inside a call's callback.
    Calls,
    Compiling,
    Kernels,
    Transfers,
}

/// Events of one kind, of one of a process's threads or queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Track {
    pub owner: Owner,
    pub content: Content,
}

impl Track {
    /// The track of `event` and its span. An event whose time was lost has no place on a timeline.
    pub fn of(event: &Event) -> Option<(Self, Span)> {
        let (owner, content, span) = match event {
            Event::Launch(launch) => (Owner::Queue(launch.queue), Content::Kernels, launch.running_span()?),
            Event::Transfer(transfer) => (Owner::Queue(transfer.queue), Content::Transfers, transfer.span?),
            Event::Build(build) if *build.call == *Build::AT_LAUNCH => {
                (Owner::Runtime, Content::Compiling, build.span)
            }
            Event::Build(build) => (Owner::Thread(build.thread), Content::Calls, build.span),
            Event::Wait(wait) => (Owner::Thread(wait.thread), Content::Calls, wait.span),
            Event::Range(range) => (Owner::Thread(range.thread), Content::Ranges, range.span),
            _ => return None,
        };
        Some((Self { owner, content }, span))
    }
}

impl Content {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ranges => "ranges",
            Self::Calls => "builds, waits",
            Self::Compiling => "compiling",
            Self::Kernels => "kernels",
            Self::Transfers => "transfers",
        }
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Thread(thread) => write!(formatter, "thread {thread}"),
            Self::Runtime => write!(formatter, "runtime"),
            Self::Queue(queue) => write!(formatter, "queue {queue}"),
        }
    }
}

/// The name of the device that ran `event`, if one did.
pub fn device_of(event: &Event) -> Option<&str> {
    match event {
        Event::Launch(launch) => Some(&launch.kernel.device.name),
        Event::Transfer(transfer) => Some(&transfer.device.name),
        _ => None,
    }
}

/// `span` in real time, which hosts share. A recording of the first release has no `start`, and so stays on its
/// host's monotonic clock.
pub fn stretch(span: Span, start: Option<Start>) -> Range<u64> {
    let from = start.map_or(span.start_ns, |start| start.to_unix_ns(span.start_ns));
    from..from.saturating_add(span.duration_ns)
}

/// The innermost name in a range's path.
pub fn innermost(path: &str) -> &str {
    path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(path)
}
