//! The callers' side of a GPU's pacer: collectors, windows, and the life of its thread.

use super::backlog::Backlog;
use super::hardware::Hardware;
use super::pacer::Pacer;
use super::plan::{Method, NEEDS_GAPS, Plan};
use super::work::{Bracket, CALIBRATION_LAUNCHES, Launch, Meeting, Request, Stamped, Step};
use crate::backend::{Collector, Delivery, Flush, Gate, OtherWork, Position, Window};
use crate::model::error::{Error, Result};
use crate::sys::exit::{self, Stage};
use crate::sys::process::{Origin, monotonic_ns};
use crate::sys::sync::lock;
use crate::sys::threads;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::Thread;
use std::time::{Duration, Instant};

static ENGINES: Mutex<Vec<Arc<Engine>>> = Mutex::new(Vec::new());

#[derive(Default)]
struct Inbox {
    requests: Vec<Request>,
    thread: Option<Thread>,
    collectors: usize,
    wide_gaps_left: u32,
    /// The lane of the latest command, if that was not measured. More of those need no gap there.
    unmeasured_lane: Option<u64>,
    /// The process is exiting, so no more work is taken.
    closed: bool,
}

/// One GPU's sampler, shared by every set of counters on it.
pub struct Engine {
    pub device_index: usize,
    origin: Origin,
    inbox: Mutex<Inbox>,
    /// Lets the spinning pacer leave the lock alone.
    has_mail: AtomicBool,
    backlog: Backlog,
    /// Whether the sampler could be had, and when that was found.
    probed: Mutex<Option<(Instant, Result<()>)>>,
}

impl Engine {
    /// CUPTI must be loaded first, so that our exit handler runs before its own. With `was_had`, its sampler needs
    /// no probe.
    pub fn new(device_index: usize, was_had: bool) -> Arc<Self> {
        fn close_all() {
            // In a fork child, the thread that held this lock may not exist.
            let engines = ENGINES.try_lock().map(|engines| engines.clone()).unwrap_or_default();
            engines.iter().filter(|engine| engine.origin.is_here()).for_each(|engine| engine.close());
        }
        let (inbox, backlog) = Default::default();
        let probed = Mutex::new(was_had.then(|| (Instant::now(), Ok(()))));
        let engine = Arc::new(Self {
            device_index,
            origin: Origin::here(),
            inbox,
            has_mail: false.into(),
            backlog,
            probed,
        });
        lock(&ENGINES).push(Arc::clone(&engine));
        exit::at(Stage::LeaveVendors, close_all);
        exit::run_before_loaded_libraries();
        engine
    }

    /// Fails in a fork child, where our threads do not exist and our locks may be held for ever.
    pub fn refuse_after_fork(&self) -> Result<()> {
        if self.origin.is_here() {
            return Ok(());
        }
        Err(Error::state("the GPU's sampler does not survive a fork; measure in the parent, or exec"))
    }

    /// Whether the sampler can be had. Finding out is slow, so a refusal is believed for a while.
    pub fn probe(&self, plan: impl FnOnce() -> Result<Plan>) -> Result<()> {
        let mut probed = lock(&self.probed);
        match &*probed {
            Some((when, outcome)) if outcome.is_ok() || when.elapsed() < Duration::from_secs(5) => {
                outcome.clone()
            }
            _ => probed.insert((Instant::now(), Hardware::probe(&plan()?, self.device_index))).1.clone(),
        }
    }

    /// A collector for `plan`. If the GPU is busy with another set, it changes over in queue order.
    pub fn open(self: &Arc<Self>, plan: Plan) -> Result<Arc<dyn Collector>> {
        let mut inbox = lock(&self.inbox);
        inbox.collectors += 1;
        inbox.wide_gaps_left = CALIBRATION_LAUNCHES;
        let collector = Arc::new(GpuCollector { engine: Arc::clone(self), plan: Arc::new(plan) });
        let (reply, answer) = mpsc::channel();
        self.post(inbox, Request::Prepare(Arc::clone(&collector.plan), reply))?;
        answer.recv().map_err(|_| {
            Error::system("the sampler's thread has ended; unless the program was exiting, please report it")
        })??;
        Ok(collector)
    }

