//! Who is using a GPU's one set of counter registers. Each Begin resets them and each End stops them,
//! whichever window it belongs to, and the driver reports neither.

use crate::backend::aqlprofile::loan::{self, Loan};
use crate::sys::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// One window's use of the registers.
pub struct Claim {
    lane: u64,
    spoiled: AtomicBool,
    /// Keeps the windows around HSA dispatches away.
    loan: Mutex<Option<Loan>>,
}

impl Claim {
    pub fn new(lane: u64) -> Arc<Self> {
        Arc::new(Self { lane, spoiled: AtomicBool::new(false), loan: Mutex::default() })
    }
}

/// The windows that are open at this moment.
#[derive(Default)]
pub struct Registers(Mutex<Vec<Weak<Claim>>>);

impl Registers {
    /// Called in queue order, just before the driver's Begin.
    pub fn enter(&self, claim: &Arc<Claim>) {
        let is_disturbed = lock(&claim.loan).insert(loan::lend()).is_disturbed;
        claim.spoiled.fetch_or(is_disturbed, Ordering::Relaxed);
        let mut open = lock(&self.0);
        // A window whose Begin or End failed never leaves.
        open.retain(|other| other.strong_count() > 0);
        for other in open.iter().filter_map(Weak::upgrade) {
            other.spoiled.store(true, Ordering::Relaxed);
            // Another queue's Begin or End may run at any moment.
            claim.spoiled.fetch_or(other.lane != claim.lane, Ordering::Relaxed);
        }
        open.push(Arc::downgrade(claim));
    }

    /// Called in queue order, just after the driver's End. It says whether the window had them to itself.
    pub fn leave(&self, claim: &Arc<Claim>) -> bool {
        lock(&claim.loan).take();
        let mut open = lock(&self.0);
        open.retain(|other| other.upgrade().is_some_and(|other| !Arc::ptr_eq(&other, claim)));
        open.iter().filter_map(Weak::upgrade).for_each(|other| other.spoiled.store(true, Ordering::Relaxed));
        !claim.spoiled.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_inner_of_two_nested_windows_of_one_lane_survives() {
        for (lane, nested, second_survives) in [(1, true, true), (1, false, false), (2, true, false)] {
            let (registers, first, second) = (Registers::default(), Claim::new(1), Claim::new(lane));
            registers.enter(&first);
            registers.enter(&second);
            assert!(nested || !registers.leave(&first));
            assert_eq!(registers.leave(&second), second_survives);
            assert!(!registers.leave(&first));
        }
    }
}
