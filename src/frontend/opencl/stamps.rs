//! Timing a command by its own stamps, with nothing put around it.
//!
//! Its event is held until some later call finds it finished: an enqueue, a wait, a release or the exit.

use super::event_views::possible;
use super::in_flight::{self, Command, Watcher};
use super::quirks::Quirks;
use crate::model::counter::Span;
use crate::model::error::{Error, Result};
use crate::session::{StampReceiver, Stamps};
use crate::sys::exit;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, Event};
use crate::sys::process::monotonic_ns;
use opencl_sys::{CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

static ANY_AWAITED: AtomicBool = AtomicBool::new(false);

/// What to add to one device's stamps to get the host's time.
///
/// A command is stamped as queued during its enqueue call, which puts bounds on that offset. It moves only
/// as far as each command's bounds demand, so it is steady, and still follows a clock that drifts.
pub struct DeviceClock(AtomicI64);

impl DeviceClock {
    /// The one of `device`.
    pub fn of(device: Device) -> &'static Self {
        static KNOWN: ForkSafe<BTreeMap<usize, &DeviceClock>> = ForkSafe::new(BTreeMap::new());
        let key = device.root().key();
        KNOWN.lock().entry(key).or_insert_with(|| Box::leak(Box::new(Self::new())))
    }

    fn new() -> Self {
        Self(AtomicI64::new(i64::MIN))
    }

    /// Takes note that `stamp` was made within `host_ns`, and gives the offset.
    fn offset(&self, stamp: u64, host_ns: Range<u64>) -> i64 {
        let (least, most) =
            (host_ns.start.wrapping_sub(stamp) as i64, host_ns.end.wrapping_sub(stamp) as i64);
        let offset = self.0.load(Ordering::Relaxed).min(most).max(least);
        self.0.store(offset, Ordering::Relaxed);
        offset
    }
}

/// A command whose stamps are wanted.
pub struct Awaited {
    pub clock: &'static DeviceClock,
    /// From before its enqueue call to after it.
    pub call_ns: Range<u64>,
    pub is_first: bool,
    pub quirks: Quirks,
    pub receiver: StampReceiver,
}

impl Awaited {
    /// Has the receiver called once `event` has finished.
    pub fn watch(self, event: Event) {
        if !ANY_AWAITED.load(Ordering::Relaxed) && !ANY_AWAITED.swap(true, Ordering::Relaxed) {
            exit::run_before_loaded_libraries();
        }
        in_flight::track(Command { watcher: Some(Box::new(self)), ..Command::new(event) });
        exit::run_again_if_past();
    }

    fn stamps(&self, event: &Event) -> Result<Stamps> {
        let Range { start: called_ns, end: returned_ns } = self.call_ns;
        let elapsed_ns = monotonic_ns() - called_ns;
        let unstamped =
            |code| Error::unavailable(format!("the driver gives no time stamps: OpenCL error {code}"));
        let stamps = event.stamps().map_err(unstamped)?;
        if self.quirks.hides_failures && stamps.start == 0 {
            return Err(Error::lost("the command never ran; check the events that it waited for"));
        }
        let Range { start, end } = possible(stamps, elapsed_ns)?;
        let before_start =
            |name| event.stamp(name).ok().and_then(|stamp| possible(stamp..start, elapsed_ns).ok());
        let queued = before_start(CL_PROFILING_COMMAND_QUEUED);
        let offset = match &queued {
            Some(queued) if self.quirks.stamps_queued_late => {
                let latest_ns = monotonic_ns().saturating_sub(end - queued.start);
                self.clock.offset(queued.start, called_ns..latest_ns)
            }
            Some(queued) => self.clock.offset(queued.start, called_ns..returned_ns),
            None => self.clock.offset(start, called_ns..called_ns + elapsed_ns.saturating_sub(end - start)),
        };
        let running = Span { start_ns: start.wrapping_add_signed(offset), duration_ns: end - start };
        let compiling = match self.is_first && self.quirks.compiles_at_launch {
            true if self.quirks.has_workers => before_start(CL_PROFILING_COMMAND_SUBMIT),
            // With no workers, it compiles inside the enqueue call, and before it stamps the submission.
            true => queued.filter(|_| running.start_ns <= returned_ns),
            false => None,
        };
        Ok(Stamps { running, compile_ns: compiling.map_or(0, |compiling| compiling.end - compiling.start) })
    }
}

impl Watcher for Awaited {
    fn finished(self: Box<Self>, event: &Event, outcome: Result<(), Code>) {
        let failed = |code| Error::lost(format!("the command failed with OpenCL error {code}"));
        let stamps = outcome.map_err(failed).and_then(|()| self.stamps(event));
        (self.receiver)(stamps);
    }
}

/// After the program has waited: records the commands that it now knows to be over, in case it never exits.
pub fn collect() {
    if ANY_AWAITED.load(Ordering::Relaxed) {
        in_flight::sweep_after_wait();
    }
}

/// Whether a host call can learn from a first launch's stamps how much of its window was compilation.
pub fn can_tell_compilation(quirks: &Quirks) -> bool {
    quirks.compiles_at_launch && quirks.is_cpu && quirks.can_poll_from_host_calls()
}

/// How much of `window` came before the kernel of `event`, which has finished, began to run.
pub fn compile_ns(window: Span, event: &Event) -> u64 {
    let running = event.stamps().ok().and_then(|stamps| possible(stamps, window.duration_ns).ok());
    running.map_or(0, |running| window.duration_ns.saturating_sub(running.end - running.start))
}

#[test]
fn the_offset_moves_only_when_a_command_rules_it_out() {
    let clock = DeviceClock::new();
    assert_eq!(clock.offset(5000, 100..900), -4900);
    assert_eq!(clock.offset(6000, 1300..1400), -4700);
    assert_eq!(clock.offset(7000, 2000..9000), -4700);
    assert_eq!(clock.offset(1 << 40, (1 << 40) - 6000..(1 << 40) - 5000), -5000);
}
