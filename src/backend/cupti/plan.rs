//! Choosing how a set of counters is sampled, and fitting it into the sampler's passes.

use super::catalog::{Catalog, Metric};
use super::terms::{CUTTING, DISPATCHES, Recipe};
use crate::backend::{self, Purpose};
use crate::model::counter::Counter;
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Chip, Image, Names, Sampler, Trigger};
use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};

/// Why launches that run freely cannot have a sample each.
pub const NEEDS_GAPS: &str =
    "on this GPU that takes a separate sample for each launch; leave out --no-serialize";

/// How samples are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// At a fixed interval. This is the cheaper way to count every launch.
    Stream,
    /// The same, with no gaps between launches.
    FreeStream,
    /// One at each end of a window, counting this pass of so many.
    Triggered { pass: usize, passes: usize },
}

/// Counters that can be sampled together.
#[derive(Clone)]
pub struct Plan {
    pub chip: Arc<Chip>,
    pub method: Method,
    pub recipe: Arc<Recipe>,
    pub configuration: Arc<[u8]>,
    /// Made on first use, for all passes.
    pub blanks: Arc<Mutex<Option<Arc<Blanks>>>>,
}

/// The empty images that triggered windows start from.
pub struct Blanks {
    /// For the samples as they are decoded.
    pub samples: Image,
    /// For one window's sum.
    pub sum: Image,
    /// That of `sum`.
    pub fingerprint: u64,
}

impl Plan {
    /// Fails, with the split that would work, if `counters` need more than one pass.
    pub fn new(catalog: &Catalog, counters: &[Counter], purpose: Purpose) -> Result<Self> {
        let metrics = find_all(catalog, counters)?;
        let triggers = catalog.chip.cupti.nvpw();
        let prefers_stream = match purpose {
            Purpose::Windows => false,
            Purpose::Launches => streams_well(catalog, &metrics),
            Purpose::FreeLaunches => true,
        };
        if (prefers_stream || triggers.is_err())
            && let Some(plan) = Self::streamed(catalog, &metrics)?
        {
            return Ok(if purpose == Purpose::FreeLaunches {
                Self { method: Method::FreeStream, ..plan }
            } else {
                plan
            });
        }
        let plan = Self::triggered(catalog, &metrics)?;
        match (triggers, counters) {
            (Err(missing), [_]) => Err(missing),
            (Ok(_), _) if plan.passes() == 1 && purpose == Purpose::FreeLaunches => {
                Err(Error::unavailable(NEEDS_GAPS))
            }
            (Ok(_), _) if plan.passes() == 1 => Ok(plan),
            _ => Err(too_many_passes(catalog, counters)),
        }
    }

    /// One plan for each pass that `counters` need together.
    pub fn for_each_pass(catalog: &Catalog, counters: &[Counter]) -> Result<Vec<Self>> {
        let first = Self::triggered(catalog, &find_all(catalog, counters)?)?;
        let passes = first.passes();
        Ok((0..passes)
            .map(|pass| Self { method: Method::Triggered { pass, passes }, ..first.clone() })
            .collect())
    }

    /// `None` if the stream cannot count `metrics`.
    fn streamed(catalog: &Catalog, metrics: &[Metric]) -> Result<Option<Self>> {
        if metrics.iter().any(|metric| metric.rule.is_extreme)
            || !CUTTING.iter().all(|name| catalog.has(name))
        {
            return Ok(None);
        }
        let recipe = Recipe::for_stream(metrics.iter().map(Metric::named_rule));
        let (configuration, passes) = catalog.configure(&recipe.metrics)?;
        Ok((passes == 1).then(|| Self::of(catalog, Method::Stream, recipe, configuration)))
    }

    /// The first pass. It counts dispatches too, if that takes no further pass.
    fn triggered(catalog: &Catalog, metrics: &[Metric]) -> Result<Self> {
        let starting_with = |names: &[&str]| -> Result<Self> {
            let recipe = Recipe::for_triggers(names, metrics.iter().map(Metric::named_rule));
            let (configuration, passes) = catalog.configure(&recipe.metrics)?;
            Ok(Self::of(catalog, Method::Triggered { pass: 0, passes }, recipe, configuration))
        };
        // CUPTI fills the passes in the order of the metrics, so the reverse order can take one fewer.
        let plan = |extra: &[&str]| -> Result<Self> {
            let forward = starting_with(extra)?;
            if forward.passes() <= 2 {
                return Ok(forward);
            }
            let reverse =
                starting_with(&Vec::from_iter(forward.recipe.metrics.iter().rev().map(String::as_str)))?;
            Ok(if reverse.passes() < forward.passes() { reverse } else { forward })
        };
        match catalog.has(DISPATCHES).then(|| plan(&[DISPATCHES])).transpose()? {
            Some(checked) if checked.passes() == 1 => Ok(checked),
            Some(checked) => {
                plan(&[]).map(|bare| if bare.passes() < checked.passes() { bare } else { checked })
            }
            None => plan(&[]),
        }
    }

