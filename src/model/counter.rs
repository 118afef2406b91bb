//! What a counter is, and what reading one gives.

use crate::model::error::Error;
use crate::model::names::perf_syntax;
use std::fmt;
use std::sync::Arc;

/// Defines an enum whose variants have a stable name in reports and a stable code in recordings.
macro_rules! vocabulary {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $code:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum $name { $($(#[$variant_doc])* $variant = $code,)* }

        impl $name {
            /// The word that reports use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The variant whose discriminant is `code`.
            pub fn from_code(code: u64) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(super) use vocabulary;

vocabulary! {
    /// Whose work a value includes.
    Scope {
        /// The calling thread, or the threads that the caller named.
        Thread = 0 "thread",
        /// The runtime's worker threads, and none of the application's.
        Workers = 1 "workers",
        /// Every thread of the process.
        Process = 2 "process",
        /// Everything on the device, whichever process sent it.
        Device = 3 "device",
    }
}

vocabulary! {
    /// How far a value can be trusted, from best to worst. A total has the worst status of its parts.
    Status {
        /// Counted for the whole window and for nothing else.
        Exact = 0 "exact",
        /// Counted for part of the window, and scaled up to the whole.
        Scaled = 1 "scaled",
        /// Includes a share of a sample that also covers other work.
        Interpolated = 2 "interpolated",
        /// Other work ran at the same time and is included.
        Overlapped = 3 "overlapped",
        /// Measured, but the value cannot be had.
        Lost = 4 "lost",
        /// Cannot be counted here.
        Unavailable = 5 "unavailable",
    }
}

vocabulary! {
    /// How the values of consecutive windows combine.
    Rollup {
        /// They add up.
        Sum = 0 "sum",
        /// They are averaged, each weighted by its window's length.
        Mean = 1 "mean",
    }
}

/// A counter's address in AMD's API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CounterId {
    /// The block. `docs/opencl-api.md` gives the ranges.
    pub block: u64,
    /// The event within the block.
    pub event: u64,
}

impl fmt::Display for CounterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "block {:#x}, event {:#x}", self.block, self.event)
    }
}

/// The description of a counter. It owns no hardware.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    /// The platform's own name, by which its back end finds it again.
    pub name: String,
    /// Its block and event, if numbers alone can say which counter it is.
    pub id: Option<CounterId>,
    /// What one count stands for: `count`, `ns`, `bytes` and so on.
    pub unit: String,
    /// One sentence on what it counts.
    pub description: String,
    /// Whose work it includes.
    pub scope: Scope,
    /// How its values combine.
    pub rollup: Rollup,
}

impl Counter {
    /// The name of its rows: the value of perf's `name=`, or else its own without its group.
    pub fn label(&self) -> String {
        perf_syntax::given_label(&self.name)
            .unwrap_or_else(|| perf_syntax::split_member(&self.name).0.to_owned())
    }
}

/// A measured number. Counts never pass through floating point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// A whole number of events.
    Count(u64),
    /// A ratio, a rate or an average. Always finite.
    Real(f64),
}

impl Value {
    /// The nearest floating-point number.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Count(count) => count as f64,
            Self::Real(real) => real,
        }
    }
}

/// One counter's result for one window: a value, or the reason why there is none.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    value: Result<Value, Error>,
    status: Status,
    fraction: f32,
}

impl Reading {
    /// A value that was counted for the whole window.
    pub fn exact(value: Value) -> Self {
        Self { value: Ok(value), status: Status::Exact, fraction: 1.0 }
    }

    /// An estimate for the whole window from the `fraction` of it that was counted.
    pub fn scaled(value: Value, fraction: f32) -> Self {
        Self { value: Ok(value), status: Status::Scaled, fraction }
    }

    /// A measurement that failed.
    pub fn lost(reason: Error) -> Self {
        Self { value: Err(reason), status: Status::Lost, fraction: 0.0 }
    }

    /// A counter that could not be counted at all.
    pub fn unavailable(reason: Error) -> Self {
        Self { value: Err(reason), status: Status::Unavailable, fraction: 0.0 }
    }

    /// Lowers the status to `status`, unless it is already worse. A value keeps a status that has one.
    pub fn degraded(mut self, status: Status) -> Self {
        self.status = self.status.max(status.min(Status::Overlapped));
        self
    }

    /// The value, or why it is missing.
    pub fn value(&self) -> Result<Value, &Error> {
        self.value.as_ref().copied()
    }

    /// How far the value can be trusted.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The part of the window in which the hardware counted, from 0 to 1.
    pub fn fraction(&self) -> f32 {
        self.fraction
    }
}

/// A stretch of time on the monotonic clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// When it began, in nanoseconds.
    pub start_ns: u64,
    /// How long it lasted, in nanoseconds.
    pub duration_ns: u64,
}

impl Span {
    /// The span from `start_ns` to `end_ns`.
    pub fn between(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, duration_ns: end_ns.saturating_sub(start_ns) }
    }
}

/// Everything that one window gave.
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    /// When the window was open, unless the device gave no time that can be true.
    pub span: Option<Span>,
    /// Whether the process loaded a library meanwhile, as a CPU runtime does after compiling a kernel.
    pub loaded_code: bool,
    /// How much of the window's start the runtime is known to have spent on that.
    pub compile_ns: u64,
    /// One reading for each counter of the set, in the set's order.
    pub readings: Vec<Reading>,
    /// What the readings are sums of, if the source has several copies of its hardware.
    pub parts: Vec<Part>,
    /// If the window was one pass of several and has no values by itself: what its back end needs to combine them.
    pub fragment: Option<Arc<[u8]>>,
}

impl Measurement {
    /// A measurement with no parts.
    pub fn new(span: Span, readings: Vec<Reading>) -> Self {
        Self {
            span: Some(span),
            loaded_code: false,
            compile_ns: 0,
            readings,
            parts: Vec::new(),
            fragment: None,
        }
    }

    /// The same, with other work known to be in the counts.
    pub fn overlapped(self) -> Self {
        let readings =
            self.readings.into_iter().map(|reading| reading.degraded(Status::Overlapped)).collect();
        Self { readings, ..self }
    }
}

/// What one copy of the hardware counted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The counter's place in the set.
    pub counter: usize,
    /// The block.
    pub block_name: std::borrow::Cow<'static, str>,
    /// Its instance.
    pub block_index: u32,
    /// The event within it.
    pub counter_id: u64,
    /// The copy within the instance.
    pub sample_id: u32,
    /// The count.
    pub value: u64,
}
