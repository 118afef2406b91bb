//! The input files of rocprof and rocprofv3, which name counters and choose launches.

mod jobs;
mod lines;
mod other_keys;

use crate::model::error::{Error, Result};
use crate::model::filter::JobFilter;
use crate::model::names;
use serde_saphyr::UserMessageFormatter;
use std::collections::BTreeSet;

/// How a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Lines such as `pmc: SQ_WAVES`.
    Text,
    /// rocprofv3's list of `jobs`, in YAML.
    Yaml,
    /// The same in JSON.
    Json,
}

/// Counters, and the launches that they are counted for. A text file is one job.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    /// The counters of each `pmc` line or group. None of the lists is empty.
    pub passes: Vec<Vec<String>>,
    /// The launches.
    pub filter: JobFilter,
    /// Each setting that has no effect here, with what to do instead.
    pub unused: BTreeSet<String>,
}

/// The jobs of a file in UTF-8, or in UTF-16 with a byte order mark. There is at least one.
pub fn parse(bytes: &[u8], syntax: Syntax) -> Result<Vec<Job>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(Error::invalid(format!(
            "it is not valid {} text; -i takes rocprof's input files, saved as UTF-8",
            encoding.name()
        )));
    }
    let malformed =
        |language, error: &dyn std::fmt::Display| Error::invalid(format!("it is not {language}: {error}"));
    match syntax {
        Syntax::Text => Ok(vec![lines::read(&text)?]),
        Syntax::Json => jobs::read(&serde_json::from_str(&text).map_err(|error| malformed("JSON", &error))?),
        Syntax::Yaml => {
            let options =
                serde_saphyr::options! { with_snippet: false, leading_zero_numbers_as_strings: true };
            let document = serde_saphyr::from_str_with_options(&text, options);
            let in_users_words =
                |error: serde_saphyr::Error| error.render_with_formatter(&UserMessageFormatter);
            jobs::read(&document.map_err(|error| malformed("YAML", &in_users_words(error)))?)
        }
    }
}

impl Job {
    /// All of `jobs` as one, which they can be if those with counters choose the same launches.
    pub fn joined(jobs: &[Self]) -> Result<Self> {
        let any_counts = jobs.iter().any(|job| !job.passes.is_empty());
        let (mut all, mut first) = (Self::default(), None);
        for (number, job) in (1..).zip(jobs) {
            if any_counts && job.passes.is_empty() {
                all.unused.insert(format!("job {number} (it has no pmc)"));
                continue;
            }
            let &mut (first, filter) = first.get_or_insert((number, &job.filter));
            if *filter != job.filter {
                return Err(Error::invalid(format!(
                    "jobs {first} and {number} choose different launches, so their counts cannot share a report; \
                     run each job by itself, with --job 1 to --job {}",
                    jobs.len()
                )));
            }
            all.passes.extend_from_slice(&job.passes);
            all.unused.extend(job.unused.iter().cloned());
        }
        Ok(Self { filter: first.map(|(_, filter)| filter.clone()).unwrap_or_default(), ..all })
    }

    /// Adds the counters in `list`, which has spaces or commas between them.
    fn add_pass(&mut self, list: &str) -> Result<()> {
        let counters = names::split_list(&Vec::from_iter(list.split_whitespace()).join(","))?;
        if let Some(counter) = counters.iter().find(|counter| counter.contains(":device=")) {
            return Err(Error::invalid(format!(
                "'{counter}': :device= is not supported, since every GPU gets the same counters; leave it out"
            )));
        }
        self.passes.extend(Some(counters).filter(|counters| !counters.is_empty()));
        Ok(())
    }
}

/// The error for a `key` that is none of `known`.
fn unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let advice = match names::nearest(key, known).first() {
        Some(near) => format!("did you mean {near}?"),
        None => "remove it".to_owned(),
    };
    Error::invalid(format!("the key '{key}' is not supported; {advice}"))
}

#[cfg(test)]
mod tests;
