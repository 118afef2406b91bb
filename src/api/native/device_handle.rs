//! What stands behind a device handle.

use super::abi::{clpmu_device, clpmu_scope};
use super::boundary::{Texts, bad_handle};
use crate::api::handles::Handles;
use crate::backend::perf::Coverage;
use crate::device::Profiler;
use crate::model::counter::{Counter, Scope};
use crate::model::error::{Error, Result};
use crate::sys::threads::{self, ThreadId};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

/// Every device that C holds.
pub static DEVICES: Handles<Device> = Handles::new();

/// A profiler, with its catalogue kept so that indexes and text stay valid.
pub struct Device {
    pub profiler: Arc<Profiler>,
    pub texts: Texts,
    catalog: OnceLock<Result<Vec<Counter>>>,
}

impl Device {
    /// A device that C has no handle for.
    pub fn new(profiler: Arc<Profiler>) -> Arc<Self> {
        Arc::new(Self { profiler, texts: Texts::default(), catalog: OnceLock::new() })
    }

    /// A new handle for `profiler`.
    pub fn hand_out(profiler: Arc<Profiler>) -> *mut clpmu_device {
        DEVICES.insert(Self::new(profiler))
    }

    /// The device behind `handle`.
    pub fn of(handle: *const clpmu_device) -> Result<Arc<Self>> {
        DEVICES.get(handle).map(|(device, _)| device).ok_or_else(|| bad_handle("device"))
    }

    /// Its counters.
    pub fn catalog(&self) -> Result<&[Counter]> {
        self.catalog.get_or_init(|| self.profiler.backend().catalog()).as_deref().map_err(Error::clone)
    }

    /// Its blocks in ascending order, each with how many counters it has.
    pub fn blocks(&self) -> Vec<(u64, usize)> {
        let mut blocks = BTreeMap::new();
        for id in self.catalog().unwrap_or_default().iter().filter_map(|counter| counter.id) {
            *blocks.entry(id.block).or_default() += 1;
        }
        blocks.into_iter().collect()
    }
}

/// The threads that C means by a scope and a list.
pub fn coverage(scope: clpmu_scope, named: &[ThreadId]) -> Result<Coverage> {
    if let Some(stranger) = named.iter().find(|&&thread| !threads::is_alive(thread)) {
        return Err(Error::invalid(format!(
            "{stranger} is no thread of this process; pass ids from gettid()"
        )));
    }
    let mut distinct = named.to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    match (Scope::from_code(scope.into()), named) {
        (Some(Scope::Process), []) => Ok(Coverage::Process),
        (Some(Scope::Thread), []) => Ok(Coverage::Named(Scope::Thread, vec![threads::current()])),
        (Some(scope @ (Scope::Thread | Scope::Workers)), [_, ..]) => Ok(Coverage::Named(scope, distinct)),
        _ => Err(Error::invalid(
            "the scope does not fit the threads; use THREAD with any, WORKERS with at least one, or PROCESS with none",
        )),
    }
}
