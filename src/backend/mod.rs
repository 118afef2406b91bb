//! Where numbers come from. Nothing above this module asks which kind of source it holds.
//!
//! A [`Backend`] describes a device's counters and opens a [`Collector`] for a set of them. The
//! collector opens and closes windows by placing something on a [`Queue`] that the front end supplies,
//! and hands each result to a [`Delivery`] whenever it arrives.

pub mod perf;
pub mod unsupported;

use crate::counter::{Counter, CounterId, Measurement};
use crate::error::{Error, Result};
use std::sync::Arc;

/// The counters of one device.
pub trait Backend: Send + Sync {
    /// Every counter that it knows, whether or not it can be counted here.
    fn catalog(&self) -> Result<Vec<Counter>>;

    /// The counter that a person means by `name`.
    fn find(&self, name: &str) -> Result<Counter>;

    /// The counter with this block and event.
    fn find_id(&self, id: CounterId) -> Result<Counter>;

    /// Whether `counter` can be counted here, now.
    fn probe(&self, counter: &Counter) -> Result<()>;

    /// What to count when nobody says, best first. Some may be unavailable.
    fn default_names(&self) -> Vec<String>;

    /// Sets up the hardware for `counters`, which are distinct. With none, windows give only their time.
    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>>;
}

/// A set of counters on the hardware. Dropping the last reference frees the hardware.
pub trait Collector: Send + Sync {
    /// Opens a window at the present end of `queue`, without waiting for it.
    fn begin(self: Arc<Self>, queue: &mut dyn Queue) -> Result<Arc<dyn Window>>;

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
}

/// The queue of a caller who has none: its place is now.
pub struct Now;

impl Queue for Now {
    fn lane(&self) -> u64 {
        0
    }

    fn call(&mut self, call: Box<dyn FnOnce() + Send>) {
        call();
    }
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
