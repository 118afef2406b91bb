//! Timing launches by their own stamps, on a device where nothing can be counted.

use super::{Collector, Delivery, Queue, Stamp, Window};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, Result};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

/// A collector of no counters. It has no thread: each launch collects the results of earlier ones.
#[derive(Default)]
pub struct Timer {
    pending: Mutex<VecDeque<Pending>>,
    /// What to add to a device stamp to get host time, as the first launch showed it.
    offset: OnceLock<u64>,
}

struct Pending {
    stamp: Box<dyn Stamp>,
    enqueued_ns: u64,
    delivery: Delivery,
}

impl Timer {
    /// Delivers the finished launches, and stops after `patience` unfinished ones.
    fn collect(&self, patience: usize) {
        let mut unfinished = Vec::new();
        let oldest = || lock(&self.pending).pop_front();
        while unfinished.len() < patience
            && let Some(mut pending) = oldest()
        {
            match pending.stamp.poll() {
                Poll::Pending => unfinished.push(pending),
                Poll::Ready(stamps) => pending.delivery.deliver(stamps.map(|stamps| {
                    let offset = *self.offset.get_or_init(|| pending.enqueued_ns.wrapping_sub(stamps.start));
                    let span =
                        Span::between(stamps.start.wrapping_add(offset), stamps.end.wrapping_add(offset));
                    Measurement::new(span, Vec::new())
                })),
            }
        }
        lock(&self.pending).extend(unfinished);
    }
}

impl Collector for Timer {
    fn begin(self: Arc<Self>, queue: &mut dyn Queue) -> Result<Arc<dyn Window>> {
        self.collect(2);
        let stamp = queue
            .stamp()
            .ok_or_else(|| Error::lost("this queue gives no time stamps; create it with profiling"))?;
        Ok(Arc::new(Timing { timer: self, stamp: Mutex::new(Some(stamp)) }))
    }

    fn flush(&self) {
        self.collect(usize::MAX);
    }

    fn is_exclusive(&self) -> bool {
        false
    }

    fn is_spent(&self) -> bool {
        false
    }
}

struct Timing {
    timer: Arc<Timer>,
    stamp: Mutex<Option<Box<dyn Stamp>>>,
}

impl Window for Timing {
    fn end(self: Arc<Self>, _: &mut dyn Queue, delivery: Delivery) {
        if let Some(stamp) = lock(&self.stamp).take() {
            lock(&self.timer.pending).push_back(Pending { stamp, enqueued_ns: monotonic_ns(), delivery });
        }
    }
}
