//! Counting with `perf_event_open`.

mod budget;
mod descriptor;
mod group;
mod holder;
mod keeper;
mod registers;

pub(super) use descriptor::Descriptor;
pub use group::{GROUP_HEADER_WORDS, Group};
pub use holder::{Holder, without_keepers};

use perf_event_open_sys::bindings as abi;

/// Words for each member of a group: its value, then its id, which proves that the right file was read.
pub const MEMBER_WORDS: usize = 2;

/// What the kernel needs to know to count one event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Encoding {
    /// `perf_event_attr.type`.
    pub kind: u32,
    /// `config`, `config1` and `config2`.
    pub config: [u64; 3],
    /// Leave out user space.
    pub exclude_user: bool,
    /// Leave out the kernel.
    pub exclude_kernel: bool,
}

impl Encoding {
    /// Whether this is the event `context-switches`.
    pub fn is_context_switches(&self) -> bool {
        (self.kind, self.config[0]) == (abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_CONTEXT_SWITCHES.into())
    }

    pub(super) fn attributes(&self) -> abi::perf_event_attr {
        let size = size_of::<abi::perf_event_attr>() as u32;
        let mut attr = abi::perf_event_attr { size, type_: self.kind, ..Default::default() };
        [attr.config, attr.config1, attr.config2] = self.config;
        attr.set_exclude_user(self.exclude_user.into());
        attr.set_exclude_kernel(self.exclude_kernel.into());
        // A PMU with no filters refuses every one of these, and Apple's insists on the second.
        let is_filtered = self.exclude_kernel || self.exclude_user;
        attr.set_exclude_hv(is_filtered.into());
        attr.set_exclude_guest(is_filtered.into());
        attr
    }
}
