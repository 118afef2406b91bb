//! From a counter's name or number to what the kernel is asked for.

use super::generic;
use crate::counter::{Counter, CounterId, Rollup, Scope};
use crate::error::{Error, Result};
use crate::names;
use crate::sys::perf::Encoding;
use perf_event_open_sys::bindings as abi;

/// A CPU counter's block is this plus its perf_event type.
const FIRST_BLOCK: u64 = 0x1000;

/// The name of the perf_event type behind `block`.
pub fn block_name(block: u64) -> String {
    const TYPES: [&str; 5] = ["hardware", "software", "tracepoint", "cache", "raw"];
    let known = block.checked_sub(FIRST_BLOCK).and_then(|kind| TYPES.get(kind as usize));
    known.map_or(format!("{block:#x}"), ToString::to_string)
}

/// One event, ready to open.
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub unit: &'static str,
    pub description: String,
    pub encoding: Encoding,
}

impl Event {
    /// The event that a person means by `name`.
    pub fn parse(name: &str) -> Result<Self> {
        generic::find(name).ok_or_else(|| {
            let known: Vec<String> = generic::all().map(|event| event.name).collect();
            names::unknown_counter(name, known.iter().map(String::as_str))
        })
    }

    /// The event with this block and number.
    pub fn with_id(id: CounterId) -> Result<Self> {
        generic::all().find(|event| event.id() == id).ok_or_else(|| {
            Error::unknown(format!(
                "a CPU device has no counter at {id}; its blocks start at {FIRST_BLOCK:#x}, \
                 and `clpmu list` shows them all"
            ))
        })
    }

    /// Whether it needs one of the processor's few counter registers.
    pub fn needs_register(&self) -> bool {
        self.encoding.kind != abi::PERF_TYPE_SOFTWARE
    }

    /// Its public description, when counted over `scope`.
    pub fn into_counter(self, scope: Scope) -> Counter {
        Counter {
            id: Some(self.id()),
            name: self.name,
            unit: self.unit.to_owned(),
            description: self.description,
            scope,
            rollup: Rollup::Sum,
        }
    }

    fn id(&self) -> CounterId {
        CounterId { block: FIRST_BLOCK + u64::from(self.encoding.kind), event: self.encoding.config[0] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_lead_to_each_other() {
        for event in generic::all() {
            assert_eq!(Event::parse(&event.name.to_uppercase()).unwrap().encoding, event.encoding);
            assert_eq!(Event::with_id(event.id()).unwrap().name, event.name);
        }
    }

    #[test]
    fn numbers_are_the_kernels_own() {
        let id = |name| Event::parse(name).unwrap().id();
        assert_eq!(id("cycles"), CounterId { block: 0x1000, event: 0 });
        assert_eq!(id("faults"), CounterId { block: 0x1001, event: 2 });
        assert_eq!(id("LLC-store-misses"), CounterId { block: 0x1003, event: 0x10102 });
    }
}
