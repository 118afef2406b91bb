//! Kernels that bypass the scheduler, and so may run inside the window of another queue's kernel.
//!
//! Nothing tells when such a kernel ends, so other queues' launches are marked for the rest of the run.

use crate::sys::hsa::HardwareQueue;
use crate::sys::hsa::abi::Handle;
use crate::sys::sync::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The number of every queue that is not counted.
pub const UNCOUNTED: u32 = 0;

struct Unscheduled {
    /// The agent and number of each queue that has had such a kernel.
    sources: BTreeSet<(Handle, u32)>,
    /// Uncounted queues that have had no packet yet.
    unused: Vec<HardwareQueue>,
}

static UNSCHEDULED: Mutex<Unscheduled> =
    Mutex::new(Unscheduled { sources: BTreeSet::new(), unused: Vec::new() });

impl Unscheduled {
    fn look_at_queues(&mut self) {
        let used = self.unused.extract_if(.., |queue| queue.packets_written() > 0);
        self.sources.extend(used.map(|queue| (queue.agent().handle(), UNCOUNTED)));
    }
}

/// Notes that such a kernel may run on the queue with this number.
pub fn note(agent: Handle, queue: u32) {
    lock(&UNSCHEDULED).sources.insert((agent, queue));
}

/// Notes an uncounted queue, which does no harm until it is used.
pub fn watch(queue: HardwareQueue) {
    lock(&UNSCHEDULED).unused.push(queue);
}

/// Lets go of the queue at this address, which is about to be destroyed. A shared one is watched once
/// for each of its holders.
pub fn unwatch(key: u64) -> Option<HardwareQueue> {
    let mut unscheduled = lock(&UNSCHEDULED);
    unscheduled.look_at_queues();
    let index = unscheduled.unused.iter().position(|queue| queue.key() == key)?;
    Some(unscheduled.unused.swap_remove(index))
}

/// Whether such a kernel may have run in a window of the queue with this number.
pub fn may_disturb(agent: Handle, queue: u32) -> bool {
    let mut unscheduled = lock(&UNSCHEDULED);
    unscheduled.look_at_queues();
    unscheduled.sources.iter().any(|&(gpu, source)| gpu == agent && source != queue)
}
