//! Windows made of the driver's Begin and End, with a host call of ours on the outside of each.

use super::plan::Plan;
use super::registers::{Claim, Registers};
use crate::backend::{Collector, CommandPlace, Delivery, Native, Position, Stamp, Window};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, ErrorKind, Result};
use crate::sys::opencl::Event;
use crate::sys::opencl::amd::{Counters, Extension};
use crate::sys::process::monotonic_ns;
use crate::sys::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Poll;

/// Opens windows for one set. It holds no hardware between them.
pub struct DriverCollector {
    pub extension: Extension,
    pub plan: Plan,
    pub registers: Arc<Registers>,
}

impl Collector for DriverCollector {
    fn begin(self: Arc<Self>, position: &mut dyn Position) -> Result<Arc<dyn Window>> {
        commands_of(position)?;
        // New ones each time: a Begin wipes what its counters held, which may not have been read yet.
        let counters = self.extension.counters(&self.plan.events).map_err(|code| {
            Error::system(format!("AMD's runtime refused to make a counter, with OpenCL error {code}"))
        })?;
        let (claim, start_ns) = (Claim::new(position.lane()), Arc::new(OnceLock::new()));
        let (registers, entering, started) =
            (Arc::clone(&self.registers), Arc::clone(&claim), Arc::clone(&start_ns));
        position.call(Box::new(move |_| {
            registers.enter(&entering);
            started.get_or_init(monotonic_ns);
        }));
        let begun = commands_of(position)?.command(&|queue, wait| counters.begin(queue, wait))?;
        let (stamp, has_ended) =
            (Mutex::new(position.next_command().and_then(|next| next.stamp())), AtomicBool::new(false));
        Ok(Arc::new(DriverWindow { collector: self, counters, claim, begun, start_ns, stamp, has_ended }))
    }
}

struct DriverWindow {
    collector: Arc<DriverCollector>,
    counters: Counters,
    claim: Arc<Claim>,
    begun: Event,
    start_ns: Arc<OnceLock<u64>>,
    stamp: Mutex<Option<Box<dyn Stamp>>>,
    has_ended: AtomicBool,
}

impl DriverWindow {
    fn measure(&self, ended: &Event) -> Result<Measurement> {
        let was_alone = self.collector.registers.leave(&self.claim);
        check("Begin", &self.begun)?;
        check("End", ended)?;
        let (true, Some(&start_ns)) = (was_alone, self.start_ns.get()) else {
            return Err(Error::lost(
                "another window used the GPU's counter registers meanwhile; \
                 measure one window at a time, on one queue",
            ));
        };
        let duration_ns = match lock(&self.stamp).take().map(|mut stamp| stamp.poll()) {
            Some(Poll::Ready(Ok(stamps))) => Some(stamps.end - stamps.start).filter(|&ns| ns > 0),
            // The counts are good even if the kernel's stamps are not.
            Some(Poll::Ready(Err(reason))) if reason.kind() == ErrorKind::Unavailable => None,
            Some(Poll::Ready(Err(reason))) => return Err(reason),
            _ => Some(monotonic_ns().saturating_sub(start_ns)),
        };
        let values = self.counters.read().map_err(|code| {
            Error::lost(format!("AMD's runtime refused to read a counter, with OpenCL error {code}"))
        })?;
        let span = Span { start_ns, duration_ns: duration_ns.unwrap_or(0) };
        let measurement = self.collector.plan.measurement(&values, span)?;
        Ok(Measurement { span: duration_ns.map(|_| span), ..measurement })
    }
}

impl Window for DriverWindow {
    fn end(self: Arc<Self>, position: &mut dyn Position, delivery: Delivery) {
        if self.has_ended.swap(true, Ordering::Relaxed) {
            return delivery.deliver(Err(Error::lost(
                "AMD's runtime stops all the counters of a Begin at their first End; end them together",
            )));
        }
        // ROCclr sends End with no barrier bit, and aqlprofile latches the counts before it waits for the
        // kernels. A barrier command does not hold End back, but a host call does.
        position.call(Box::new(|_| ()));
        match commands_of(position)
            .and_then(|place| place.command(&|queue, wait| self.counters.end(queue, wait)))
        {
            Ok(ended) => position.call(Box::new(move |_| {
                let measurement = self.measure(&ended);
                drop(self);
                delivery.deliver(measurement);
            })),
            Err(reason) => delivery.deliver(Err(reason)),
        }
    }
}

fn commands_of(position: &mut dyn Position) -> Result<&mut dyn CommandPlace> {
    match position.native() {
        Native::Commands(place) => Ok(place),
        _ => Err(Error::unavailable(
            "AMD's runtime counts only in the order of an OpenCL queue; use an in-order one, \
             from clpmu_cl_queue_open if through the native API",
        )),
    }
}

fn check(command: &str, event: &Event) -> Result<()> {
    match event.outcome() {
        Some(Ok(())) => Ok(()),
        Some(Err(code)) => Err(Error::lost(format!(
            "AMD's runtime failed the counters' {command} with OpenCL error {code}; check that \
             libhsa-amd-aqlprofile64 is installed, and that the GPU has each event"
        ))),
        None => {
            Err(Error::lost(format!("the counters' {command} had not run; put Begin and End on one queue")))
        }
    }
}
