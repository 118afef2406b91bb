//! One event, and what the kernel is asked for to count it.

use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::names::Modifiers;
use crate::model::names::perf_syntax::Group;
use crate::sys::perf::Encoding;
use perf_event_open_sys::bindings as abi;
use std::sync::Arc;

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
    /// The type of the one kind of core on which a generic event is wanted, as by `cpu_core/cycles/`.
    pub only_core: Option<u32>,
    /// Whether its type and `config` say all there is to say.
    pub numbered: bool,
    /// Whether its name is libpfm4's.
    pub is_vendors: bool,
    /// The modifiers that say how it shares its PMU: `D` and `e`.
    pub placement: Modifiers,
    /// The group in braces that it belongs to.
    pub group: Option<Arc<Grouping>>,
    /// Why it is never counted, for a name of perf's that gives no count for a thread.
    pub obstacle: Option<&'static str>,
}

/// What each member of a group in braces knows of it.
#[derive(Debug, PartialEq, Eq)]
pub struct Grouping {
    /// Its one spelling. The modifiers are `D`, `e` and `W`; the others are in the members.
    pub spelling: Group,
    /// Each as it would be alone.
    pub members: Vec<Event>,
}

impl Event {
    /// It counts user space only. That needs no privilege, so a name means the same for every user.
    pub fn new(name: String, description: String, kind: u32, config: [u64; 3]) -> Self {
        Self {
            name,
            unit: "count".to_owned(),
            description,
            encoding: Encoding::in_user_space(kind, config),
            modes: Modes::Separate,
            every_core: false,
            only_core: None,
            numbered: config[1..] == [0, 0],
            is_vendors: false,
            placement: Modifiers::default(),
            group: None,
            obstacle: None,
        }
    }

    /// The same event, for one that cannot be counted without the kernel.
    pub fn with_kernel(self, modes: Modes) -> Self {
        // A PMU with no filters refuses to leave anything out.
        let Encoding { kind, config, .. } = self.encoding;
        Self { modes, encoding: Encoding { kind, config, ..Encoding::default() }, ..self }
    }

    /// The same event, added up over the kinds of core if it is one of theirs.
    pub fn on_every_core(self) -> Self {
        Self { every_core: self.is_generic_or_raw(), ..self }
    }

    /// Whether it needs one of a PMU's few counter registers.
    pub fn needs_register(&self) -> bool {
        !matches!(
            self.encoding.kind,
            abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_TRACEPOINT | abi::PERF_TYPE_BREAKPOINT
        )
    }

    /// The modifiers `D` and `e` that hold for it: its group's, if it has one.
    pub fn group_placement(&self) -> Modifiers {
        self.group.as_ref().map_or(self.placement, |group| group.spelling.modifiers.only("De"))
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
