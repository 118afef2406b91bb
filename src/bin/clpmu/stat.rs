//! `clpmu stat`: record into a temporary folder, then report it.

use crate::arguments::Stat;
use crate::launcher;
use crate::output::{Output, Stream};
use crate::{recordings, run};
use clpmu::model::error::Result;
use clpmu::record;
use clpmu::report::Format;
use clpmu::sys::child;
use clpmu::sys::logging::tell_user;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

pub fn run(arguments: &Stat) -> Result<ExitCode> {
    child::exit_like(measure(arguments)?)
}

fn measure(arguments: &Stat) -> Result<ExitStatus> {
    let scratch = launcher::scratch_folder()?;
    let output = Output::for_launches(&arguments.output, Stream::Stderr)?;
    let folder = scratch.path();
    let status = match run::record(&arguments.collection, folder)? {
        Ok(status) => status,
        Err(not_started) => return Ok(not_started),
    };
    if let Err(error) = report(arguments, folder, output) {
        let error = launcher::keep_results(scratch, &error);
        if status.success() {
            return Err(error);
        }
        tell_user(&error);
    }
    Ok(status)
}

fn report(arguments: &Stat, folder: &Path, output: Output) -> Result<()> {
    let files = record::files_in(folder)?;
    // CSV or JSON on stderr must stay readable by a program.
    if files.is_empty() && (output.format == Format::Table || arguments.output.output.is_some()) {
        tell_user(
            &"the program launched no kernel that was to be counted; `clpmu check` shows the devices that it could use",
        );
    }
    recordings::report(files, &arguments.view, output)
}
