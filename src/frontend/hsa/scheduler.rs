//! Letting one dispatch at a time onto a GPU, whichever queue it is on.
//!
//! Turns go by the order in which dispatches become ready. In the order of submission they could
//! deadlock, since an earlier one may wait for a later one on another queue.

use crate::model::counter::Span;
use crate::model::error::Result;
use crate::sys::guard;
use crate::sys::hsa::abi::Packet;
use crate::sys::hsa::{Agent, Signal};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How many idle signals are kept. The driver has interrupts for only so many.
const MOST_IDLE: usize = 320;

/// The points that the queue passes around one dispatch. Each has a signal.
#[derive(Clone, Copy)]
enum Point {
    /// All before it on its queue has finished.
    Ready,
    /// The host has given it its turn.
    Admitted,
    BeforeKernel,
    AfterKernel,
    /// Its counts have been read.
    Left,
}

/// One dispatch's place in the schedule, with the signals that show how far it has got.
pub struct Slot {
    scheduler: &'static Scheduler,
    queue: u32,
    signals: Vec<Signal>,
    /// When it was made: on the GPU's clock, and on ours.
    made_ns: Option<(u64, u64)>,
}

impl Slot {
    fn at(&self, point: Point) -> &Signal {
        &self.signals[point as usize]
    }

    fn mark(&self, point: Point) -> Packet {
        Packet::barrier(None).signalling(self.at(point))
    }

    /// Joins the schedule, and gives the packets to write: `kernel`, timed, between `before` and `after`.
    /// They must go on the queue next, since its later slots wait behind this one. `then` runs after them.
    pub fn enter(
        self: Arc<Self>,
        before: &[Packet],
        kernel: Packet,
        after: &[Packet],
        then: impl FnOnce() + Send + 'static,
    ) -> Vec<Packet> {
        let mut out = Vec::new();
        if self.scheduler.serialize {
            out.extend([self.mark(Point::Ready), Packet::barrier(Some(self.at(Point::Admitted)))]);
        }
        out.extend(before);
        // The kernel keeps its own signal, in which the program may look for its times.
        out.extend([self.mark(Point::BeforeKernel), kernel, self.mark(Point::AfterKernel)]);
        out.extend(after);
        out.push(self.mark(Point::Left));
        let (scheduler, queue) = (self.scheduler, self.queue);
        lock(&scheduler.waiting).queues.entry(queue).or_default().push_back((self, Box::new(then)));
        out
    }

    /// When the kernel ran. There is no answer if the program has turned the queue's stamps off.
    pub fn span(&self) -> Option<Span> {
        let (start, end) = (self.at(Point::BeforeKernel).end_ns()?, self.at(Point::AfterKernel).end_ns()?);
        let (made_on_gpu, made_on_host) = self.made_ns?;
        let start_ns = made_on_host.checked_add(start.checked_sub(made_on_gpu)?)?;
        Some(Span { start_ns, duration_ns: end.checked_sub(start).filter(|&ns| ns > 0)? })
    }

    /// Has the runtime's thread advance the schedule at `point`. Until then the signals are not used again.
    fn watch(self: &Arc<Self>, point: Point) -> Result<()> {
        let slot = Arc::clone(self);
        self.at(point).when_done(move || _ = guard::boundary(|| slot.scheduler.advance()))
    }

    /// Has the runtime let go of the handlers of a slot that will never run.
    fn cancel(&self) {
        [Point::Ready, Point::Left].into_iter().for_each(|point| self.at(point).set_done(true));
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut idle = lock(&self.scheduler.idle);
        if idle.len() < MOST_IDLE {
            idle.append(&mut self.signals);
        }
    }
}

/// A slot, and what to do once it has left.
type Entry = (Arc<Slot>, Box<dyn FnOnce() + Send>);

#[derive(Default)]
struct Waiting {
    /// Each queue's slots that have not left, in its order.
    queues: BTreeMap<u32, VecDeque<Entry>>,
    /// The queues whose first slot is ready. The first of these has its turn.
    ready: VecDeque<u32>,
}

/// The dispatches of one GPU.
pub struct Scheduler {
    agent: Agent,
    /// If not, a slot only times its kernel.
    serialize: bool,
    waiting: Mutex<Waiting>,
    idle: Mutex<Vec<Signal>>,
}

impl Scheduler {
    pub fn new(agent: Agent, serialize: bool) -> Self {
        Self { agent, serialize, waiting: Mutex::default(), idle: Mutex::default() }
    }

    /// A slot for a dispatch on `queue`. It delays no other dispatch until [`Slot::enter`].
    pub fn slot(&'static self, queue: u32) -> Result<Arc<Slot>> {
        let signal = |_| {
            let idle = lock(&self.idle).pop();
            idle.inspect(|signal| signal.set_done(false)).map_or_else(|| Signal::new(self.agent), Ok)
        };
        let signals = (0..=Point::Left as usize).map(signal).collect::<Result<_>>()?;
        let made_ns = self.agent.runtime().now_ns().ok().map(|on_gpu| (on_gpu, monotonic_ns()));
        let slot = Arc::new(Slot { scheduler: self, queue, signals, made_ns });
        slot.watch(Point::Left)?;
        if self.serialize {
            slot.watch(Point::Ready).inspect_err(|_| slot.cancel())?;
        }
        Ok(slot)
    }

    /// Retires the slots whose packets have all run, and gives the next its turn. It goes by the signals alone, so
    /// any thread may call it at any time.
    pub fn advance(&self) {
        let (mut waiting, mut left) = (lock(&self.waiting), Vec::new());
        let Waiting { queues, ready } = &mut *waiting;
        for (&queue, slots) in &mut *queues {
            while let Some((_, then)) = slots.pop_front_if(|(slot, _)| slot.at(Point::Left).is_done()) {
                ready.retain(|&other| other != queue);
                left.push(then);
            }
            if !ready.contains(&queue)
                && slots.front().is_some_and(|(slot, _)| slot.at(Point::Ready).is_done())
            {
                ready.push_back(queue);
            }
        }
        let next = ready.front().and_then(|queue| queues.get(queue)?.front());
        if let Some(turn) = next.map(|(slot, _)| slot.at(Point::Admitted)).filter(|turn| !turn.is_done()) {
            turn.set_done(true);
        }
        drop(waiting);
        // After the turn is given, so that neither their time nor a panic in them holds the GPU up.
        left.into_iter().for_each(|then| _ = guard::boundary(then));
    }

    /// Waits briefly for the slots of `queue` whose kernel has ended, or is about to.
    pub fn settle(&self, queue: u32) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let started = Instant::now();
        let is_busy = || lock(&self.waiting).queues.get(&queue).is_some_and(|slots| !slots.is_empty());
        while is_busy() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
            self.advance();
        }
    }

    /// Frees the turns of a queue that is gone, so that the others go on.
    pub fn abandon(&self, queue: u32) {
        let mut waiting = lock(&self.waiting);
        waiting.ready.retain(|&other| other != queue);
        let slots = waiting.queues.remove(&queue).unwrap_or_default();
        drop(waiting);
        self.advance();
        for (slot, then) in slots {
            slot.cancel();
            then();
        }
    }
}
