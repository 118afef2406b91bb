//! Putting a window around each dispatch of a queue.

use super::exit::unless_exiting;
use super::gpu::CountedGpu;
use super::throttle::{Room, Throttle};
use super::turnstile::Pass;
use super::{kernel_names, strays};
use crate::api::interpose::kernels::{Build, Ticket};
use crate::api::interpose::session::Session;
use crate::backend::Delivery;
use crate::backend::aqlprofile::Batch;
use crate::model::counter::Status;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::event::Launch;
use crate::sys::guard;
use crate::sys::hsa::HardwareQueue;
use crate::sys::hsa::abi::{Dispatch, Packet};
use crate::sys::logging::tell_user;
use crate::sys::sync::lock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once};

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
        static NUMBERS: AtomicU32 = AtomicU32::new(strays::UNCOUNTED + 1);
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

    /// Gives `packets` to `write`, with a window around each dispatch.
    ///
    /// Early runtimes pass one packet and can take only one call of `write`. Later ones pass all that the
    /// doorbell covers, which may be more than has room until the first of them have run.
    pub fn forward(&self, packets: &[Packet], mut write: impl FnMut(&[Packet])) {
        // The locks and the GPU are the parent's.
        if Session::running().is_none() {
            return write(packets);
        }
        let stray = || strays::note(self.gpu.agent.handle(), self.number);
        if packets.iter().any(Packet::is_extended_dispatch) {
            static TOLD: Once = Once::new();
            let _ = guard::boundary(|| {
                stray();
                TOLD.call_once(|| {
                    tell_user(&"kernels in extended dispatch packets are not counted; use ordinary ones")
                });
            });
        }
        for piece in packets.chunks(self.throttle.most_held_back()) {
            write(&rewrite(piece, |packet, dispatch| self.measure(packet, dispatch), stray));
        }
    }

    /// The packets that take the place of `packet`, unless it cannot have a turn.
    fn measure(&self, packet: Packet, dispatch: &Dispatch) -> Option<Vec<Packet>> {
        self.first_dispatch.call_once(|| _ = self.gpu.busy_queues.fetch_add(1, Ordering::Relaxed));
        let room = self.throttle.enter(CountedGpu::advance_all);
        unless_exiting(|| self.place(packet, dispatch, room))?
    }

    fn place(&self, packet: Packet, dispatch: &Dispatch, room: Room) -> Option<Vec<Packet>> {
        let CountedGpu { session, device, .. } = *self.gpu;
        let _placing = lock(&self.gpu.placing);
        let name = kernel_names::name_of(dispatch.kernel_object);
        let ticket =
            lock(&device.kernels).ticket(&device.description, &name, Build::UNKNOWN, dispatch.sizes());
        let pass = self.gpu.turnstile.pass(self.number);

        // A launch that is left out still takes its turn, so that it stays out of other queues' windows.
        let mut window = Default::default();
        if session.settings.kernels.admit(&name) && session.settings.launches.admit(ticket.number) {
            let delivery = self.delivery(ticket, pass.as_ref().ok().cloned());
            match &pass {
                Ok(_) => window = self.window(delivery),
                Err(reason) => delivery.deliver(Err(reason.clone())),
            }
        }
        let [before, after] = window;
        Some(pass.ok()?.enter(&before, packet, &after, move || {
            unless_exiting(|| device.selection.set().drain());
            drop(room);
        }))
    }

    /// The packets that go before and after the kernel. There are none if `delivery` has been told why.
    fn window(&self, delivery: Delivery) -> [Vec<Packet>; 2] {
        let serialize = self.gpu.session.settings.serialize;
        // Behind the turnstile, all of a GPU's queues are one lane.
        let lane = if serialize { u64::MAX } else { self.key };
        let (mut before, mut after) = (Batch::new(lane, None), Batch::new(lane, None).on(self.number.into()));
        match self.gpu.device.selection.set().begin(&mut before) {
            Ok(window) => window.end(&mut after, delivery),
            Err(reason) if serialize || reason.kind() != ErrorKind::State => delivery.deliver(Err(reason)),
            Err(_) => delivery.deliver(Err(Error::lost(
                "another queue's kernel held the GPU's counters; leave out --no-serialize to count every kernel",
            ))),
        }
        [before, after].map(|batch| batch.into_packets().unwrap_or_default())
    }

    fn delivery(&self, Ticket { kernel, number, .. }: Ticket, pass: Option<Arc<Pass>>) -> Delivery {
        let (gpu, queue) = (self.gpu, self.number);
        gpu.session.sink.expect();
        Delivery::new(move |result: Result<_>| {
            let span = pass.filter(|_| result.is_ok()).and_then(|pass| pass.span());
            let (selection, resolution) = (&gpu.device.selection, gpu.device.selection.resolution());
            // The window's own span starts at its submission, so metrics are given the kernel's.
            let counts = selection.readings(result).into_iter().take(resolution.columns.len()).collect();
            let floor = if gpu.has_to_itself(queue) { Status::Exact } else { Status::Overlapped };
            let readings = resolution
                .with_derived(counts, span)
                .into_iter()
                .map(|reading| reading.degraded(floor))
                .collect();
            // A code object is compiled before it is loaded, so no launch includes compilation.
            gpu.session.sink.add(&Launch { kernel, number, queue, first: false, span, readings });
        })
    }
}

/// `packets`, with what `measure` gives in place of each dispatch. If it gives nothing or panics, the
/// dispatch stays as it is, and `stray` is told.
fn rewrite(
    packets: &[Packet],
    measure: impl Fn(Packet, &Dispatch) -> Option<Vec<Packet>>,
    stray: impl Fn(),
) -> Vec<Packet> {
    let mut out = Vec::new();
    for &packet in packets {
        match packet.as_dispatch().map(|dispatch| guard::boundary(|| measure(packet, &dispatch))) {
            Some(Ok(Some(passage))) => out.extend(passage),
            Some(_) => {
                let _ = guard::boundary(&stray);
                out.push(packet);
            }
            None => out.push(packet),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::hsa::abi::{PACKET_BARRIER, PACKET_DISPATCH};
    use std::cell::Cell;

    #[test]
    fn a_panic_costs_one_dispatch_its_window_and_no_packet() {
        let packet = |header, completion_signal| Packet { header, completion_signal, ..Packet::default() };
        let packets =
            [1, 2, 3, 4, 5].map(|id| packet(if id == 4 { PACKET_BARRIER } else { PACKET_DISPATCH }, id));
        let measure = |kernel: Packet, _: &Dispatch| {
            assert_ne!(kernel.completion_signal, 2);
            (kernel.completion_signal != 3).then(|| vec![packet(PACKET_BARRIER, 0), kernel])
        };
        let strays = Cell::new(0);
        let out = rewrite(&packets, measure, || strays.set(strays.get() + 1));
        assert_eq!(Vec::from_iter(out.iter().map(|packet| packet.completion_signal)), [0, 1, 2, 3, 4, 0, 5]);
        assert_eq!(strays.get(), 2);
    }
}
