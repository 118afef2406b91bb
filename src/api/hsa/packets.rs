//! The two ways in which packets reach a queue: we submit them, or the host does.

use super::abi::{CLPMU_HSA_MOST_PACKETS, clpmu_hsa_packet, clpmu_hsa_packets};
use crate::api::native::queue::QueueSource;
use crate::backend::Position;
use crate::backend::aqlprofile::Batch;
use crate::device::Profiler;
use crate::model::error::{Error, Result};
use crate::sys::hsa::HardwareQueue;
use crate::sys::hsa::abi::Packet;
use crate::sys::sync::lock;
use std::sync::Mutex;

type Placer<'a> = &'a mut dyn FnMut(&mut dyn Position) -> Result<()>;

impl QueueSource for HardwareQueue {
    fn submit(&self, _: &Profiler, place: Placer<'_>) -> Result<()> {
        self.await_room(CLPMU_HSA_MOST_PACKETS)?;
        let mut batch = Batch::new(self.key(), Some(self.agent()));
        place(&mut batch)?;
        batch.into_packets().map(|packets| self.submit(&packets))
    }
}

/// A queue that only the host writes to.
pub struct HostQueue {
    lane: u64,
    packets: Mutex<Vec<Packet>>,
}

impl HostQueue {
    /// The packets that `place` puts on the queue that `lane` stands for.
    pub fn gather(lane: u64, place: impl FnOnce(&Self) -> Result<()>) -> Result<clpmu_hsa_packets> {
        let queue = Self { lane, packets: Mutex::default() };
        place(&queue)?;
        Ok(clpmu_hsa_packets::of(&lock(&queue.packets)))
    }
}

impl QueueSource for HostQueue {
    fn submit(&self, _: &Profiler, place: Placer<'_>) -> Result<()> {
        let mut batch = Batch::for_host(self.lane);
        place(&mut batch)?;
        batch.into_packets().map(|packets| *lock(&self.packets) = packets)
    }
}

impl clpmu_hsa_packets {
    /// The C form of `packets`.
    pub fn of(packets: &[Packet]) -> Self {
        let slot = |index: usize| {
            let Packet { header, pm4_command, completion_signal } =
                packets.get(index).copied().unwrap_or_default();
            clpmu_hsa_packet { header, body: pm4_command, completion_signal }
        };
        assert!(packets.len() <= CLPMU_HSA_MOST_PACKETS);
        Self { count: packets.len(), packets: std::array::from_fn(slot) }
    }

    /// The packets that it holds.
    pub fn to_vec(&self) -> Result<Vec<Packet>> {
        let held = self.packets.get(..self.count).ok_or_else(|| {
            Error::invalid("the count of packets is too large; pass them as they were given")
        })?;
        let packet = |&clpmu_hsa_packet { header, body, completion_signal }| Packet {
            header,
            pm4_command: body,
            completion_signal,
        };
        Ok(held.iter().map(packet).collect())
    }
}