    fn of(catalog: &Catalog, method: Method, recipe: Recipe, configuration: Vec<u8>) -> Self {
        let chip = Arc::clone(&catalog.chip);
        Self {
            chip,
            method,
            recipe: recipe.into(),
            configuration: configuration.into(),
            blanks: Arc::default(),
        }
    }

    /// How many passes it is one of.
    pub fn passes(&self) -> usize {
        match self.method {
            Method::Stream | Method::FreeStream => 1,
            Method::Triggered { passes, .. } => passes,
        }
    }

    /// Whether a sampler that runs for `other` counts this plan too.
    pub fn is_like(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.method == other.method
                && self.configuration == other.configuration
                && self.recipe == other.recipe)
    }

    /// Its empty images for this GPU. The first call fails while this process has a stream armed.
    pub fn blanks(&self, device_index: usize) -> Result<Arc<Blanks>> {
        const IMAGE_BYTES: usize = 4 << 20;
        let mut known = lock(&self.blanks);
        if let Some(blanks) = &*known {
            return Ok(Arc::clone(blanks));
        }
        let (sampler, names) =
            (Sampler::new(self.chip.cupti, device_index)?, Names::new(&self.recipe.metrics));
        let sizes = sampler.sizes(&names)?;
        // Each change of pass copies this image, so with several it is kept small.
        let most_samples = if self.passes() > 1 { 8 } else { 64 };
        let samples =
            sampler.image(&names, sizes, (IMAGE_BYTES / sizes.sample_bytes).clamp(8, most_samples) as u32)?;
        let sum = sampler.image(&names, sizes, 2)?;
        Ok(Arc::clone(known.insert(Arc::new(Blanks { samples, fingerprint: sum.fingerprint(), sum }))))
    }
}

/// What paces a stream on this chip.
pub fn stream_trigger(chip: &Chip) -> Trigger {
    if chip.name.starts_with("TU") || chip.name == "GA100" { Trigger::Cycles } else { Trigger::Time }
}

fn streams_well(catalog: &Catalog, metrics: &[Metric]) -> bool {
    stream_trigger(&catalog.chip) == Trigger::Time && metrics.iter().all(|metric| metric.rule.adds_up())
}

fn find_all(catalog: &Catalog, counters: &[Counter]) -> Result<Vec<Metric>> {
    counters.iter().map(|counter| catalog.find(&counter.name)).collect()
}

/// Whether `counters` fit one pass of the stream.
pub fn fits_stream(catalog: &Catalog, counters: &[Counter]) -> Result<bool> {
    Ok(Plan::streamed(catalog, &find_all(catalog, counters)?)?.is_some())
}

/// Whether `counters` fit one pass, by any method.
pub fn fits(catalog: &Catalog, counters: &[Counter]) -> Result<bool> {
    if catalog.chip.cupti.nvpw().is_err() {
        return fits_stream(catalog, counters);
    }
    Ok(catalog.configure(&Vec::from_iter(counters.iter().map(|counter| &counter.name)))?.1 == 1)
}

/// Puts each counter in the first pass that still has room for it.
pub fn split(catalog: &Catalog, counters: &[Counter]) -> Vec<Vec<usize>> {
    backend::first_fit(counters.len(), |members| {
        let together: Vec<Counter> = members.iter().map(|&index| counters[index].clone()).collect();
        // A failure of CUPTI is no lack of room. If it lasts, opening the set reports it.
        fits(catalog, &together).unwrap_or(true)
    })
}

fn too_many_passes(catalog: &Catalog, counters: &[Counter]) -> Error {
    let alone = |counter: &Counter| {
        let passes = catalog.passes_alone(&counter.name).ok().filter(|&passes| passes > 1)?;
        Some(backend::needs_passes(passes).about(&counter.name))
    };
    counters
        .iter()
        .find_map(alone)
        .unwrap_or_else(|| backend::too_many_passes(counters, &split(catalog, counters)))
}
