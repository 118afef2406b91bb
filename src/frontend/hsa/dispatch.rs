//! Putting a window around each dispatch of a queue.

use super::exit::unless_exiting;
use super::gpu::CountedGpu;
use super::kernels::{self, Kernel};
use super::scheduler::Slot;
use super::throttle::{Room, Throttle};
use super::unscheduled;
use crate::backend::aqlprofile::Batch;
use crate::backend::{Flush, Position};
use crate::model::counter::Measurement;
use crate::model::error::{Error, ErrorKind, Result};
use crate::session::{Build, Command, Correction, Enqueued, Session, Shape, Work};
use crate::sys::guard;
use crate::sys::hsa::HardwareQueue;
use crate::sys::hsa::abi::{Dispatch, Packet};
use crate::sys::sync::lock;
use std::sync::atomic::Ordering;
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
        if let Err(error) = queue.stamp_packets() {
            log::warn!("kernels are not timed: {error}");
        }
        let number = gpu.session.number_queue();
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
        let note_bypass = || unscheduled::note(self.gpu.agent.handle(), self.number);
        if packets.iter().any(Packet::is_extended_dispatch) {
            let _ = guard::boundary(|| {
                note_bypass();
                self.gpu
                    .session
                    .warn("kernels in extended dispatch packets are not counted; use ordinary ones".into());
            });
        }
        for piece in packets.chunks(self.throttle.most_held_back()) {
            write(&rewrite(piece, |packet, dispatch| self.measure(packet, dispatch), note_bypass));
        }
    }

    /// The packets that take the place of `packet`, unless it cannot have a turn.
    fn measure(&self, packet: Packet, dispatch: &Dispatch) -> Option<Vec<Packet>> {
        let kernel = kernels::at(dispatch.kernel_object);
        if kernel.is_transfer() {
            self.gpu.session.note_runtimes_dispatch();
        }
        if kernel.waits_for_others() {
            // With a turn, it would keep out the kernel that it waits for.
            self.gpu.session.warn(
                "a stream waits for a value in memory, so other streams' counts may include that".into(),
            );
            return None;
        }
        self.first_dispatch.call_once(|| _ = self.gpu.busy_queues.fetch_add(1, Ordering::Relaxed));
        let room = self.throttle.enter(CountedGpu::advance_all);
        unless_exiting(|| self.place(packet, dispatch, &kernel, room)).unwrap_or_else(|| {
            self.gpu
                .session
                .warn("kernels that were launched after aqlprofile's exit began are not counted".into());
            None
        })
    }

    fn place(&self, packet: Packet, dispatch: &Dispatch, kernel: &Kernel, room: Room) -> Option<Vec<Packet>> {
        let gpu = self.gpu;
        let _placing = lock(&gpu.placing);
        // The scheduler runs one dispatch at a time, which makes all of a GPU's queues one lane.
        let lane = if gpu.session.settings.serialize { u64::MAX } else { self.key };
        let mut command = DispatchCommand {
            gpu,
            queue: self.number,
            // A launch that is left out takes its turn too, so that it stays out of other queues' windows.
            slot: gpu.scheduler.slot(self.number),
            before: Batch::new(lane, None),
            after: Batch::new(lane, None).on(self.number.into()),
        };
        let shape = &|| {
            let [global, local] = dispatch.sizes();
            Shape {
                build: kernel.code(gpu.agent.runtime()).map(|hash| Build { hash, serial: None }),
                global,
                local,
            }
        };
        let launch = Work::Launch { name: &kernel.name, symbol: &kernel.symbol, shape, repeatable: None };
        gpu.device.submit(self.number, if kernel.is_transfer() { Work::Other } else { launch }, &mut command);
        let [before, after] =
            [command.before, command.after].map(|batch| batch.into_packets().unwrap_or_default());
        Some(command.slot.ok()?.enter(&before, packet, &after, move || {
            unless_exiting(|| gpu.device.flush(Flush::Arrived));
            drop(room);
        }))
    }
}

/// A dispatch as the session sees it. Its packets are gathered here, and written by the caller.
struct DispatchCommand {
    gpu: &'static CountedGpu,
    queue: u32,
    slot: Result<Arc<Slot>>,
    before: Batch,
    after: Batch,
}

impl Command for DispatchCommand {
    fn before(&mut self) -> Result<&mut dyn Position> {
        self.slot.as_ref().map_err(Error::clone)?;
        Ok(&mut self.before)
    }

    fn enqueue(&mut self) -> Enqueued {
        Enqueued::Yes
    }

    fn after(&mut self) -> &mut dyn Position {
        &mut self.after
    }

    fn correction(&mut self, _: bool) -> Option<Correction> {
        let (gpu, queue, slot) = (self.gpu, self.queue, self.slot.clone().ok()?);
        Some(Box::new(move |result| match result {
            Ok(measurement) => {
                // The window's own span starts when its packets were written, not when the kernel ran.
                let measurement = Measurement { span: slot.span(), ..measurement };
                Ok(if gpu.has_to_itself(queue) { measurement } else { measurement.overlapped() })
            }
            Err(reason) if reason.kind() == ErrorKind::State && !gpu.session.settings.serialize => {
                Err(Error::lost(
                    "another queue's kernel held the GPU's counters; leave out --no-serialize to count every kernel",
                ))
            }
            Err(reason) => Err(reason),
        }))
    }
}

/// `packets`, with what `measure` gives in place of each dispatch. If it gives nothing or panics, the
/// dispatch stays as it is, and `note_bypass` is called.
fn rewrite(
    packets: &[Packet],
    measure: impl Fn(Packet, &Dispatch) -> Option<Vec<Packet>>,
    note_bypass: impl Fn(),
) -> Vec<Packet> {
    let mut out = Vec::new();
    for &packet in packets {
        match packet.as_dispatch().map(|dispatch| guard::boundary(|| measure(packet, &dispatch))) {
            Some(Ok(Some(replacement))) => out.extend(replacement),
            Some(_) => {
                let _ = guard::boundary(&note_bypass);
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
        let bypasses = Cell::new(0);
        let out = rewrite(&packets, measure, || bypasses.set(bypasses.get() + 1));
        assert_eq!(Vec::from_iter(out.iter().map(|packet| packet.completion_signal)), [0, 1, 2, 3, 4, 0, 5]);
        assert_eq!(bypasses.get(), 2);
    }
}
