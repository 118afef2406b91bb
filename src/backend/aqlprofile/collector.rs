//! Windows on a GPU. It has one set of registers, and each start packet resets them.

use super::loan::{self, Use};
use super::plan::Plan;
use super::tally::{Tally, UNWRITTEN};
use crate::backend::{Collector, Delivery, Flush, Native, PacketPlace, Position, Window};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::{Event, Packet};
use crate::sys::hsa::{Agent, AqlProfile, Profile, Signal};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How many idle sets of buffers a collector keeps.
const MOST_IDLE: usize = 64;

/// What one window needs. Building it is the costly part, so it serves window after window.
struct Slot {
    /// There is none for a set of no counters.
    profile: Option<Profile>,
    done: Arc<Signal>,
    /// Room for its samples' values.
    values: Vec<u64>,
}

impl Slot {
    fn new(agent: Agent, library: Option<AqlProfile>, events: &[Event]) -> Result<Self> {
        let profile = library.map(|library| library.counters(events)).transpose()?;
        Ok(Self { profile, done: Signal::new(agent)?.into(), values: Vec::new() })
    }
}

/// A window whose last packet has been placed.
struct Ended {
    lane: u64,
    queue: Option<u64>,
    slot: Slot,
    owner: Arc<CounterSet>,
    begun_ns: u64,
    delivery: Delivery,
    registers: Option<Use>,
    /// Those of earlier windows on this lane that never ended. The GPU is past them once this one is done.
    _abandoned: Vec<(u64, Slot)>,
}

#[derive(Default)]
struct Windows {
    is_open: bool,
    ended: Vec<Ended>,
    abandoned: Vec<(u64, Slot)>,
}

/// Every window of one GPU. It is never freed, so no buffer goes while the GPU may use it.
#[derive(Default)]
pub struct Schedule {
    windows: Mutex<Windows>,
    /// Held from taking results until they are delivered, so that a flush misses none.
    delivering: Mutex<()>,
}

impl Schedule {
    /// Delivers the finished windows, and says how many are left.
    fn drain(&self) -> usize {
        let _delivering = lock(&self.delivering);
        let mut windows = lock(&self.windows);
        let finished: Vec<Ended> = windows.ended.extract_if(.., |ended| ended.slot.done.is_done()).collect();
        let left = windows.ended.len();
        drop(windows);
        for Ended { mut slot, owner, begun_ns, delivery, registers, .. } in finished {
            let result = registers
                .map_or(Ok(()), Use::finish)
                .and_then(|()| owner.decode(&mut slot, Span::between(begun_ns, monotonic_ns())));
            // The fault may be in its packets, so the next window gets new ones.
            if result.as_ref().is_ok_and(|whole| whole.readings.iter().all(|reading| reading.value().is_ok()))
            {
                owner.put_back(slot);
            }
            delivery.deliver(result);
        }
        left
    }

    /// Reports the loss of the windows that `queue`, which is gone, never finished.
    pub fn forget_queue(&self, queue: u64) {
        let _delivering = lock(&self.delivering);
        let is_cut_off = |ended: &mut Ended| ended.queue == Some(queue) && !ended.slot.done.is_done();
        let cut_off: Vec<Ended> = lock(&self.windows).ended.extract_if(.., is_cut_off).collect();
        for ended in cut_off {
            ended.delivery.deliver(Err(Error::lost(
                "the queue was destroyed before the kernel was counted; wait for its kernels first",
            )));
        }
    }

    /// Whether every window that has ended has also run, after waiting up to `patience`.
    pub fn wait(&self, patience: Duration) -> bool {
        let started = Instant::now();
        while self.drain() > 0 {
            if started.elapsed() >= patience {
                return false;
            }
            std::thread::sleep(Duration::from_micros(50));
        }
        true
    }

    /// Takes the registers for a window on `lane`. On one lane, windows follow each other by themselves.
    /// One that counts nothing can run beside another lane's.
    fn claim(&self, lane: u64, counts: bool) -> Result<()> {
        let mut windows = lock(&self.windows);
        if windows.is_open {
            return Err(Error::state(
                "this GPU counts one window at a time, and another is open; end that first",
            ));
        }
        if counts && windows.ended.iter().any(|ended| ended.lane != lane && !ended.slot.done.is_done()) {
            return Err(Error::state(
                "this GPU counts one window at a time, and one on another queue has not finished; wait for it",
            ));
        }
        windows.is_open = true;
        Ok(())
    }
}

/// Counters that one pass can count.
pub struct CounterSet {
    agent: Agent,
    library: Option<AqlProfile>,
    schedule: &'static Schedule,
    events: Vec<Event>,
    tally: Tally,
    idle: Mutex<Vec<Slot>>,
}

impl CounterSet {
    /// Builds the first window's packets, and learns the order of its samples. An empty plan needs no `library`.
    pub fn open(
        agent: Agent,
        library: Option<AqlProfile>,
        schedule: &'static Schedule,
        plan: Plan,
    ) -> Result<Arc<Self>> {
        let (events, mut samples) = (plan.events(), Vec::new());
        let mut slot = Slot::new(agent, library, &events)?;
        if let Some(profile) = &mut slot.profile {
            profile.for_each_sample(|sample| samples.push(*sample))?;
        }
        let tally = Tally::new(&plan, &samples)?;
        Ok(Arc::new(Self { agent, library, schedule, events, tally, idle: Mutex::new(vec![slot]) }))
    }

