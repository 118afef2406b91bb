//! `clpmu stat` and `clpmu explain`: record into a temporary folder, then report it.

use crate::arguments::{By, Collection, Explain, Explained, OutputOptions, Stat, View};
use crate::output::{Output, Stream};
use crate::sys::child;
use crate::{explain, report, request, run, temporary};
use clpmu::model::error::{Error, Result};
use clpmu::model::filter::KernelPatterns;
use clpmu::record;
use clpmu::report::SortKey;
use clpmu::sys::logging::tell_user;
use std::process::{ExitCode, ExitStatus};

pub fn run(arguments: &Stat) -> Result<ExitCode> {
    child::exit_like(measure(&arguments.collection, &arguments.view, &arguments.output)?)
}

pub fn explain(arguments: &Explain) -> Result<ExitCode> {
    let by = match arguments.by {
        Explained::Name => By::Finding,
        Explained::Variant => By::VariantFinding,
        Explained::Line => By::Line,
    };
    child::exit_like(measure(&arguments.collection.explained(), &View::by(by), &arguments.output)?)
}

fn measure(collection: &Collection, view: &View, output: &OutputOptions) -> Result<ExitStatus> {
    let output = Output::for_launches(output, Stream::Stderr)?;
    report::check(view, output.format)?;
    if let Some(SortKey::Counter(name)) = &view.sort {
        let refusal =
            |error| Error::invalid(format!("--sort takes {} or a counter: {error}", SortKey::WORDS));
        request::check_row(name, &request::counters(collection)?).map_err(refusal)?;
    }
    temporary::prepare()?;
    let folder = temporary::Folder::new()?;
    let status = match run::record(collection, folder.path(), output.messages())? {
        Ok(status) => status,
        Err(not_started) => return Ok(not_started),
    };
    let report = || {
        if collection.explains {
            explain::conclude(&record::files_in(folder.path())?, folder.path())?;
        }
        report::write(record::files_in(folder.path())?, view, KernelPatterns::default(), output)
    };
    if let Err(error) = report() {
        temporary::Folder::keep_results([folder]);
        if status.success() {
            return Err(error);
        }
        tell_user(&error);
    }
    Ok(status)
}
