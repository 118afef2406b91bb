//! Places on a hardware queue.

use crate::backend::{Gate, HostCall, Native, PacketPlace, Position};
use crate::model::error::{Error, Result};
use crate::sys::hsa::Agent;
use crate::sys::hsa::abi::Packet;

/// Packets that are gathered first and submitted later. Ringing a doorbell can run a tool's code, so it
/// must not happen under our locks.
pub struct Batch {
    lane: u64,
    agent: Option<Agent>,
    queue: Option<u64>,
    is_for_host: bool,
    packets: Result<Vec<Packet>>,
}

impl Batch {
    /// An empty one for the queue that `lane` stands for.
    pub fn new(lane: u64, agent: Option<Agent>) -> Self {
        Self { lane, agent, queue: None, is_for_host: false, packets: Ok(Vec::new()) }
    }

    /// An empty one that the host will submit.
    pub fn for_host(lane: u64) -> Self {
        Self { is_for_host: true, ..Self::new(lane, None) }
    }

    /// The same, for the queue with this number. Several queues can be one lane.
    pub fn on(self, queue: u64) -> Self {
        Self { queue: Some(queue), ..self }
    }

    /// What was placed, unless a source needed something other than packets.
    pub fn into_packets(self) -> Result<Vec<Packet>> {
        self.packets
    }
}

fn foreign_source() -> Error {
    Error::invalid("an HSA queue takes only the counters of its own GPU; pass a NULL queue for this group")
}

impl PacketPlace for Batch {
    fn agent(&self) -> Option<Agent> {
        self.agent
    }

    fn queue(&self) -> Option<u64> {
        self.queue
    }

    fn is_for_host(&self) -> bool {
        self.is_for_host
    }

    fn push(&mut self, packet: Packet) {
        if let Ok(packets) = &mut self.packets {
            packets.push(packet);
        }
    }
}

impl Position for Batch {
    fn lane(&self) -> u64 {
        self.lane
    }

    fn call(&mut self, _: HostCall) {
        self.packets = Err(foreign_source());
    }

    fn hold(&mut self) -> Result<Box<dyn Gate>> {
        Err(foreign_source())
    }

    fn native(&mut self) -> Native<'_> {
        Native::Packets(self)
    }
}
