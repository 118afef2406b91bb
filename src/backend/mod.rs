//! Where numbers come from. Nothing above this module asks which kind of source it holds.
//!
//! A [`Backend`] describes a device's counters and opens a [`Collector`] for a set of them. The
//! collector opens and closes windows by placing something on a [`Queue`] that the front end supplies,
//! and hands each result to a [`Delivery`] whenever it arrives.

pub mod aqlprofile;
pub mod cpu_trace;
pub mod cupti;
pub mod passthrough;
pub mod perf;
mod timer;
pub mod unsupported;

use crate::model::counter::{Counter, CounterId, Measurement};
use crate::model::error::{Error, Result};
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

/// The counters of one device.
pub trait Backend: Send + Sync {
    /// Every counter that it knows, whether or not it can be counted here.
    fn catalog(&self) -> Result<Vec<Counter>>;

    /// The counter that a person means by `name`.
    fn find(&self, name: &str) -> Result<Counter>;

    /// The counter with this block and event.
    fn find_id(&self, id: CounterId) -> Result<Counter>;

    /// What people call a block.
    fn block_name(&self, block: u64) -> String {
        format!("{block:#x}")
    }

    /// The host threads that run the device's kernels, if it is a CPU.
    fn coverage(&self) -> Option<&perf::Coverage> {
        None
    }

    /// Whether `counter` can be counted here, now.
    fn probe(&self, counter: &Counter) -> Result<()>;

    /// What to count when nobody says, best first. Some may be unavailable.
    fn default_names(&self) -> Vec<String>;

    /// Splits `counters` into the fewest sets that it finds can each be counted in one run.
    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        vec![(0..counters.len()).collect()]
    }

    /// Sets up the hardware for `counters`, which are distinct. With none, windows give only their time.
    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>>;
}

/// A set of counters on the hardware. Dropping the last reference frees the hardware.
pub trait Collector: Send + Sync {
    /// Opens a window at the present end of `queue`, without waiting for it.
    fn begin(self: Arc<Self>, queue: &mut dyn Queue) -> Result<Arc<dyn Window>>;

    /// Keeps the one command that `queue` is about to get out of the windows around it. A source that
    /// reads in queue order need do nothing.
    fn keep_out(&self, _queue: &mut dyn Queue, _is_kernel: bool) {}

    /// Marks the windows of other lanes that the one command which `queue` is about to get runs beside,
    /// if they would count its work.
    fn watch(&self, _queue: &mut dyn Queue) {}

    /// Delivers the results that have arrived, if nothing else would. It never waits.
    fn drain(&self) {}

    /// Delivers the results of all work that has finished. It may wait briefly.
    fn flush(&self) {}

    /// Whether it occupies hardware that another set would need, and so should give way when idle.
    fn is_exclusive(&self) -> bool;

    /// Whether it can no longer measure, and a new one should be opened.
    fn is_spent(&self) -> bool;
}

/// A window that has begun.
pub trait Window: Send + Sync {
    /// Measures up to the present end of `queue`, without waiting for it. It can be called again, for
    /// a later end.
    fn end(self: Arc<Self>, queue: &mut dyn Queue, delivery: Delivery);
}

/// A place in a stream of work.
pub trait Queue {
    /// Windows with the same lane nest or follow each other. Those of different lanes disturb each other.
    fn lane(&self) -> u64;

    /// Runs `call` after the work before this place and before the work after it. If the queue fails,
    /// `call` is dropped instead.
    fn call(&mut self, call: Box<dyn FnOnce() + Send>);

    /// As [`Self::call`], for one that opens a window. It may run straight after the call that ended the
    /// previous window, on the same thread and with no work between, and is told whether it does.
    fn opening_call(&mut self, call: Box<dyn FnOnce(bool) + Send>) {
        self.call(Box::new(|| call(false)));
    }

    /// Holds back the work after this place until the gate is dropped.
    fn gate(&mut self) -> Result<Box<dyn Gate>>;

    /// If exactly one command follows this place, and the device stamps it: its times.
    fn stamp(&mut self) -> Option<Box<dyn Stamp>> {
        None
    }

    /// If exactly one command follows this place: whether it is over.
    fn progress(&mut self) -> Option<Arc<dyn Progress>> {
        None
    }

    /// This place, if it is on a hardware queue that takes AQL packets.
    fn packets(&mut self) -> Option<&mut dyn aqlprofile::PacketPlace> {
        None
    }

    /// This place, if it is on an OpenCL queue that takes a driver's own commands.
    fn commands(&mut self) -> Option<&mut dyn passthrough::CommandPlace> {
        None
    }

    /// Whether that command may be held back so that it is measured alone.
    fn may_delay(&self) -> bool {
        true
    }
}

/// A closed place in a queue. Dropping it lets the queue go on.
pub trait Gate: Send {
    /// Whether the work before it has finished, or failed.
    fn is_reached(&mut self) -> bool;

    /// Whether that work has failed, and with it the command that the gate belongs to.
    fn has_failed(&self) -> bool {
        false
    }
}

/// The times of one command.
pub trait Stamp: Send {
    /// Its start and end on the device's clock, in nanoseconds, once it has finished.
    fn poll(&mut self) -> Poll<Result<Range<u64>>>;

    /// Whether the driver has the command, and has not yet handed it to the device.
    fn is_queued(&self) -> bool {
        false
    }
}

/// How far one command has got.
pub trait Progress: Send + Sync {
    /// Whether it has finished, or failed.
    fn is_over(&self) -> bool;
}

/// Puts each of `count` items in the first group that still `fits` with it.
fn first_fit(count: usize, fits: impl Fn(&[usize]) -> bool) -> Vec<Vec<usize>> {
    let all: Vec<usize> = (0..count).collect();
    if fits(&all) {
        return vec![all];
    }
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for item in all {
        match groups.iter_mut().find(|group| fits(&[group.as_slice(), &[item]].concat())) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The refusal of `counters`, which need these `passes`.
pub fn too_many_passes(counters: &[Counter], passes: &[Vec<usize>]) -> Error {
    let list = |pass: &Vec<usize>| {
        pass.iter().map(|&index| counters[index].name.as_str()).collect::<Vec<_>>().join(",")
    };
    let runs: Vec<String> = passes.iter().map(|pass| format!("-e {}", list(pass))).collect();
    Error::unavailable(format!(
        "these counters need {} passes; count them apart: {}",
        passes.len(),
        runs.join(" and then ")
    ))
}

/// Where one window's result goes. Dropped unused, it reports a loss, so that nobody waits for ever.
pub struct Delivery(Option<Box<dyn FnOnce(Result<Measurement>) + Send>>);

impl Delivery {
    /// `receiver` is called exactly once, on any thread.
    pub fn new(receiver: impl FnOnce(Result<Measurement>) + Send + 'static) -> Self {
        Self(Some(Box::new(receiver)))
    }

    /// Hands over the result.
    pub fn deliver(mut self, result: Result<Measurement>) {
        if let Some(receiver) = self.0.take() {
            receiver(result);
        }
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        if let Some(receiver) = self.0.take() {
            receiver(Err(Error::lost(
                "the command that ends the window never ran; check the events that it waited for",
            )));
        }
    }
}
