//! Putting packets on a queue that others write to as well.

use super::abi::*;
use super::agent::Agent;
use super::runtime::check;
use crate::model::error::{Error, Result};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// Somebody else's `hsa_queue_t`.
pub struct HardwareQueue {
    agent: Agent,
    raw: *mut RawQueue,
}

// SAFETY: HSA's queues are shared between threads by design, through their atomic indexes.
unsafe impl Send for HardwareQueue {}
// SAFETY: as above.
unsafe impl Sync for HardwareQueue {}

impl HardwareQueue {
    /// # Safety
    /// `raw` must be null or a queue of `agent` that outlives every use of the result.
    pub unsafe fn new(agent: Agent, raw: *mut RawQueue) -> Result<Self> {
        if raw.is_null() {
            return Err(Error::invalid("the HSA queue is NULL; pass one from hsa_queue_create"));
        }
        Ok(Self { agent, raw })
    }

    /// The GPU that runs it.
    pub fn agent(&self) -> Agent {
        self.agent
    }

    /// Its address.
    pub fn key(&self) -> u64 {
        self.raw.addr() as u64
    }

    /// How many packets it holds.
    pub fn slots(&self) -> u32 {
        // SAFETY: the queue is alive.
        unsafe { (*self.raw).size }
    }

    /// How many slots its writers have taken so far.
    pub fn packets_written(&self) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { (self.agent.runtime.hsa_queue_load_write_index_relaxed)(self.raw) }
    }

    /// Makes the GPU note in each packet's signal when the packet ran.
    pub fn stamp_packets(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        let status = unsafe { (self.agent.runtime.hsa_amd_profiling_set_profiler_enabled)(self.raw, 1) };
        check("hsa_amd_profiling_set_profiler_enabled", status)
    }

    /// Waits until `count` more packets fit. Slots cannot be given back, so this comes before taking any.
    pub fn await_room(&self, count: usize) -> Result<()> {
        const PATIENCE: Duration = Duration::from_secs(10);
        let started = Instant::now();
        while !self.is_free(self.packets_written() + count as u64 - 1) {
            if started.elapsed() > PATIENCE {
                return Err(Error::state("the HSA queue has been full for 10 s; let its work finish first"));
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Appends `packets`, and rings the doorbell.
    pub fn submit(&self, packets: &[Packet]) {
        let runtime = self.agent.runtime;
        // SAFETY: the queue is alive. A slot is ours from taking its index until its header is valid, and
        // its first word, which holds the header, is aligned.
        unsafe {
            let RawQueue { base_address, doorbell_signal, size, .. } = *self.raw;
            let first = (runtime.hsa_queue_add_write_index_relaxed)(self.raw, packets.len() as u64);
            for (index, packet) in (first..).zip(packets) {
                while !self.is_free(index) {
                    std::thread::yield_now();
                }
                let slot = base_address.add((index % u64::from(size)) as usize).cast::<u32>();
                let words = std::mem::transmute::<Packet, [u32; 16]>(*packet);
                slot.add(1).copy_from_nonoverlapping(words[1..].as_ptr(), 15);
                AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
                (runtime.hsa_signal_store_screlease)(doorbell_signal, index as i64);
            }
        }
    }

    fn is_free(&self, index: u64) -> bool {
        // SAFETY: the queue is alive.
        unsafe {
            index
                < (self.agent.runtime.hsa_queue_load_read_index_scacquire)(self.raw) + u64::from(self.slots())
        }
    }
}
