//! The `clpmu` command.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod sys;

mod arguments;
mod check;
mod choice;
mod counter_lists;
mod diff;
mod environment;
mod explain;
mod foreign_options;
mod generate;
mod input_file;
mod launcher;
mod library_path;
mod list;
mod messages;
mod oclgrind;
mod output;
mod record;
mod recordings;
mod remarks;
mod repeats;
mod replay;
mod report;
mod request;
mod run;
mod source;
mod stat;
mod survivors;
mod temporary;
mod views;

#[cfg(test)]
mod tests;

use arguments::{Arguments, Explain, Record, Stat, Verb};
use clap::Parser;
use clpmu::model::error::{ErrorKind, Result};
use clpmu::report::text;
use clpmu::sys::logging;
use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments = Arguments::try_parse().unwrap_or_else(|error| {
        foreign_options::advised(error, &std::env::args_os().nth(1).unwrap_or_default().to_string_lossy())
            .exit()
    });
    carry_out(arguments.verb).unwrap_or_else(|error| {
        logging::tell_user(&text::printable(error.message()));
        // 2 is also what a mistake in the arguments gives.
        ExitCode::from(if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unknown) { 2 } else { 1 })
    })
}

fn carry_out(mut verb: Verb) -> Result<ExitCode> {
    if !matches!(verb, Verb::Check(_)) {
        logging::init();
    }
    if let Verb::Stat(Stat { collection, .. })
    | Verb::Record(Record { collection, .. })
    | Verb::Explain(Explain { collection, .. }) = &mut verb
    {
        counter_lists::settle(collection)?;
        input_file::apply(collection)?;
    }
    match verb {
        Verb::List(arguments) => list::run(&arguments),
        Verb::Check(arguments) => check::run(&arguments),
        Verb::Stat(arguments) => stat::run(&arguments),
        Verb::Explain(arguments) => stat::explain(&arguments),
        Verb::Record(arguments) => record::run(&arguments),
        Verb::Report(arguments) => report::run(&arguments),
        Verb::Diff(arguments) => diff::run(&arguments),
        Verb::Source(arguments) => source::run(&arguments),
        Verb::Generate { document, file } => generate::run(document, &file),
        Verb::PreloadFirst { library, command } => Ok(oclgrind::preload_first(&library, &command)),
    }
}
