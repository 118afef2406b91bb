//! The thread that turns decoded images into samples.

use super::clock::Placed;
use super::plan::Plan;
use super::terms::{Recipe, Sample};
use crate::model::error::Result;
use crate::sys::cupti::{Host, Image, Names, nonsense};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Thread;

/// The next stretch of the stream.
pub struct Batch {
    /// What to add to the host's monotonic time to get stream time.
    pub host_offset: i64,
    /// Where this stretch starts. If the last one ended earlier, the samples between are lost.
    pub start: i64,
    pub samples: Vec<Sample>,
}

/// One decode's samples.
pub struct Job {
    pub image: Image,
    /// How many of the image's records were written.
    pub used: usize,
    pub samples: Vec<Placed>,
    /// As in [`Batch`].
    pub host_offset: i64,
}

/// What evaluation needs. A host object serves one thread, so it has its own.
pub struct Evaluator {
    plan: Arc<Plan>,
    host: Host,
    names: Names,
}

impl Evaluator {
    /// An evaluator for `plan`'s metrics.
    pub fn new(plan: &Arc<Plan>) -> Result<Self> {
        let (host, names) = (Host::new(&plan.chip)?, Names::new(&plan.recipe.metrics));
        Ok(Self { plan: Arc::clone(plan), host, names })
    }

    /// Works until `jobs` ends or one fails. Ending then is what frees a decoder that waits for a spare image.
    pub fn run(
        self,
        jobs: Receiver<Result<Job>>,
        spares: &Sender<Image>,
        batches: &Sender<Result<Batch>>,
        reader: &Thread,
    ) {
        for job in jobs {
            let outcome = job.and_then(|job| {
                // A hole inside one decode is rare, and ends a batch like any other.
                for run in job.samples.chunk_by(|earlier, later| earlier.end == later.start) {
                    let _ = batches.send(Ok(self.evaluate(&job, run)?));
                }
                Ok(job)
            });
            let done = outcome.map_err(|error| batches.send(Err(error)));
            reader.unpark();
            let Ok(Job { mut image, used, .. }) = done else { return };
            image.clear(used);
            let _ = spares.send(image);
        }
    }

    fn evaluate(&self, job: &Job, samples: &[Placed]) -> Result<Batch> {
        let mut values = vec![0.0; self.plan.recipe.metrics.len()];
        let sample = |&Placed { index, start, end }: &Placed| {
            self.host.evaluate(&job.image, index, &self.names, &mut values)?;
            log::trace!("sample {start} {end} {values:?}");
            if !Recipe::is_plausible(&values) {
                return Err(nonsense(format_args!(
                    "a sample of {:?} dispatches, {:?}% busy",
                    values[0], values[1]
                )));
            }
            Ok(self.plan.recipe.sample(start, end, &values))
        };
        Ok(Batch {
            host_offset: job.host_offset,
            start: samples[0].start,
            samples: samples.iter().map(sample).collect::<Result<_>>()?,
        })
    }
}
