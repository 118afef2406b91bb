//! Making and reading AQL packets.

use super::abi::*;
use super::signal::Signal;

/// A vendor packet's body is its format, then PM4's INDIRECT_BUFFER: a header, an address, and a length with flags.
const ADDRESS_AT: usize = 3;
const LENGTH_AT: usize = 7;
const MOST_COMMAND_WORDS: usize = 0xf_ffff;

impl Packet {
    /// A packet that does nothing, once all before it have finished and `awaited` is done.
    pub fn barrier(awaited: Option<&Signal>) -> Self {
        let dep_signal = [awaited.map_or(0, Signal::handle), 0, 0, 0, 0];
        let barrier = Barrier { header: PACKET_BARRIER | HEADER_BARRIER, dep_signal, ..Barrier::default() };
        // SAFETY: both are 64 bytes of integers with no padding.
        unsafe { std::mem::transmute::<Barrier, Self>(barrier) }
    }

    /// The same packet, which marks `signal` done when it has run.
    pub fn signalling(self, signal: &Signal) -> Self {
        Self { completion_signal: signal.handle(), ..self }
    }

    /// Whether it launches a kernel in the form that only the newest runtimes have.
    pub fn is_extended_dispatch(&self) -> bool {
        const FORMAT: u16 = 3;
        self.header & 0xff == PACKET_VENDOR && self.pm4_command[0] & 0xff == FORMAT
    }

    /// The address and the length in words of the PM4 commands that a vendor packet points to.
    pub(super) fn commands(&self) -> (usize, usize) {
        let word = |index: usize| {
            usize::from(self.pm4_command[index]) | usize::from(self.pm4_command[index + 1]) << 16
        };
        (word(ADDRESS_AT) | word(ADDRESS_AT + 2) << 32, word(LENGTH_AT) & MOST_COMMAND_WORDS)
    }

    /// The same vendor packet for other commands, unless they are too long for one.
    pub(super) fn with_commands(mut self, address: usize, words: usize) -> Option<Self> {
        let body = &mut self.pm4_command;
        (0..4).for_each(|part| body[ADDRESS_AT + part] = (address >> (16 * part)) as u16);
        let flags = body[LENGTH_AT + 1] & !((MOST_COMMAND_WORDS >> 16) as u16);
        (body[LENGTH_AT], body[LENGTH_AT + 1]) = (words as u16, flags | (words >> 16) as u16);
        (words <= MOST_COMMAND_WORDS).then_some(self)
    }

    /// Its fields, if it launches a kernel.
    pub fn as_dispatch(self) -> Option<Dispatch> {
        // SAFETY: both are 64 bytes of integers with no padding.
        (self.header & 0xff == PACKET_DISPATCH)
            .then(|| unsafe { std::mem::transmute::<Self, Dispatch>(self) })
    }
}

impl Dispatch {
    /// The grid's and the work-group's size. Unused dimensions are 0.
    pub fn sizes(&self) -> [[u64; 3]; 2] {
        let grid = [self.grid_size_x, self.grid_size_y, self.grid_size_z].map(u64::from);
        let group = [self.workgroup_size_x, self.workgroup_size_y, self.workgroup_size_z].map(u64::from);
        [grid, group].map(|mut size| {
            size[usize::from(self.setup & 3)..].fill(0);
            size
        })
    }
}
