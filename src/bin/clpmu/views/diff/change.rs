//! The figures of both sides, with their verdict.

use super::noise::Rise;
use super::pairing::Pair;
use super::side::Quantity;
use super::verdict::Verdict;
use clpmu::model::counter::Status;

/// What a change is a change of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Total,
    Kernel,
    Variant,
}

/// One side of a change. Of several runs, each figure is the median run's.
#[derive(Clone, Copy)]
pub struct Figures {
    pub launches: u64,
    pub median: Option<f64>,
    pub total: Option<f64>,
    pub status: Status,
}

/// One quantity, before and after.
pub struct Change<'a> {
    pub level: Level,
    pub quantity: &'a Quantity,
    /// The label of a variant.
    pub variant: &'a str,
    pub sides: Pair<Figures>,
    /// A kernel fails if one of its variants does.
    pub verdict: Verdict,
    /// If it is worse in its own right, the rise in percent that noise cannot explain.
    pub proven_percent: Option<f64>,
}

impl Change<'_> {
    /// By how many percent a figure rose. A rise from 0 is infinite.
    pub fn percent(&self, figure: impl Fn(Figures) -> Option<f64>) -> Option<f64> {
        Some(Rise::between(figure(self.sides[0]?)?, figure(self.sides[1]?)?).percent())
    }

    pub fn status(&self) -> &'static str {
        match self.sides {
            [Some(before), Some(after)] => before.status.max(after.status).name(),
            [Some(_), None] => "removed",
            [None, _] => "added",
        }
    }
}

/// The changes of one kernel.
pub struct KernelChanges<'a> {
    pub name: &'a str,
    /// Empty unless a side has the kernel on several devices.
    pub device: &'a str,
    /// One for each quantity.
    pub own: Vec<Change<'a>>,
    /// The same for each variant.
    pub variants: Vec<Vec<Change<'a>>>,
}

impl KernelChanges<'_> {
    /// The kernel's name, and its device's if the kernel ran on several.
    pub fn subject(&self) -> String {
        if self.device.is_empty() {
            self.name.to_owned()
        } else {
            format!("{} on {}", self.name, self.device)
        }
    }
}
