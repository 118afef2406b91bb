//! `clpmu diff`: how each kernel changed between two recordings.

use crate::arguments::Diff;
use crate::output::{Output, Stream};
use crate::recordings;
use clpmu::model::error::{Error, Result};
use clpmu::model::names;
use clpmu::report::diff::{self, Change};
use clpmu::report::text;
use clpmu::sys::logging::tell_user;
use std::collections::BTreeSet;
use std::process::ExitCode;

pub fn run(arguments: &Diff) -> Result<ExitCode> {
    let summarize =
        |path| recordings::summarize(recordings::files_of(std::slice::from_ref(path))?, arguments.skip_first);
    let mut changes = diff::changes(&summarize(&arguments.before)?, &summarize(&arguments.after)?);
    narrow(&mut changes, &names::split_list(&arguments.events.join(","))?)?;
    let output = Output::open(&arguments.output, Stream::Stdout)?;
    let format = output.format;
    output.write(|out| diff::write(&changes, format, out))?;

    let Some(threshold) = arguments.threshold else { return Ok(ExitCode::SUCCESS) };
    changes.retain(|change| change.exceeds(threshold));
    for change in &changes {
        let how = change
            .percent()
            .map_or("has no value any more".to_owned(), |_| format!("rose by more than {threshold}%"));
        tell_user(&text::printable(&format!("{} of {} {how}", change.counter, change.kernel)));
    }
    Ok(if changes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Keeps the `wanted` counters. One that neither recording has is an error, or a check could never fail.
fn narrow(changes: &mut Vec<Change>, wanted: &[String]) -> Result<()> {
    let known: BTreeSet<&str> = changes.iter().map(|change| change.counter.as_str()).collect();
    if let Some(missing) = wanted.iter().find(|name| !known.iter().any(|known| names::same(known, name))) {
        let known = Vec::from_iter(known).join(", ");
        return Err(Error::unknown(format!("neither recording has '{missing}'; use some of {known}")));
    }
    changes
        .retain(|change| wanted.is_empty() || wanted.iter().any(|name| names::same(name, &change.counter)));
    Ok(())
}
