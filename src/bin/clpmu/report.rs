//! `clpmu report`: show what was recorded.

use crate::arguments::Report;
use crate::output::{Output, Stream};
use crate::recordings;
use clpmu::model::error::Result;
use std::process::ExitCode;

pub fn run(arguments: &Report) -> Result<ExitCode> {
    let files = recordings::files_of(&arguments.recordings)?;
    recordings::report(files, &arguments.view, Output::for_launches(&arguments.output, Stream::Stdout)?)?;
    Ok(ExitCode::SUCCESS)
}
