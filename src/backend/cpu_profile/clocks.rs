//! A timer on each thread. Without privilege it gives no sample while the thread is in the system, so each sample
//! carries the thread's CPU time and page faults, from which the missing ones are counted.

use super::PERIOD_NS;
use crate::backend::cpu_trace::explain;
use crate::model::error::{Error, Result};
use crate::model::event::Hits;
use crate::sys::perf::Holder;
use crate::sys::perf_ring::{Counts, Record, Ring, Timer};
use crate::sys::threads::{self, ThreadId};

/// Every so many page faults give a sample too, which places them in time and in the code.
const FAULT_PERIOD: u32 = 64;

/// One sample of one thread.
pub struct Tick {
    pub time_ns: u64,
    pub address: u64,
    pub hits: Hits,
}

/// Some threads' timers, which run until this is dropped.
pub struct Clocks {
    pub threads: Vec<Clock>,
    _timers: Holder<Timer>,
}

pub struct Clock {
    pub thread: ThreadId,
    ring: Ring,
    tally: Tally,
    waited_ns: u64,
}

impl Clocks {
    /// Starts to sample those of `threads` that are alive.
    pub fn start(threads: &[ThreadId]) -> Result<Self> {
        let (mut timers, mut clocks) = (Holder::with_room_for(threads.len(), 2), Vec::new());
        timers.fill(threads, |&thread, timers| {
            let (clock, faults) = match Timer::open_with_faults(thread, PERIOD_NS, FAULT_PERIOD) {
                Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Ok(()),
                opened => opened.map_err(|error| explain(&error))?,
            };
            let ring = Ring::of(&clock).map_err(|error| {
                Error::unavailable(format!(
                    "cannot map a ring for samples ({error}); raise `ulimit -l` or kernel.perf_event_mlock_kb"
                ))
            })?;
            faults
                .share_ring_of(&clock)
                .and_then(|()| clock.set_running(true))
                .map_err(|error| explain(&error))?;
            timers.extend([clock, faults]);
            let waited_ns = threads::waited_for_processor_ns(thread).unwrap_or(0);
            clocks.push(Clock { thread, ring, tally: Tally::default(), waited_ns });
            Ok(())
        })?;
        Ok(Self { threads: clocks, _timers: timers })
    }
}

impl Clock {
    /// Takes the new samples out, oldest first.
    pub fn drain(&mut self, mut each: impl FnMut(Tick)) {
        self.ring.drain(|record| match record {
            Record::Counted(sample, counts) => {
                each(Tick { time_ns: sample.time_ns, address: sample.address, hits: self.tally.add(counts) })
            }
            Record::Gap => self.tally.has_gap = true,
            Record::Sample(_) => {}
        });
    }

    /// For how long the thread has waited for a processor since this was last asked.
    pub fn newly_waited_ns(&mut self) -> u64 {
        let waited_ns = threads::waited_for_processor_ns(self.thread).unwrap_or(self.waited_ns);
        waited_ns.saturating_sub(std::mem::replace(&mut self.waited_ns, waited_ns))
    }
}

/// No page fault takes longer than this, not even one that clears a huge page in a virtual machine.
const LONGEST_FAULT_NS: u64 = 500_000;

/// How much of a thread's counts its samples have accounted for.
#[derive(Default)]
struct Tally {
    /// Its CPU time when the timer last fired.
    fired_ns: u64,
    faults: u64,
    /// Samples were lost, so the time since then is not known to have been the system's.
    has_gap: bool,
}

impl Tally {
    fn add(&mut self, Counts { cpu_ns, faults, is_of_a_fault }: Counts) -> Hits {
        let (period, running) = (u64::from(PERIOD_NS), u64::from(!is_of_a_fault));
        let faults = faults.saturating_sub(std::mem::replace(&mut self.faults, faults));
        if std::mem::take(&mut self.has_gap) {
            self.fired_ns = cpu_ns;
        }
        let elapsed_ns = cpu_ns.saturating_sub(self.fired_ns);
        // The timer's own sample can be a little early or late.
        let missed = elapsed_ns.saturating_sub(running * period / 2) / period;
        self.fired_ns = if is_of_a_fault { self.fired_ns + missed * period } else { cpu_ns };
        // The system also works for a thread in other ways, as when it wakes it for each of many short launches.
        let most = faults.saturating_mul(LONGEST_FAULT_NS).div_ceil(period);
        Hits { running, in_faults: missed.min(most), faults }
    }
}

#[test]
fn samples_that_the_system_swallowed_count_once_and_only_beside_faults() {
    let mut tally = Tally::default();
    let mut add = |periods: f64, faults, is_of_a_fault| {
        let hits =
            tally.add(Counts { cpu_ns: (periods * f64::from(PERIOD_NS)) as u64, faults, is_of_a_fault });
        [hits.running, hits.in_faults, hits.faults]
    };
    assert_eq!(
        [add(1.1, 0, false), add(2.0, 3, false), add(5.0, 3, false)],
        [[1, 0, 0], [1, 0, 3], [1, 0, 0]]
    );
    assert_eq!(
        [add(7.5, 64, true), add(7.9, 128, true), add(10.0, 134, false)],
        [[0, 2, 61], [0, 0, 64], [1, 2, 6]]
    );
    assert_eq!(add(300.0, 135, false), [1, 1, 1]);
}
