//! One event, and what the kernel is asked for to count it.

use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::sys::perf::Encoding;
use perf_event_open_sys::bindings as abi;

/// A CPU counter's block is this plus its perf_event type.
pub const FIRST_BLOCK: u64 = 0x1000;

/// How an event divides between user space and the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Modes {
    /// Each can be counted alone.
    Separate,
    /// It happens only in the kernel.
    KernelOnly,
    /// Its PMU counts both or nothing.
    Inseparable,
    /// It includes both, whatever the kernel is asked to leave out.
    Clock,
}

/// One event, ready to open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Looking this up gives the same event again.
    pub name: String,
    pub unit: String,
    pub description: String,
    pub encoding: Encoding,
    pub modes: Modes,
    /// Whether it stands for the sum over every kind of core, not for one PMU's event.
    pub every_core: bool,
    /// Whether its type and `config` say all there is to say.
    pub numbered: bool,
}

impl Event {
    /// It counts user space only. That needs no privilege, so a name means the same for every user.
    pub fn new(name: String, description: String, kind: u32, config: [u64; 3]) -> Self {
        Self {
            name,
            unit: "count".to_owned(),
            description,
            encoding: Encoding { kind, config, exclude_user: false, exclude_kernel: true },
            modes: Modes::Separate,
            every_core: false,
            numbered: config[1..] == [0, 0],
        }
    }

    /// The same event, for one that cannot be counted without the kernel.
    pub fn with_kernel(self, modes: Modes) -> Self {
        Self { modes, encoding: Encoding { exclude_kernel: false, ..self.encoding }, ..self }
    }

    /// The same event, added up over the kinds of core if it is one of theirs.
    pub fn on_every_core(self) -> Self {
        Self { every_core: self.is_generic_or_raw(), ..self }
    }

    /// Whether it needs one of a PMU's few counter registers.
    pub fn needs_register(&self) -> bool {
        !matches!(self.encoding.kind, abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_TRACEPOINT)
    }

    /// Whether its type is one of those that the kernel hands to a core's PMU.
    pub fn is_generic_or_raw(&self) -> bool {
        matches!(self.encoding.kind, abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_HW_CACHE | abi::PERF_TYPE_RAW)
    }

    /// Its public description, when counted over `scope`.
    pub fn into_counter(self, scope: Scope) -> Counter {
        Counter {
            id: self.id(),
            name: self.name,
            unit: self.unit,
            description: self.description,
            scope,
            rollup: Rollup::Sum,
        }
    }

    /// Its block and event, if those alone lead to it.
    pub fn id(&self) -> Option<CounterId> {
        let block = FIRST_BLOCK + u64::from(self.encoding.kind);
        self.numbered.then_some(CounterId { block, event: self.encoding.config[0] })
    }
}
