//! `clpmu record`: run a program and keep its launches.

use crate::arguments::Record;
use crate::run;
use clpmu::model::error::{Error, Result};
use clpmu::record;
use clpmu::sys::child;
use clpmu::sys::logging::tell_user;
use std::process::{ExitCode, ExitStatus};

pub fn run(arguments: &Record) -> Result<ExitCode> {
    child::exit_like(measure(arguments)?)
}

fn measure(arguments: &Record) -> Result<ExitStatus> {
    let folder = &arguments.output;
    record::Writer::make_folder(folder).and_then(|()| tempfile::tempfile_in(folder)).map_err(|error| {
        Error::system(format!(
            "cannot record in {}: {error}; name a folder that can be written",
            folder.display()
        ))
    })?;
    // Several launchers may share the folder, as under mpirun, so nothing in it is removed.
    let earlier = record::files_in(folder)?.len();
    if earlier > 0 && clpmu::model::event::Process::rank().is_none() {
        tell_user(&format_args!(
            "{} has recordings already; a report of it will add them all up",
            folder.display()
        ));
    }
    let outcome = run::record(&arguments.collection, folder)?;
    if outcome.is_ok() && record::files_in(folder).is_ok_and(|files| files.len() == earlier) {
        tell_user(
            &"the program launched no kernel, so nothing was recorded; `clpmu check` shows the devices",
        );
    }
    Ok(outcome.unwrap_or_else(|not_started| not_started))
}
