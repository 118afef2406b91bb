//! A metric: a formula with a name and a unit.

use super::Formula;

/// One way to work out a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    /// Its name, which other ways may share.
    pub name: String,
    /// How.
    pub formula: Formula,
    /// Its unit.
    pub unit: String,
    /// What it means.
    pub description: String,
}

impl Derived {
    /// The name of the metric that is a launch's time and needs no counter.
    pub const TIME: &str = "time";

    /// That metric.
    pub fn time() -> Self {
        let (name, unit) = (Self::TIME.to_owned(), "ns".to_owned());
        let description = "How long the kernel ran. Asked for alone, it opens no counter".to_owned();
        Self { name, formula: Formula::time_ns(), unit, description }
    }

    /// Whether this is that metric, whose values are whole and add up as a counter's do.
    pub fn is_time(&self) -> bool {
        self.name == Self::TIME && self.formula.inputs().is_empty()
    }
}