    fn post(self: &Arc<Self>, mut inbox: MutexGuard<'_, Inbox>, request: Request) -> Result<()> {
        if let Err(error) = self.ensure_thread(&mut inbox) {
            // Dropping the request opens its gate, and the runtime may then call the program.
            drop(inbox);
            return Err(error);
        }
        inbox.requests.push(request);
        self.wake(&inbox);
        Ok(())
    }

    fn ensure_thread(self: &Arc<Self>, inbox: &mut Inbox) -> Result<()> {
        if inbox.closed {
            return Err(Error::lost(
                "the program is exiting, and CUPTI has been shut down; launch before main returns",
            ));
        }
        if inbox.thread.is_none() {
            let engine = Arc::clone(self);
            inbox.thread = Some(threads::spawn("clpmu-pace", move || engine.pace())?.thread().clone());
        }
        Ok(())
    }

    fn wake(&self, inbox: &Inbox) {
        self.has_mail.store(true, Ordering::Release);
        inbox.thread.as_ref().inspect(|thread| thread.unpark());
    }

    fn pace(&self) {
        loop {
            // Dropping the pacer opens every gate, so not even a bug leaves the program waiting.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                self.serve(Pacer::new(self.device_index))
            }));
            let mut inbox = lock(&self.inbox);
            inbox.wide_gaps_left = CALIBRATION_LAUNCHES;
            if inbox.requests.is_empty() || inbox.closed {
                let unserved = std::mem::take(&mut inbox.requests);
                inbox.thread = None;
                drop(inbox);
                return drop(unserved);
            }
        }
    }

    fn serve(&self, mut pacer: Pacer) {
        let mut needed_gates = false;
        loop {
            let needs_gates = pacer.needs_gates();
            let has_news = std::mem::replace(&mut needed_gates, needs_gates) != needs_gates;
            if self.has_mail.swap(false, Ordering::Acquire) || has_news || !pacer.has_work() {
                let mut inbox = lock(&self.inbox);
                let requests = std::mem::take(&mut inbox.requests);
                if inbox.closed || (requests.is_empty() && inbox.collectors == 0 && !pacer.has_work()) {
                    return;
                }
                // Decided under the lock, so that the next launch is sure to wait for the restart.
                let resting = requests.is_empty() && pacer.should_rest();
                if resting || needs_gates {
                    inbox.wide_gaps_left = CALIBRATION_LAUNCHES;
                }
                drop(inbox);
                if resting {
                    pacer.rest();
                }
                requests.into_iter().for_each(|request| pacer.accept(request));
            }
            match pacer.step() {
                Duration::ZERO => threads::pause(),
                nap => std::thread::park_timeout(nap),
            }
        }
    }

    fn flush(self: &Arc<Self>) {
        let (reply, done) = mpsc::channel();
        let inbox = lock(&self.inbox);
        if inbox.thread.is_some() && self.post(inbox, Request::Flush(reply)).is_ok() {
            let _ = done.recv_timeout(Duration::from_secs(3));
        }
    }

    /// Delivers what has finished, and ends our threads before the driver shuts down.
    fn close(self: &Arc<Self>) {
        self.flush();
        let mut inbox = lock(&self.inbox);
        inbox.closed = true;
        self.wake(&inbox);
        drop(inbox);
        let deadline = Instant::now() + Duration::from_secs(2);
        while lock(&self.inbox).thread.is_some() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

struct GpuCollector {
    engine: Arc<Engine>,
    plan: Arc<Plan>,
}

impl GpuCollector {
    /// Hands the pacer the one command that follows `position`. Gives `false` if it has no stamps.
    fn watch(&self, position: &mut dyn Position, launch: Option<Launch>, is_kernel: bool) -> Result<bool> {
        let Some(next) = position.next_command() else { return Ok(false) };
        let (Some(stamp), may_delay) = (next.stamp(), next.may_delay()) else { return Ok(false) };
        let is_measured = launch.is_some();
        // Only gates keep a command out of a triggered sample.
        let is_triggered = matches!(self.plan.method, Method::Triggered { .. });
        if is_triggered && !may_delay {
            return Err(Error::unavailable(NEEDS_GAPS));
        }
        let _place = self.engine.backlog.join();
        let stamped = Stamped {
            stamp,
            lane: position.lane(),
            not_before: monotonic_ns(),
            launch,
            is_kernel,
            window: None,
            _place,
        };
        let plan = Arc::clone(&self.plan);
        let mut inbox = lock(&self.engine.inbox);
        let lane = (!is_measured).then_some(stamped.lane);
        let follows_its_kind = std::mem::replace(&mut inbox.unmeasured_lane, lane) == lane && !is_measured;
        let wide = inbox.wide_gaps_left > 0;
        inbox.wide_gaps_left -= u32::from(wide && is_measured);
        let request = if is_triggered || ((wide || may_delay) && !follows_its_kind) {
            // The driver may block the caller here until the pacer has made room.
            drop(inbox);
            let gate = position.hold()?;
            inbox = lock(&self.engine.inbox);
            Request::Held(gate, plan, Step::Command { stamped, wide })
        } else {
            Request::Free(plan, stamped)
        };
        self.engine.post(inbox, request).map(|()| true)
    }

    fn hold(&self, gate: Box<dyn Gate>, step: Step) -> Result<()> {
        self.engine.post(lock(&self.engine.inbox), Request::Held(gate, Arc::clone(&self.plan), step))
    }
}

impl Collector for GpuCollector {
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        self.engine.refuse_after_fork()?;
        let meeting = Arc::new(Meeting::default());
        if self.watch(position, Some(Launch::new(&meeting)), true)? {
            return Ok(meeting);
        }
        let bracket = Arc::new(Bracket::default());
        self.hold(position.hold()?, Step::Begin(Arc::clone(&bracket)))?;
        Ok(Arc::new(BracketWindow { collector: self, bracket }))
    }

    fn get_ready(&self) {
        if self.engine.origin.is_here() {
            // A failure is left for the window to report.
            let request = Request::Prepare(Arc::clone(&self.plan), mpsc::channel().0);
            let _ = self.engine.post(lock(&self.engine.inbox), request);
        }
    }

    fn exclude(self: Arc<Self>, work: OtherWork<'_>) {
        let (position, is_kernel) = match work {
            OtherWork::Kernel(position) => (position, true),
            OtherWork::Command(position) => (position, false),
            OtherWork::CallingThread(_) => return,
        };
        let _ = self.engine.refuse_after_fork().and_then(|()| self.watch(position, None, is_kernel));
    }

    /// Results that have arrived are delivered by the pacer's thread.
    fn flush(&self, wait: Flush) {
        if wait == Flush::Finished && self.engine.origin.is_here() {
            self.engine.flush();
        }
    }
}

impl Drop for GpuCollector {
    fn drop(&mut self) {
        if self.engine.origin.is_here() {
            let mut inbox = lock(&self.engine.inbox);
            inbox.collectors -= 1;
            self.engine.wake(&inbox);
        }
    }
}

impl Window for Meeting {
    fn end(self: Arc<Self>, _: &mut dyn Position, delivery: Delivery) {
        self.receive(delivery);
    }
}

struct BracketWindow {
    collector: Arc<GpuCollector>,
    bracket: Arc<Bracket>,
}

impl Window for BracketWindow {
    fn end(self: Arc<Self>, position: &mut dyn Position, delivery: Delivery) {
        match self.collector.engine.refuse_after_fork().and_then(|()| position.hold()) {
            Ok(gate) => drop(self.collector.hold(gate, Step::End(Arc::clone(&self.bracket), delivery))),
            Err(error) => delivery.deliver(Err(error)),
        }
    }
}

#[cfg(test)]
mod tests;
