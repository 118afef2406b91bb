//! The filters that count launches in other ways than by a kernel's own numbers: rocprof's and Nsight Compute's.

use super::numbering::Numbers;
use crate::model::filter::LaunchRanges;
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};

/// The counts that all devices and kernels of a process share.
#[derive(Default)]
pub struct Tallies {
    /// Of every launch, whatever the filters say of it.
    pub dispatches: Arc<Mutex<Numbers>>,
    /// Of the launches that pass every other filter.
    pub matches: Arc<Mutex<Numbers>>,
}

/// The numbers that one launch has taken.
#[derive(Default)]
pub struct Taken(Vec<(Arc<Mutex<Numbers>>, u64)>);

impl Taken {
    /// Whether the next of `numbers` is `wanted`. If all are, it takes none, and so costs nothing.
    pub fn is_next_in(
        &mut self,
        wanted: &LaunchRanges,
        numbers: impl FnOnce() -> Arc<Mutex<Numbers>>,
    ) -> bool {
        wanted.is_everything() || {
            let numbers = numbers();
            let number = lock(&numbers).take();
            self.0.push((numbers, number));
            wanted.admit(number)
        }
    }

    /// Leaves them to the next launch, since the runtime refused this one.
    pub fn give_back(self) {
        self.0.into_iter().for_each(|(numbers, number)| lock(&numbers).give_back(number));
    }
}
