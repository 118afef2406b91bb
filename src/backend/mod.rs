//! Where numbers come from. Nothing above this module asks which kind of source it holds.
//!
//! A [`Backend`] describes a device's counters and opens a [`Collector`] for a set of them. The
//! collector measures a [`Window`] by asking for something to be done at a [`Position`] in a queue, which
//! the front end supplies. It hands each result to a [`Delivery`] whenever that arrives.

pub mod aqlprofile;
#[cfg(feature = "interpose")]
pub mod cpu_profile;
pub mod cpu_trace;
pub mod cupti;
mod immediate;
pub mod passthrough;
pub mod perf;
mod position;
mod timer;
pub mod unsupported;

pub use immediate::Immediate;
pub use position::{
    CommandPlace, Gate, HostCall, Native, NextCommand, PacketPlace, Position, Progress, Stamp,
};

use crate::model::counter::{Counter, CounterId, Measurement};
use crate::model::error::{Error, Result};
use crate::model::metric::Derived;
use std::sync::Arc;

/// The counters of one device.
pub trait Backend: Send + Sync {
    /// Every counter that it knows, whether or not it can be counted here.
    fn catalog(&self) -> Result<Vec<Counter>>;

    /// The counter that a person means by `name`.
    fn find(&self, name: &str) -> Result<Counter>;

    /// The same for a name that may stand for several counters: a group in braces, or a wildcard.
    fn find_all(&self, name: &str) -> Result<Vec<Counter>> {
        if name.contains('{') {
            return Err(Error::unknown(
                "a group in braces is for a CPU's events; this device counts together all that fits one pass",
            ));
        }
        Ok(vec![self.find(name)?])
    }

    /// The counter with this block and event.
    fn find_id(&self, id: CounterId) -> Result<Counter>;

    /// The metrics that the platform itself defines.
    fn metric_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The platform's metric or constant called `name`, or why it cannot be had. Its inputs are counters.
    fn metric(&self, _name: &str) -> Option<Result<Derived>> {
        None
    }

    /// What its counters depend on in this machine: for each thing, its state or what is wrong with it.
    fn conditions(&self) -> Vec<Result<String>> {
        Vec::new()
    }

    /// What people call a block.
    fn block_name(&self, block: u64) -> String {
        format!("{block:#x}")
    }

    /// Whether `counter` can be counted here, now.
    fn probe(&self, counter: &Counter) -> Result<()>;

    /// The same for each of the counters that one name stands for. A group is tried once, and not for each member.
    fn probe_all(&self, counters: &[Counter]) -> Vec<Result<()>> {
        counters.iter().map(|counter| self.probe(counter)).collect()
    }

    /// Whether a counter that passes [`Self::probe`] can also serve `purpose`.
    fn probe_for(&self, _counter: &Counter, _purpose: Purpose) -> Result<()> {
        Ok(())
    }

    /// What to count when nobody says, best first. Some may be unavailable.
    fn default_names(&self) -> Vec<String>;

    /// Splits `counters` into the fewest sets that it finds can each be counted in one run.
    fn passes(&self, counters: &[Counter]) -> Vec<Vec<usize>> {
        vec![(0..counters.len()).collect()]
    }

    /// Sets up the hardware for `counters`, which are distinct. With none, windows give only their time.
    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>>;

    /// The same, for a source that has a better way for some purposes.
    fn open_for(&self, counters: &[Counter], _purpose: Purpose) -> Result<Arc<dyn Collector>> {
        self.open(counters)
    }

    /// Whether it knows how many counters fit the hardware at once.
    fn knows_passes(&self) -> bool {
        true
    }

    /// How many passes `counter` needs by itself. With more than one, only a [`Schedule`] can count it.
    fn passes_alone(&self, _counter: &Counter) -> usize {
        1
    }

    /// The source's own way to spread `counters` over several passes, if it has one and they need it.
    fn schedule(&self, _counters: &[Counter]) -> Result<Option<Arc<dyn Schedule>>> {
        Ok(None)
    }
}

/// What a set is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A few windows that a caller places, and whose results it waits for.
    Windows,
    /// Every launch, which may be held back so that it is measured alone.
    Launches,
    /// Every launch, with the program's timing left alone.
    FreeLaunches,
}

/// Counters that take several passes over the same work. The passes may run in any order, or in other processes.
pub trait Schedule: Send + Sync {
    /// How many.
    fn passes(&self) -> usize;

    /// Sets up the hardware for one of them.
    fn open(&self, pass: usize, purpose: Purpose) -> Result<Arc<dyn Collector>>;

    /// The readings of all the counters, from one window of each pass in order.
    fn combine(&self, passes: &[Measurement]) -> Result<Measurement>;
}

/// A set of counters on the hardware. Dropping the last reference frees the hardware.
pub trait Collector: Send + Sync {
    /// Opens a window at `position`, without waiting for the queue to get there.
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>>;

    /// Starts to take the hardware over from another set, without waiting. A window would do that when it begins.
    fn get_ready(&self) {}

    /// Keeps `work` out of the windows around it, or else marks those windows as `overlapped`.
    fn exclude(self: Arc<Self>, _work: OtherWork<'_>) {}

    /// Delivers the results that are ready, if they would not come by themselves.
    fn flush(&self, _wait: Flush) {}

    /// Whether it can still measure, and whether it is in another set's way.
    fn state(&self) -> State {
        State::Shared
    }
}

/// Work on a collector's hardware that is not to be counted.
pub enum OtherWork<'a> {
    /// The one command that follows this position: a kernel that a filter leaves out.
    Kernel(&'a mut dyn Position),
    /// The one command that follows this position: a transfer, or anything else that is no kernel launch.
    Command(&'a mut dyn Position),
    /// What the calling thread does until the guards that collectors add to this list are dropped.
    CallingThread(&'a mut Vec<Box<dyn Send>>),
}

/// How much [`Collector::flush`] delivers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    /// The results that have arrived. It never waits.
    Arrived,
    /// The results of all work that has finished, for which it may wait briefly.
    Finished,
}

/// What an open collector does to its hardware.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Other sets can be open beside it.
    Shared,
    /// It occupies registers that another set would need, and so should give way when idle.
    Exclusive,
    /// It can no longer measure, and a new one should be opened.
    Broken,
}

/// A measurement that has begun.
pub trait Window: Send + Sync {
    /// Measures up to `position`, without waiting for the queue to get there. It can be called again, for
    /// a later end.
    fn end(self: Arc<Self>, position: &mut dyn Position, delivery: Delivery);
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

/// The refusal of a counter that by itself needs this many passes.
pub fn needs_passes(passes: usize) -> Error {
    Error::unavailable(format!(
        "it needs {passes} passes over the same work; use `clpmu stat --replay`, or clpmu_group_create_in_passes"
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
