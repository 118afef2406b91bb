//! The timers and rings of one trace.

use super::Options;
use crate::backend::perf::{Coverage, explain_for_sampling};
use crate::model::error::{Error, Result};
use crate::sys::perf::{self, Holder};
use crate::sys::perf_ring::{self, Record, Ring, Sample, Timer};
use crate::sys::threads::{self, ThreadId};
use std::io;

pub struct Sources {
    timers: Holder<Timer>,
    rings: Vec<Ring>,
}

impl Sources {
    /// Samples all of `coverage` but our own `reader`, or nothing.
    pub fn cover(coverage: &Coverage, reader: Option<ThreadId>, period_ns: u32) -> Result<Self> {
        const ATTEMPTS: usize = 200;
        let follow = matches!(coverage, Coverage::Process);
        let list = || -> Result<Vec<ThreadId>> {
            let listed = coverage.threads().map_err(|error| explain(&error))?;
            Ok(perf::without_keepers(listed).into_iter().filter(|&thread| Some(thread) != reader).collect())
        };
        for _ in 0..ATTEMPTS {
            let traced = list()?;
            let sources = Self::open(&traced, follow, period_ns)?;
            // A thread that started meanwhile may lack some timers; only starting over is sure.
            if !follow || list()?.iter().all(|thread| traced.binary_search(thread).is_ok()) {
                return Ok(sources);
            }
        }
        Err(Error::unavailable("threads were started too quickly to sample them all; try again"))
    }

    /// A ring for each thread. To `follow` the threads that they start, one for each processor instead.
    fn open(traced: &[ThreadId], follow: bool, period_ns: u32) -> Result<Self> {
        // Each ring's threads, and its processor.
        let plan: Vec<(&[ThreadId], Option<u32>)> = if follow {
            (0..perf_ring::processors().map_err(|error| explain(&error))?)
                .map(|cpu| (traced, Some(cpu)))
                .collect()
        } else {
            traced.chunks(1).map(|thread| (thread, None)).collect()
        };
        let mut timers = Holder::with_room_for(plan.len(), if follow { traced.len() } else { 1 });
        let mut rings = Vec::new();
        timers.fill(&plan, |&(traced, cpu), timers| {
            open_ring(traced, cpu, period_ns, timers).map(|ring| rings.extend(ring))
        })?;
        if rings.is_empty() {
            return Err(Error::unavailable("the device's threads have all ended; name live ones"));
        }
        Ok(Self { timers, rings })
    }

    /// Starts or stops every timer, and says whether all obeyed.
    pub fn set_running(&self, running: bool) -> bool {
        let mut all_obeyed = true;
        let visited = self.timers.visit(0..self.timers.count(), |timer| {
            all_obeyed &= timer.set_running(running).is_ok();
            Ok(())
        });
        visited.is_ok() && all_obeyed
    }

    /// The new samples, and whether the kernel left any out.
    pub fn drain(&mut self) -> (Vec<Sample>, bool) {
        let (mut samples, mut has_gaps) = (Vec::new(), false);
        for ring in &mut self.rings {
            ring.drain(|record| match record {
                Record::Sample(sample) | Record::Counted(sample, _) => samples.push(sample),
                Record::Gap => has_gaps = true,
            });
        }
        (samples, has_gaps)
    }
}

/// Adds a timer for each of `traced`, and gives the ring that they share. There is none if all have ended.
fn open_ring(
    traced: &[ThreadId],
    cpu: Option<u32>,
    period_ns: u32,
    timers: &mut Vec<Timer>,
) -> Result<Option<Ring>> {
    let (first, mut ring) = (timers.len(), None);
    for &thread in traced {
        let timer = match Timer::open(thread, cpu, period_ns) {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => continue,
            timer => timer.map_err(|error| explain(&error))?,
        };
        match timers.get(first) {
            Some(owner) => timer.share_ring_of(owner).map_err(|error| explain(&error))?,
            None => {
                ring = Some(Ring::of(&timer).map_err(|error| {
                    Error::unavailable(format!(
                        "cannot map a ring for samples ({error}); raise `ulimit -l` or \
                         kernel.perf_event_mlock_kb, or queue fewer traces at once"
                    ))
                })?)
            }
        }
        timers.push(timer);
    }
    Ok(ring)
}

/// Whether this process may sample its threads.
pub fn probe() -> Result<()> {
    open_ring(&[threads::current()], None, Options::default().period_ns, &mut Vec::new()).map(drop)
}

/// Why a timer could not be set up, and the fix.
pub fn explain(error: &io::Error) -> Error {
    let fix = match error.raw_os_error() {
        Some(libc::EMFILE | libc::ENFILE) => "raise the limit on descriptors with `ulimit -n`",
        Some(libc::EACCES | libc::EPERM) => &explain_for_sampling(error).to_string(),
        _ => "`clpmu check` shows what works here",
    };
    Error::unavailable(format!("cannot sample the device's threads ({error}); {fix}"))
}
