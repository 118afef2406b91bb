//! What the queues of one GPU share.

use super::scheduler::Scheduler;
use super::{exit, unscheduled};
use crate::backend::aqlprofile::Gpu;
use crate::device;
use crate::model::error::Result;
use crate::session::{DeviceSession, Session};
use crate::sys::hsa::Agent;
use crate::sys::sync::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

static KNOWN: Mutex<Vec<&CountedGpu>> = Mutex::new(Vec::new());

/// A GPU whose dispatches are counted.
pub struct CountedGpu {
    pub agent: Agent,
    hardware: &'static Gpu,
    pub session: &'static Session,
    pub device: &'static DeviceSession,
    pub scheduler: Scheduler,
    /// How many of its queues have had a dispatch.
    pub busy_queues: AtomicU32,
    /// Held from a window's begin to its end, since only one can be open.
    pub placing: Mutex<()>,
}

impl CountedGpu {
    /// The one for `agent`, whose counters are opened on first use.
    pub fn of(session: &'static Session, agent: Agent) -> Result<&'static Self> {
        let mut known = lock(&KNOWN);
        if let Some(gpu) = known.iter().find(|gpu| gpu.agent == agent) {
            return Ok(gpu);
        }
        let gpu = Gpu::of(agent)?;
        exit::watch();
        let counted: &Self = Box::leak(Box::new(Self {
            agent,
            hardware: gpu,
            session,
            device: session.device(&device::for_hsa_agent(agent)?),
            scheduler: Scheduler::new(agent, session.settings.serialize),
            busy_queues: AtomicU32::new(0),
            placing: Mutex::default(),
        }));
        known.push(counted);
        Ok(counted)
    }

    /// Moves every GPU's dispatches on. One GPU's queue may be waiting for another's.
    pub fn advance_all() {
        let known = lock(&KNOWN).clone();
        known.iter().for_each(|gpu| gpu.scheduler.advance());
    }

    /// Gives up the dispatches that `queue`, which is gone, never ran.
    pub fn abandon(&self, queue: u32) {
        self.scheduler.abandon(queue);
        self.hardware.forget_queue(queue.into());
    }

    /// Whether no other queue's kernel can have run in a window of `queue`.
    pub fn has_to_itself(&self, queue: u32) -> bool {
        (self.session.settings.serialize || self.busy_queues.load(Ordering::Relaxed) == 1)
            && !unscheduled::may_disturb(self.agent.handle(), queue)
    }
}
