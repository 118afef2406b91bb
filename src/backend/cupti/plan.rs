//! Fitting counters into the sampler's one pass.

use super::catalog::{Catalog, Metric};
use super::terms::{Recipe, Rule};
use crate::backend;
use crate::model::counter::Counter;
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Cupti, Host, Names};

const UNCOMBINABLE: &str =
    "an extreme or a time stamp of single samples gives no value for a launch; ask for .sum or .avg";

/// Counters that can be sampled together.
pub struct Plan {
    pub cupti: &'static Cupti,
    pub chip: String,
    pub recipe: Recipe,
    pub configuration: Vec<u8>,
}

impl Plan {
    /// Fails, with the split that would work, if `counters` need more than one pass.
    pub fn new(catalog: &Catalog, counters: &[Counter]) -> Result<Self> {
        match (Self::schedule(catalog, counters)?, counters) {
            ((plan, 0 | 1), _) => Ok(plan),
            (_, [_]) => Err(Error::unavailable(
                "this metric alone needs several passes, and sampling has one; ask for the counters that it is made of",
            )),
            _ => Err(backend::too_many_passes(counters, &split(catalog, counters))),
        }
    }

    fn schedule(catalog: &Catalog, counters: &[Counter]) -> Result<(Self, usize)> {
        let metrics: Vec<Metric> =
            counters.iter().map(|counter| catalog.find(&counter.name)).collect::<Result<_>>()?;
        if metrics.iter().any(|metric| metric.rule == Rule::Uncombinable) {
            return Err(Error::unavailable(UNCOMBINABLE));
        }
        let recipe = Recipe::new(metrics.iter().map(|metric| (metric.counter.name.as_str(), &metric.rule)));
        let (configuration, passes) =
            Host::new(catalog.cupti, &catalog.chip)?.configure(&Names::new(&recipe.metrics))?;
        Ok((Self { cupti: catalog.cupti, chip: catalog.chip.clone(), recipe, configuration }, passes))
    }
}

/// Puts each counter in the first pass that still has room for it.
pub fn split(catalog: &Catalog, counters: &[Counter]) -> Vec<Vec<usize>> {
    backend::first_fit(counters.len(), |members| {
        let together: Vec<Counter> = members.iter().map(|&index| counters[index].clone()).collect();
        match Plan::schedule(catalog, &together) {
            Ok((_, passes)) => passes <= 1,
            // A failure of CUPTI is no lack of room. If it lasts, opening the set reports it.
            Err(error) => error.message() != UNCOMBINABLE,
        }
    })
}
