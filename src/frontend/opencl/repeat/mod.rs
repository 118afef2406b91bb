//! Repeating one of the program's launches, so that each pass of the counters sees the same work.

pub mod arguments;
mod code;
mod replica;

use super::queues::{self, Facts};
use super::user_events;
use crate::model::error::{Error, Result};
use crate::session::{Repeatable, Replica};
use crate::sys::opencl::{self, Event, Grid, Kernel, OwnKernel, Runtime, WaitList};
use arguments::Argument;
use replica::OnCopies;
use std::time::Duration;

/// The work ahead may itself be waiting for the program, so no wait is longer than this.
const PATIENCE: Duration = Duration::from_secs(5);
/// With a user event open, that is likely.
const BRIEF_PATIENCE: Duration = Duration::from_millis(20);
/// The copies may take one part in so many of the device's memory.
const MEMORY_PARTS: u64 = 3;

/// A launch, during its enqueue call.
pub struct PendingLaunch<'a> {
    pub runtime: Runtime,
    pub facts: &'a Facts,
    pub kernel: Kernel,
    pub name: &'a str,
    pub grid: &'a dyn Fn() -> Grid,
    pub wait: WaitList<'a>,
}

impl PendingLaunch<'_> {
    fn own_kernel(&self) -> Result<OwnKernel> {
        self.kernel.program().and_then(|program| OwnKernel::new(program, self.name)).map_err(opencl::explain)
    }
}

impl Repeatable for PendingLaunch<'_> {
    fn facts(&self) -> Vec<(&'static str, f64)> {
        let device = self.facts.device;
        // NVIDIA's answer for a kernel object stays what it was when first asked, so the program's is left alone.
        let [local, private] = self.own_kernel().map_or([None; 2], |own| {
            for (index, argument) in arguments::of(self.kernel.key()).by_index {
                if let Argument::Empty(size) = argument {
                    let _ = own.set_empty(index, size);
                }
            }
            own.memory_use(device).map(Result::ok)
        });
        let facts = [
            // NVIDIA gives 1 for none.
            ("kernel.local-bytes", local.map(|bytes| if bytes == 1 { 0 } else { bytes })),
            // PoCL gives the same figure for every kernel, and on a CPU it limits nothing.
            ("kernel.private-bytes", private.filter(|_| !self.facts.quirks.is_cpu)),
            ("device.compute-units", device.compute_units().ok().map(u64::from)),
            ("device.local-bytes", device.local_memory_bytes().ok()),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value? as f64))).collect()
    }

    fn await_work_ahead(&self, may_wait: bool) -> Result<bool> {
        let patience = if may_wait && !user_events::any_open() { PATIENCE } else { BRIEF_PATIENCE };
        let queue = self.facts.queue;
        queue.check(self.wait).map_err(opencl::explain)?;
        let others = queues::mark_ends(self.facts);
        // The marker does not take the wait list, or it would still hold the queue if the launch is refused.
        let mut ahead = queue.retain_events(self.wait);
        ahead.push(queue.marker(WaitList::EMPTY).map_err(opencl::explain)?);
        queue.flush().map_err(opencl::explain)?;
        if !Event::all_finish(&ahead, patience) {
            return Err(Error::unavailable(
                "the work ahead of it may have been waiting for the program, so it was only timed",
            ));
        }
        if ahead.iter().any(|event| event.outcome() != Some(Ok(()))) {
            return Err(Error::unavailable("the work ahead of it failed"));
        }
        Ok(Event::all_finish(&others, patience))
    }

    fn replica(&self) -> Result<Box<dyn Replica>> {
        let (own, queue, device) = (self.own_kernel()?, self.facts.queue, self.facts.device);
        let program = self.kernel.program().map_err(opencl::explain)?;
        let is_memory = code::memory_arguments((program, device), &own, self.name)?;
        let most_bytes = device.global_memory_bytes().map_err(opencl::explain)? / MEMORY_PARTS;
        let queue = queue.stamped_sibling().map_err(opencl::explain)?;
        let arguments = arguments::of(self.kernel.key());
        // SAFETY: these are the launch's own arguments, and its code has said which are memory.
        let replica = unsafe {
            OnCopies::new(
                (self.runtime, queue),
                (own, (self.grid)()),
                (&arguments, &is_memory),
                (most_bytes, &self.facts.quirks),
            )
        };
        Ok(Box::new(replica?))
    }
}
