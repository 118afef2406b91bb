//! Which threads a set counts.

use super::waiters;
use crate::model::counter::Scope;
use crate::model::error::Error;
use crate::sys::library;
use crate::sys::threads::{self, StartRoutines, Starter, ThreadId};
use std::io;
use std::time::Duration;

/// The threads whose work is counted.
#[derive(Clone, Debug)]
pub enum Coverage {
    /// A runtime's workers.
    Workers(WorkerPool),
    /// Threads that the caller named.
    Named(Scope, Vec<ThreadId>),
    /// Every thread, present and future.
    Process,
}

impl Coverage {
    /// The workers of `pool` if they can be told from the application's threads, else the process.
    pub fn narrowest(pool: Option<WorkerPool>) -> Self {
        match pool {
            Some(pool) if pool.is_whole() => {
                if pool.is_joined_by_waiters() {
                    waiters::start_counting();
                }
                Self::Workers(pool)
            }
            _ => Self::Process,
        }
    }

    /// Whether it also has the program's threads while they wait for the pool. [`Self::threads`] lacks those.
    pub fn includes_waiters(&self) -> bool {
        matches!(self, Self::Workers(pool) if pool.is_joined_by_waiters())
    }

    /// How many of its `threads` share a launch. PoCL 7 has one more thread, which only runs callbacks.
    pub fn sharing_a_launch(&self, threads: usize) -> usize {
        match self {
            Self::Workers(WorkerPool::Pocl { compute_units }) => threads.min(*compute_units as usize),
            _ => threads + usize::from(self.includes_waiters()),
        }
    }

    /// What its counts are called.
    pub fn scope(&self) -> Scope {
        match self {
            Self::Workers(_) => Scope::Workers,
            Self::Named(scope, _) => *scope,
            Self::Process => Scope::Process,
        }
    }

    /// The threads that exist now.
    pub fn threads(&self) -> io::Result<Vec<ThreadId>> {
        match self {
            Self::Workers(pool) => pool.threads(),
            // In a fork child, or once they have ended, these ids may be another process's.
            Self::Named(_, named) => Ok(named.iter().copied().filter(|&id| threads::is_alive(id)).collect()),
            Self::Process => threads::all(),
        }
    }
}

/// A runtime whose kernels are known to run on a fixed pool of its own threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerPool {
    /// PoCL's threaded driver, with one worker for each compute unit.
    Pocl {
        /// How many compute units the device has.
        compute_units: u32,
    },
    /// Mesa's llvmpipe under rusticl.
    Llvmpipe,
    /// TBB under Intel's runtime. It starts with the first context, and has one worker fewer than there are compute
    /// units, since a thread that waits for it works too.
    Tbb {
        /// How many compute units the device has.
        compute_units: u32,
    },
}

impl WorkerPool {
    /// The pool behind an OpenCL CPU device, if it is one that we know.
    pub fn of(platform: &str, device: &str, compute_units: u32) -> Option<Self> {
        // PoCL's other CPU drivers run kernels on the caller's thread or on TBB's.
        let threaded = device.starts_with("pthread")
            || (device.starts_with("cpu")
                && !device.starts_with("cpu-minimal")
                && !device.starts_with("cpu-tbb"));
        match platform {
            "Portable Computing Language" if threaded => Some(Self::Pocl { compute_units }),
            "rusticl" if device.starts_with("llvmpipe") => Some(Self::Llvmpipe),
            "Intel(R) OpenCL" => Some(Self::Tbb { compute_units }),
            _ => None,
        }
    }

    /// Whether a thread that waits for the pool runs kernels meanwhile.
    pub fn is_joined_by_waiters(self) -> bool {
        matches!(self, Self::Tbb { .. })
    }

    /// Whether all of its threads can be found now.
    pub fn is_whole(self) -> bool {
        self.threads().is_ok()
    }

    /// The whole pool, or an error: part of it would give partial sums.
    fn threads(self) -> io::Result<Vec<ThreadId>> {
        const ATTEMPTS: usize = 50;
        let not_found = || {
            io::Error::other(Error::unavailable(
                "the runtime's worker threads cannot all be found; try again, or count the whole process",
            ))
        };
        let routines = StartRoutines::new().ok_or_else(not_found)?;
        let (mut workers, mut undecided) = (Vec::new(), threads::all()?);
        for _ in 0..ATTEMPTS {
            undecided = self.sort(&routines, undecided, &mut workers)?;
            if undecided.is_empty() {
                break;
            }
            // A thread that was created a moment ago may not have run yet.
            std::thread::sleep(Duration::from_millis(1));
        }
        workers.sort_unstable();
        // llvmpipe's named threads are its rasterizers. They run no kernel, but wake for any queue's flush.
        let is_rasterizer =
            |(_, name): &mut (_, String)| self == Self::Llvmpipe && name.starts_with("llvmpipe-");
        let rasterizers = workers.extract_if(.., is_rasterizer).count();
        let is_whole = match self {
            Self::Pocl { compute_units } => workers.len() >= compute_units.max(1) as usize,
            Self::Tbb { compute_units } => {
                undecided.is_empty() && workers.len() >= compute_units.max(2) as usize - 1
            }
            // It has as many workers as rasterizers. With none, kernels run on the queue's thread.
            Self::Llvmpipe => undecided.is_empty() && (1..=workers.len()).contains(&rasterizers),
        };
        is_whole.then(|| workers.into_iter().map(|(thread, _)| thread).collect()).ok_or_else(not_found)
    }

    /// Adds the workers among `candidates`, with their names. It gives those that cannot be judged yet.
    fn sort(
        self,
        routines: &StartRoutines,
        candidates: Vec<ThreadId>,
        workers: &mut Vec<(ThreadId, String)>,
    ) -> io::Result<Vec<ThreadId>> {
        let libraries: &[&str] = match self {
            Self::Pocl { .. } => &["libpocl"],
            Self::Tbb { .. } => &["libtbb"],
            Self::Llvmpipe => &["libRusticlOpenCL", "libgallium", "pipe_swrast"],
        };
        let mut undecided = Vec::new();
        for thread in candidates {
            match routines.starter(thread)? {
                Starter::File(file)
                    if libraries.iter().any(|name| library::name_starts_with(&file, name)) =>
                {
                    let name = match threads::name(thread) {
                        Err(_) if !threads::is_alive(thread) => continue,
                        name => name?,
                    };
                    // Mesa's queue and cache threads compile and copy, but run no kernel.
                    if self != Self::Llvmpipe
                        || !(name.starts_with("rusticl queue") || name.contains("disk$"))
                    {
                        workers.push((thread, name));
                    }
                }
                Starter::NotYetKnown => undecided.push(thread),
                _ => {}
            }
        }
        Ok(undecided)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_drivers_with_a_pool_of_their_own_are_narrowed() {
        let pocl = |device| WorkerPool::of("Portable Computing Language", device, 2);
        assert!(pocl("pthread-haswell").is_some() && pocl("cpu-haswell").is_some());
        assert!(pocl("basic-haswell").is_none() && pocl("cpu-minimal-haswell").is_none());
        assert_eq!(WorkerPool::of("Oclgrind", "Oclgrind Simulator", 1), None);
    }

    #[test]
    fn a_pool_that_is_not_there_widens_to_the_process() {
        let coverage = Coverage::narrowest(Some(WorkerPool::Pocl { compute_units: 2 }));
        assert_eq!(coverage.scope(), Scope::Process);
    }
}
