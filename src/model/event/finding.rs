//! What `clpmu explain` knows of a kernel besides its counters, and what it concludes.

use super::Kernel;
use crate::model::counter::Status;
use std::sync::Arc;

/// Named numbers about one variant of a kernel. A later value of a name replaces an earlier one.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    /// The variant.
    pub kernel: Arc<Kernel>,
    /// Each name, with its value.
    pub values: Vec<(String, f64)>,
}

/// One thing that holds a variant back, or why none can be named.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The variant.
    pub kernel: Arc<Kernel>,
    /// Its place among the variant's findings, from 1. A variant's list starts afresh at each 1.
    pub rank: u64,
    /// Its name, such as `bank-conflicts`.
    pub name: String,
    /// What is wrong, in a sentence.
    pub cause: String,
    /// The numbers that show it.
    pub evidence: String,
    /// What to try.
    pub advice: String,
    /// The most of the variant's time that could be won, in percent, if that is known.
    pub gain: Option<f64>,
    /// The worst status of the values that it rests on.
    pub status: Status,
}

impl Finding {
    /// The name where the counts show no cause. A rule of this name applies only if no other does.
    pub const UNDECIDED: &str = "undecided";
    /// The name where there are no counts.
    pub const UNMEASURED: &str = "unmeasured";
}
