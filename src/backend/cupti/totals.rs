//! From the summed samples of a triggered window, or of each of its passes, to its readings.

use super::plan::{Blanks, Plan};
use super::rule::{Clock, Merge, Rule};
use super::terms::{self, DISPATCHES};
use crate::model::counter::{Measurement, Reading, Span, Status};
use crate::model::error::{Error, Result};
use crate::sys::cupti::{Host, Image, Names, Sum, nonsense};
use std::collections::HashMap;
use std::sync::Arc;

/// What a window is, besides its counts.
#[derive(Clone, Copy)]
pub struct Extent {
    /// How long its samples lasted.
    pub sampled_ns: u64,
    /// It holds one kernel and the idle time around that, which is to be taken out.
    pub is_launch: bool,
    /// Another command ran in it.
    pub is_overlapped: bool,
}

/// Works out one plan's metrics.
pub struct Totals {
    plan: Arc<Plan>,
    blanks: Arc<Blanks>,
    host: Host,
    names: Names,
    /// The pass in which each clock is counted, if that could be found.
    clock_passes: HashMap<String, Option<usize>>,
}

impl Totals {
    /// For windows on this GPU.
    pub fn new(plan: &Arc<Plan>, device_index: usize) -> Result<Self> {
        Ok(Self {
            plan: Arc::clone(plan),
            blanks: plan.blanks(device_index)?,
            host: Host::new(&plan.chip)?,
            names: Names::new(&plan.recipe.metrics),
            clock_passes: HashMap::new(),
        })
    }

    /// The empty images.
    pub fn blanks(&self) -> &Blanks {
        &self.blanks
    }

    /// A sum of no samples.
    pub fn new_sum(&self) -> Result<Sum> {
        Sum::new(self.plan.chip.cupti.nvpw()?, &self.blanks.sum)
    }

    /// The result of one window. If that was one pass of several, it has only a fragment for [`Self::combine`].
    pub fn measure(&mut self, sum: &Sum, extent: Extent, span: Span) -> Result<Measurement> {
        if self.plan.passes() == 1 {
            let readings = self.readings(sum, &[(sum.image(), extent)], span.duration_ns)?;
            return Ok(Measurement::new(span, readings));
        }
        let mut fragment = [self.blanks.fingerprint, extent.sampled_ns].map(u64::to_le_bytes).concat();
        fragment.extend([extent.is_launch, extent.is_overlapped].map(u8::from));
        sum.image().write_changes(&self.blanks.sum, &mut fragment);
        let waiting = Reading::lost(Error::lost(
            "this run was one pass of several; `clpmu stat --replay` runs them all",
        ));
        let readings = self.plan.recipe.counters().map(|_| waiting.clone()).collect();
        Ok(Measurement { fragment: Some(fragment.into()), ..Measurement::new(span, readings) })
    }

    /// The result of one window of each pass. Its duration is the median of theirs.
    pub fn combine(&mut self, passes: &[Measurement]) -> Result<Measurement> {
        let incomplete = || Error::lost("a pass has no counts for this work; run it again");
        let mut spans =
            passes.iter().map(|pass| pass.span.ok_or_else(incomplete)).collect::<Result<Vec<_>>>()?;
        if passes.len() != self.plan.passes() {
            return Err(incomplete());
        }
        spans.sort_by_key(|span| span.duration_ns);
        let span = spans[spans.len() / 2];
        let read = |pass: &Measurement| self.read_fragment(pass.fragment.as_deref().ok_or_else(incomplete)?);
        let images = passes.iter().map(read).collect::<Result<Vec<_>>>()?;
        let mut whole = self.new_sum()?;
        images.iter().try_for_each(|(image, _)| whole.add(image, 0))?;
        let passes = Vec::from_iter(images.iter().map(|(image, extent)| (image, *extent)));
        Ok(Measurement::new(span, self.readings(&whole, &passes, span.duration_ns)?))
    }

    fn read_fragment(&self, fragment: &[u8]) -> Result<(Image, Extent)> {
        let header = || {
            let rest = fragment.strip_prefix(&self.blanks.fingerprint.to_le_bytes())?;
            let (&[sampled @ .., is_launch, is_overlapped], changes) = rest.split_first_chunk::<10>()?;
            let sampled_ns = u64::from_le_bytes(sampled);
            Some((
                Extent { sampled_ns, is_launch: is_launch != 0, is_overlapped: is_overlapped != 0 },
                changes,
            ))
        };
        let (extent, changes) = header().ok_or_else(|| {
            Error::lost(
                "a pass ran with another GPU or CUPTI than the one that joins them; give the clpmu command the \
                 program's CUDA_VISIBLE_DEVICES, and set CLPMU_CUPTI",
            )
        })?;
        Ok((self.blanks.sum.with_changes(changes)?, extent))
    }

    fn readings(
        &mut self,
        whole: &Sum,
        passes: &[(&Image, Extent)],
        duration_ns: u64,
    ) -> Result<Vec<Reading>> {
        let recipe = Arc::clone(&self.plan.recipe);
        let mut values = vec![0.0; recipe.metrics.len()];
        self.host.evaluate(whole.image(), 0, &self.names, &mut values)?;
        log::trace!("window {values:?}");
        let is_launch = passes.iter().all(|(_, extent)| extent.is_launch);
        let dispatches = recipe.metrics.iter().position(|name| name == DISPATCHES).map(|place| values[place]);
        let status = match dispatches {
            Some(count) if !(0.0..1e12).contains(&count) => {
                return Err(nonsense(format_args!("{count:?} dispatches")));
            }
            Some(..0.5) if is_launch => {
                return Err(Error::lost(
                    "this launch's sample shows no kernel; please report it with CLPMU_LOG=debug",
                ));
            }
            // A kernel that we do not know of: another process's, or the driver's own.
            Some(1.5..) if is_launch => Status::Overlapped,
            _ if passes.iter().any(|(_, extent)| extent.is_overlapped) => Status::Overlapped,
            _ => Status::Exact,
        };
        let reading = |(rule, place): (&Rule, usize)| {
            // A throughput's parts have several clocks, which other passes than its unit's may have counted.
            let mut is_rough =
                (is_launch && rule.ticks_when_idle) || (passes.len() > 1 && rule.merge == Merge::Highest);
            let correction = rule.idle_correction(|clock| {
                let pass = self.pass_of(clock, passes);
                is_rough |= pass.is_none();
                duration_ns as f64 / passes[pass.unwrap_or(0)].1.sampled_ns as f64
            });
            let floor = if is_rough { Status::Interpolated } else { Status::Exact };
            terms::reading(rule, terms::value(rule, values[place]), correction).degraded(status.max(floor))
        };
        Ok(recipe.counters().map(reading).collect())
    }

    /// Each clock is counted in one pass, and passes differ in their idle time.
    fn pass_of(&mut self, clock: &Clock, passes: &[(&Image, Extent)]) -> Option<usize> {
        if passes.len() == 1 {
            return Some(0);
        }
        *self.clock_passes.entry(clock.metric.clone()).or_insert_with(|| {
            let (name, mut value) = (Names::new(&[&clock.metric]), [0.0]);
            passes.iter().position(|(image, _)| {
                self.host.evaluate(image, 0, &name, &mut value).is_ok() && value[0].is_finite()
            })
        })
    }
}
