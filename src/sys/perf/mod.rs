//! Counting with `perf_event_open`.

mod budget;
mod descriptor;
mod group;
mod holder;
mod keeper;
mod registers;
mod time_stamp;

pub(super) use descriptor::Descriptor;
pub use group::{GROUP_HEADER_WORDS, Group};
pub use holder::{Holder, without_keepers};
pub use time_stamp::time_stamp_hz;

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
    /// Leave out the hypervisor.
    pub exclude_hypervisor: bool,
    /// Leave out a virtual machine that the thread runs.
    pub exclude_guest: bool,
    /// Leave out all but such a machine.
    pub exclude_host: bool,
    /// Leave out the idle task.
    pub exclude_idle: bool,
    /// For a group's leader: the group keeps its registers all the time.
    pub pinned: bool,
    /// For a group's leader: no other group is on the PMU while this one is.
    pub exclusive: bool,
    /// For a breakpoint, `bp_type`. Its address and length are `config1` and `config2`.
    pub breakpoint_access: u32,
}

impl Encoding {
    /// An event in user space only. Apple's PMU insists that guests are left out too.
    pub fn in_user_space(kind: u32, config: [u64; 3]) -> Self {
        Self {
            kind,
            config,
            exclude_kernel: true,
            exclude_hypervisor: true,
            exclude_guest: true,
            ..Self::default()
        }
    }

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
        attr.set_exclude_hv(self.exclude_hypervisor.into());
        attr.set_exclude_guest(self.exclude_guest.into());
        attr.set_exclude_host(self.exclude_host.into());
        attr.set_exclude_idle(self.exclude_idle.into());
        attr.set_pinned(self.pinned.into());
        attr.set_exclusive(self.exclusive.into());
        attr.bp_type = self.breakpoint_access;
        attr
    }
}
