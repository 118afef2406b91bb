//! `clpmu record`: run a program and keep its launches.

use crate::arguments::Record;
use crate::messages::Messages;
use crate::remarks::Remarks;
use crate::sys::child;
use crate::{explain, run, temporary};
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Event, Process};
use clpmu::record::{self, Reader};
use clpmu::sys::logging::tell_user;
use std::path::PathBuf;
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
    let earlier = record::files_in(folder)?;
    if !earlier.is_empty() && Process::rank().is_none() {
        tell_user(&format_args!(
            "{} has recordings already; a report of it will add them all up",
            folder.display()
        ));
    }
    temporary::prepare()?;
    let collection =
        if arguments.explain { &arguments.collection.explained() } else { &arguments.collection };
    let outcome = run::record(collection, folder, Messages::Stderr)?;
    if outcome.is_ok() {
        let review = |mut files: Vec<PathBuf>| {
            files.retain(|file| earlier.binary_search(file).is_err());
            if collection.explains {
                explain::conclude(&files, folder)?;
            }
            review(&files)
        };
        match record::files_in(folder).and_then(review) {
            Ok(remarks) => remarks.tell(Messages::Stderr),
            Err(error) => Messages::Stderr.tell(&format!("warning: {error}")),
        }
    }
    Ok(outcome.unwrap_or_else(|not_started| not_started))
}

fn review(files: &[PathBuf]) -> Result<Remarks> {
    let mut remarks = Remarks::default();
    for file in files {
        let mut reader = Reader::open(file)?;
        while let Some(event) = reader.next() {
            remarks.add(&event);
            // One launch is enough to show that the filters matched.
            if matches!(event, Event::Launch(_)) {
                reader.skip_launches();
            }
        }
        remarks.end_file(&reader);
    }
    Ok(remarks)
}
