//! Putting a window around each dispatch of a queue.

use super::throttle::Throttle;
use super::turnstile::{Pass, Turnstile};
use crate::api::interpose::kernels::{Build, Ticket};
use crate::api::interpose::session::{DeviceSession, Session};
use crate::backend::Delivery;
use crate::backend::aqlprofile::{Batch, Gpu};
use crate::counter::Status;
use crate::error::{Error, Result};
use crate::profiler::Profiler;
use crate::record::Launch;
use crate::sync::lock;
use crate::sys::hsa::abi::{Dispatch, Packet};
use crate::sys::hsa::{Agent, HardwareQueue};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Once};

/// The name of each kernel object. A later kernel at the same address replaces the entry.
pub static KERNEL_NAMES: Mutex<BTreeMap<u64, Arc<str>>> = Mutex::new(BTreeMap::new());

/// A GPU whose dispatches are counted.
pub struct CountedGpu {
    session: &'static Session,
    device: &'static DeviceSession,
    pub turnstile: Turnstile,
    /// How many of its queues have had a dispatch.
    busy_queues: AtomicU32,
    /// Held from a window's begin to its end, since only one can be open.
    placing: Mutex<()>,
}

impl CountedGpu {
    /// The one for `agent`, whose counters are opened on first use.
    pub fn of(session: &'static Session, agent: Agent) -> &'static Self {
        static KNOWN: Mutex<BTreeMap<u64, &CountedGpu>> = Mutex::new(BTreeMap::new());
        lock(&KNOWN).entry(agent.handle()).or_insert_with(|| {
            let gpu = Gpu::of(agent);
            Box::leak(Box::new(Self {
                session,
                device: session
                    .other_device(agent.handle() as usize, &Profiler::new(gpu.name().to_owned(), gpu)),
                turnstile: Turnstile::new(agent, session.settings.serialize),
                busy_queues: AtomicU32::new(0),
                placing: Mutex::default(),
            }))
        })
    }
}

/// One of the program's queues.
pub struct CountedQueue {
    pub gpu: &'static CountedGpu,
    pub key: u64,
    /// Unlike its address, never used again.
    pub number: u32,
    throttle: Throttle,
    first_dispatch: Once,
}

impl CountedQueue {
    pub fn new(gpu: &'static CountedGpu, queue: &HardwareQueue) -> Self {
        static NUMBERS: AtomicU32 = AtomicU32::new(1);
        if let Err(error) = queue.stamp_packets() {
            log::warn!("kernels are not timed: {error}");
        }
        let number = NUMBERS.fetch_add(1, Ordering::Relaxed);
        Self {
            gpu,
            key: queue.key(),
            number,
            throttle: Throttle::new(queue.slots()),
            first_dispatch: Once::new(),
        }
    }

    /// `packets`, with a window around each dispatch.
    pub fn rewrite(&self, packets: &[Packet]) -> Vec<Packet> {
        let mut out = Vec::new();
        for &packet in packets {
            match packet.as_dispatch() {
                Some(dispatch) => self.measure(packet, &dispatch, &mut out),
                None => out.push(packet),
            }
        }
        out
    }

    fn measure(&self, packet: Packet, dispatch: &Dispatch, out: &mut Vec<Packet>) {
        let CountedGpu { session, device, .. } = *self.gpu;
        self.first_dispatch.call_once(|| _ = self.gpu.busy_queues.fetch_add(1, Ordering::Relaxed));
        let room = self.throttle.enter();
        let _placing = lock(&self.gpu.placing);
        let name = lock(&KERNEL_NAMES).get(&dispatch.kernel_object).cloned();
        let name = name.unwrap_or_else(|| format!("kernel at {:#x}", dispatch.kernel_object).into());
        let ticket =
            lock(&device.kernels).ticket(&device.description, &name, Build::UNKNOWN, dispatch.sizes());

        let pass = self.gpu.turnstile.pass(self.number, move || {
            device.selection.set().drain();
            drop(room);
        });
        // A launch that is left out still takes its turn, so that it stays out of other queues' windows.
        if !(session.settings.kernels.admit(&name) && session.settings.launches.admit(ticket.number)) {
            return match pass {
                Ok(pass) => pass.write(&[], packet, &[], out),
                Err(_) => out.push(packet),
            };
        }
        let delivery = self.delivery(ticket, pass.as_ref().ok().cloned());
        let pass = match pass {
            Ok(pass) => pass,
            Err(reason) => {
                out.push(packet);
                return delivery.deliver(Err(reason));
            }
        };
        // Behind the turnstile, all of a GPU's queues are one lane.
        let lane = if session.settings.serialize { u64::MAX } else { self.key };
        let (mut before, mut after) = (Batch::new(lane, None), Batch::new(lane, None));
        match device.selection.set().begin(&mut before) {
            Ok(window) => window.end(&mut after, delivery),
            Err(reason) if session.settings.serialize => delivery.deliver(Err(reason)),
            Err(_) => delivery.deliver(Err(Error::lost(
                "another queue's kernel held the GPU's counters; leave out --no-serialize to count every kernel",
            ))),
        }
        let [before, after] = [before, after].map(|batch| batch.into_packets().unwrap_or_default());
        pass.write(&before, packet, &after, out);
    }

    fn delivery(&self, Ticket { kernel, number, .. }: Ticket, pass: Option<Arc<Pass>>) -> Delivery {
        let (gpu, queue) = (self.gpu, self.number);
        gpu.session.sink.expect();
        Delivery::new(move |result: Result<_>| {
            let span = pass.filter(|_| result.is_ok()).and_then(|pass| pass.span());
            let alone = gpu.session.settings.serialize || gpu.busy_queues.load(Ordering::Relaxed) == 1;
            let floor = if alone { Status::Exact } else { Status::Overlapped };
            let readings = gpu
                .device
                .selection
                .readings(result)
                .into_iter()
                .map(|reading| reading.degraded(floor))
                .collect();
            // A code object is compiled before it is loaded, so no launch includes compilation.
            gpu.session.sink.add(&Launch { kernel, number, queue, first: false, span, readings });
        })
    }
}
