//! Timing launches by their own stamps, on a device where nothing can be counted.

use super::{Collector, Delivery, Flush, Position, Stamp, Window};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, Result};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

/// A collector of no counters. It has no thread: each launch collects the results of earlier ones.
#[derive(Default)]
pub struct Timer {
    pending: Mutex<VecDeque<Pending>>,
    /// Held during a flush, so that a second one does not miss the launches that the first is asking about.
    flushing: Mutex<()>,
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
                Poll::Ready(stamps) => {
                    pending
                        .delivery
                        .deliver(stamps.and_then(|stamps| self.measure(stamps, pending.enqueued_ns)));
                }
            }
        }
        lock(&self.pending).extend(unfinished);
    }

    fn measure(&self, stamps: Range<u64>, enqueued_ns: u64) -> Result<Measurement> {
        if stamps.is_empty() {
            return Err(Error::unavailable("the driver says that the kernel took no time; update it"));
        }
        let offset = *self.offset.get_or_init(|| enqueued_ns.wrapping_sub(stamps.start));
        let span =
            Span { start_ns: stamps.start.wrapping_add(offset), duration_ns: stamps.end - stamps.start };
        Ok(Measurement::new(span, Vec::new()))
    }
}

impl Collector for Timer {
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        self.collect(2);
        let stamp = position
            .next_command()
            .and_then(|next| next.stamp())
            .ok_or_else(|| Error::lost("this queue gives no time stamps; create it with profiling"))?;
        Ok(Arc::new(Timing { timer: self, stamp: Mutex::new(Some(stamp)) }))
    }

    fn flush(&self, _: Flush) {
        let _flushing = lock(&self.flushing);
        self.collect(usize::MAX);
    }
}

struct Timing {
    timer: Arc<Timer>,
    stamp: Mutex<Option<Box<dyn Stamp>>>,
}

impl Window for Timing {
    fn end(self: Arc<Self>, _: &mut dyn Position, delivery: Delivery) {
        if let Some(stamp) = lock(&self.stamp).take() {
            lock(&self.timer.pending).push_back(Pending { stamp, enqueued_ns: monotonic_ns(), delivery });
        }
    }
}
