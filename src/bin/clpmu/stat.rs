//! `clpmu stat`: record into a temporary folder, then report it.

use crate::arguments::Stat;
use crate::output::{Output, Stream};
use crate::sys::child;
use crate::{recordings, run, temporary};
use clpmu::model::error::Result;
use clpmu::record;
use clpmu::sys::logging::tell_user;
use std::process::{ExitCode, ExitStatus};

pub fn run(arguments: &Stat) -> Result<ExitCode> {
    child::exit_like(measure(arguments)?)
}

fn measure(arguments: &Stat) -> Result<ExitStatus> {
    let output = Output::for_launches(&arguments.output, Stream::Stderr)?;
    temporary::prepare()?;
    let folder = temporary::Folder::new()?;
    let status = match run::record(&arguments.collection, folder.path(), output.messages())? {
        Ok(status) => status,
        Err(not_started) => return Ok(not_started),
    };
    let reported =
        record::files_in(folder.path()).and_then(|files| recordings::report(files, &arguments.view, output));
    if let Err(error) = reported {
        temporary::Folder::keep_results([folder]);
        if status.success() {
            return Err(error);
        }
        tell_user(&error);
    }
    Ok(status)
}