    fn take(&self) -> Result<Slot> {
        let idle = lock(&self.idle).pop();
        idle.map_or_else(|| Slot::new(self.agent, self.library, &self.events), Ok)
    }

    fn put_back(&self, slot: Slot) {
        let mut idle = lock(&self.idle);
        if idle.len() < MOST_IDLE {
            idle.push(slot);
        }
    }

    /// Does all that can refuse a window.
    fn claim(&self, lane: u64, slot: &mut Slot, is_for_host: bool) -> Result<Option<Use>> {
        let registers = match &mut slot.profile {
            // It is built now, since an end cannot be refused. The host may be the driver that has the loan.
            Some(profile) if is_for_host => profile.whole_end().map(|_| None)?,
            Some(_) => Some(loan::use_registers(&slot.done)?),
            None => None,
        };
        self.schedule.claim(lane, slot.profile.is_some()).map(|()| registers)
    }

    fn decode(&self, slot: &mut Slot, span: Span) -> Result<Measurement> {
        let Slot { profile, values, .. } = slot;
        values.clear();
        if let Some(profile) = profile {
            profile.for_each_sample(|sample| values.push(sample.pmc_data.result))?;
            if profile.output_at(values.len()).is_some_and(|next| next != UNWRITTEN) {
                return Err(Error::lost(
                    "aqlprofile gave fewer samples than the GPU wrote; use the one of this GPU's ROCm release",
                ));
            }
        }
        self.tally.measure(values, span)
    }

    fn place_on<'a>(&self, position: &'a mut dyn Position) -> Result<&'a mut dyn PacketPlace> {
        match position.native() {
            Native::Packets(place) if place.agent().is_none_or(|agent| agent == self.agent) => Ok(place),
            _ => Err(Error::invalid(
                "these counters need a queue of their own GPU; pass one from clpmu_hsa_queue_open",
            )),
        }
    }
}

impl Collector for CounterSet {
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        let lane = position.lane();
        let place = self.place_on(position)?;
        self.schedule.drain();
        let mut slot = self.take()?;
        slot.done.set_done(false);
        let registers = match self.claim(lane, &mut slot, place.is_for_host()) {
            Ok(registers) => Mutex::new(registers),
            Err(busy) => {
                self.put_back(slot);
                return Err(busy);
            }
        };
        if let Some(profile) = &mut slot.profile {
            profile.fill_output(UNWRITTEN);
            place.push(profile.start);
        }
        Ok(Arc::new(Open {
            owner: self,
            lane,
            begun_ns: monotonic_ns(),
            slot: Mutex::new(Some(slot)),
            registers,
        }))
    }

    /// A kernel reports its end before the packets behind it have run, so `Finished` waits while any move.
    fn flush(&self, wait: Flush) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let (mut fewest, mut moved) = (usize::MAX, Instant::now());
        while let left @ 1.. = self.schedule.drain()
            && wait == Flush::Finished
            && moved.elapsed() < PATIENCE
        {
            if left < fewest {
                (fewest, moved) = (left, Instant::now());
            }
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

struct Open {
    owner: Arc<CounterSet>,
    lane: u64,
    begun_ns: u64,
    slot: Mutex<Option<Slot>>,
    registers: Mutex<Option<Use>>,
}

impl Window for Open {
    fn end(self: Arc<Self>, position: &mut dyn Position, delivery: Delivery) {
        if position.lane() != self.lane {
            return delivery
                .deliver(Err(Error::lost("the window ended on another queue; end it where it began")));
        }
        let place = match self.owner.place_on(position) {
            Ok(place) => place,
            Err(error) => return delivery.deliver(Err(error)),
        };
        let Some(mut slot) = lock(&self.slot).take() else {
            return delivery
                .deliver(Err(Error::lost("an AMD GPU stops counting at a window's end; begin a new one")));
        };
        let (read, stop) = match &mut slot.profile {
            None => (None, Packet::barrier(None)),
            Some(profile) => match place.is_for_host().then(|| profile.whole_end()) {
                Some(Ok(whole)) => (None, whole),
                _ => (profile.read, profile.stop),
            },
        };
        read.into_iter().chain([stop.signalling(&slot.done)]).for_each(|packet| place.push(packet));

        let (lane, owner, begun_ns) = (self.lane, Arc::clone(&self.owner), self.begun_ns);
        let mut windows = lock(&self.owner.schedule.windows);
        let _abandoned = windows.abandoned.extract_if(.., |(known, _)| *known == lane).collect();
        let (queue, registers) = (place.queue(), lock(&self.registers).take());
        windows.ended.push(Ended { lane, queue, slot, owner, begun_ns, delivery, registers, _abandoned });
        windows.is_open = false;
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Some(slot) = lock(&self.slot).take() {
            let mut windows = lock(&self.owner.schedule.windows);
            windows.abandoned.push((self.lane, slot));
            windows.is_open = false;
        }
    }
}
