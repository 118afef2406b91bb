//! `clpmu diff`: how each kernel changed between two recordings.

use crate::arguments::Diff;
use crate::messages::Messages;
use crate::output::{Output, Stream};
use crate::recordings::{self, Launches};
use crate::views::diff::{self, Change};
use clpmu::model::error::{Error, Result};
use clpmu::model::names;
use clpmu::report::{DeviceNames, Grouping, Summary, text};
use clpmu::sys::logging::tell_user;
use std::collections::BTreeSet;
use std::path::Path;
use std::process::ExitCode;

pub fn run(arguments: &Diff) -> Result<ExitCode> {
    let (before, device_names) = summarize(&arguments.before, arguments.skip_first, &DeviceNames::default())?;
    let (after, _) = summarize(&arguments.after, arguments.skip_first, &device_names)?;
    let mut changes = diff::changes(&before, &after);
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
        tell_user(&text::printable(&format!("{} of {} {how}", change.counter, change.subject())));
    }
    Ok(if changes.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The totals of a recording, and the names of its devices.
fn summarize(path: &Path, skip_first: bool, earlier: &DeviceNames) -> Result<(Summary, DeviceNames)> {
    let mut launches = Launches::open(recordings::files_of(&[path.to_owned()])?, skip_first, earlier)?;
    let summarized = (launches.summarize(Grouping::Name), launches.device_names().clone());
    launches.finish(Messages::Stderr).map(|()| summarized)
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
