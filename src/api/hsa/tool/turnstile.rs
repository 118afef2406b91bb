//! Letting one dispatch at a time onto a GPU, whichever queue it is on.
//!
//! Turns go by the order in which dispatches become ready. In the order of submission they could
//! deadlock, since an earlier one may wait for a later one on another queue.

use crate::counter::Span;
use crate::error::Result;
use crate::sync::lock;
use crate::sys::hsa::abi::Packet;
use crate::sys::hsa::{Agent, Signal};
use crate::sys::process::monotonic_ns;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How many idle signals are kept. The driver has interrupts for only so many.
const MOST_IDLE: usize = 320;

/// The points of one dispatch's passage, each with a signal.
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

/// One dispatch's passage.
pub struct Pass {
    turnstile: &'static Turnstile,
    serial: u64,
    queue: u32,
    signals: Vec<Signal>,
    /// When it was made: on the GPU's clock, and on ours.
    made_ns: (u64, u64),
}

impl Pass {
    fn at(&self, point: Point) -> &Signal {
        &self.signals[point as usize]
    }

    fn mark(&self, point: Point) -> Packet {
        Packet::barrier(None).signalling(self.at(point))
    }

    /// Appends the whole passage to `out`: `kernel`, timed, between `before` and `after`.
    pub fn write(&self, before: &[Packet], kernel: Packet, after: &[Packet], out: &mut Vec<Packet>) {
        if self.turnstile.serialize {
            out.extend([self.mark(Point::Ready), Packet::barrier(Some(self.at(Point::Admitted)))]);
        }
        out.extend(before);
        // The kernel keeps its own signal, in which the program may look for its times.
        out.extend([self.mark(Point::BeforeKernel), kernel, self.mark(Point::AfterKernel)]);
        out.extend(after);
        out.push(self.mark(Point::Left));
    }

    /// When the kernel ran. There is no answer if the program has turned the queue's stamps off.
    pub fn span(&self) -> Option<Span> {
        let (start, end) =
            (self.at(Point::BeforeKernel).times_ns()?.end, self.at(Point::AfterKernel).times_ns()?.end);
        let start_ns = self.made_ns.1 + start.checked_sub(self.made_ns.0)?;
        Some(Span { start_ns, duration_ns: end.checked_sub(start).filter(|&ns| ns > 0)? })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut idle = lock(&self.turnstile.idle);
        if idle.len() < MOST_IDLE {
            idle.append(&mut self.signals);
        }
    }
}

#[derive(Default)]
struct Line {
    serials: u64,
    /// Every pass that has not left.
    live: BTreeMap<u64, Arc<Pass>>,
    /// Those that are ready. The first has its turn.
    ready: VecDeque<Arc<Pass>>,
}

/// The dispatches of one GPU.
pub struct Turnstile {
    agent: Agent,
    /// If not, a pass only times its kernel.
    serialize: bool,
    line: Mutex<Line>,
    idle: Mutex<Vec<Signal>>,
}

impl Turnstile {
    pub fn new(agent: Agent, serialize: bool) -> Self {
        Self { agent, serialize, line: Mutex::default(), idle: Mutex::default() }
    }

    /// A pass for a dispatch on `queue`. `then` runs once it has left.
    pub fn pass(&'static self, queue: u32, then: impl FnOnce() + Send + 'static) -> Result<Arc<Pass>> {
        let signal = |_| {
            let idle = lock(&self.idle).pop();
            idle.inspect(|signal| signal.set_done(false)).map_or_else(|| Signal::new(self.agent), Ok)
        };
        let signals = (0..=Point::Left as usize).map(signal).collect::<Result<_>>()?;
        let made_ns = (self.agent.runtime().now_ns(), monotonic_ns());
        let mut line = lock(&self.line);
        line.serials += 1;
        let pass = Arc::new(Pass { turnstile: self, serial: line.serials, queue, signals, made_ns });
        line.live.insert(pass.serial, Arc::clone(&pass));
        drop(line);

        let (arriving, leaving) = (Arc::clone(&pass), Arc::clone(&pass));
        let mut watched = pass.at(Point::Left).when_done(move || {
            self.leave(&leaving);
            then();
        });
        if self.serialize && watched.is_ok() {
            watched = pass.at(Point::Ready).when_done(move || self.arrive(arriving));
        }
        watched.inspect_err(|_| self.cancel(&pass)).map(|()| pass)
    }

    /// Waits briefly for the passes of `queue` whose kernel has ended, or is about to.
    pub fn settle(&self, queue: u32) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let started = Instant::now();
        while !self.passes_of(queue).is_empty() && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    /// Frees the turns of a queue that is gone, so that the others go on.
    pub fn abandon(&self, queue: u32) {
        self.passes_of(queue).iter().for_each(|pass| self.cancel(pass));
    }

    /// The passes of `queue` that have not left.
    fn passes_of(&self, queue: u32) -> Vec<Arc<Pass>> {
        lock(&self.line).live.values().filter(|pass| pass.queue == queue).cloned().collect()
    }

    fn cancel(&self, pass: &Pass) {
        self.leave(pass);
        // So that the runtime lets go of the handlers.
        [Point::Ready, Point::Left].into_iter().for_each(|point| pass.at(point).set_done(true));
    }

    fn arrive(&self, pass: Arc<Pass>) {
        let mut line = lock(&self.line);
        if line.live.contains_key(&pass.serial) {
            line.ready.push_back(pass);
            line.ready[0].at(Point::Admitted).set_done(true);
        }
    }

    fn leave(&self, pass: &Pass) {
        let mut line = lock(&self.line);
        line.live.remove(&pass.serial);
        line.ready.retain(|ready| ready.serial != pass.serial);
        line.ready.front().inspect(|next| next.at(Point::Admitted).set_done(true));
    }
}
