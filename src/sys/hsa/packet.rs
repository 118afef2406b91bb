//! Making and reading AQL packets.

use super::abi::*;
use super::signal::Signal;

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
