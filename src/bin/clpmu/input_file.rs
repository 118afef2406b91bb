//! `-i FILE`: taking counters and a filter from one of rocprof's input files.

use crate::arguments::Collection;
use crate::request;
use clpmu::device::metric_files;
use clpmu::model::error::{Error, Result};
use clpmu::model::filter::JobFilter;
use clpmu::model::rocprof::{self, Job, Syntax};
use clpmu::report::text;
use std::path::Path;

/// Linux allows a variable twice this.
const MAX_FILTER_BYTES: usize = 64 * 1024;

/// Adds what its input file asks for to `collection`, if it has one.
pub fn apply(collection: &mut Collection) -> Result<()> {
    let Some(path) = &collection.input else { return Ok(()) };
    let subject = format!("input file {}", path.display());
    let Job { passes, filter, unused } = read(path, collection.job).map_err(|error| error.about(&subject))?;
    if !unused.is_empty() {
        collection
            .warnings
            .push(format!("warning: {subject}: not used: {}", Vec::from_iter(unused).join(", ")));
    }
    collection.has_passes = passes.len() > 1;
    collection.events.splice(..0, passes.concat());
    collection.job_filter = Some(filter);
    Ok(())
}

/// The job with this number, or all of them as one.
fn read(path: &Path, number: Option<usize>) -> Result<Job> {
    let syntax = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("yaml" | "yml") => Syntax::Yaml,
        Some("json") => Syntax::Json,
        _ => Syntax::Text,
    };
    let jobs = rocprof::parse(&metric_files::read(path)?, syntax)?;
    let job = match number {
        None => Job::joined(&jobs)?,
        Some(number) => jobs.get(number - 1).cloned().ok_or_else(|| {
            let count = text::counted(jobs.len() as u64, "job");
            Error::invalid(format!("it has {count}, so there is no --job {number}"))
        })?,
    };
    if job.passes.is_empty() && job.filter == JobFilter::default() {
        return Err(Error::invalid(
            "it names no counter and chooses no launch; add pmc to it, or time the kernels with `clpmu stat -e time`",
        ));
    }
    if job.filter.to_variable().len() > MAX_FILTER_BYTES {
        return Err(Error::invalid(
            "its filter is larger than the limit of 64 KiB; name fewer kernels or launches",
        ));
    }
    request::check_names(&job.passes.concat())?;
    Ok(job)
}
