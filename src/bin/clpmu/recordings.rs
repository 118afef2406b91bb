//! From recordings to a report.

use crate::arguments::View;
use crate::output::Output;
use clpmu::error::Result;
use clpmu::logging::tell_user;
use clpmu::record::{Launch, Process, Reader};
use clpmu::report::{self, Summary, per_launch, text};
use std::path::PathBuf;
use std::sync::Arc;

/// The launches of several files, one file after another.
pub struct Launches {
    files: std::vec::IntoIter<PathBuf>,
    current: Option<(Arc<Process>, Reader)>,
    warnings: Vec<String>,
}

impl Launches {
    /// Fails before any output if one of `files` is no recording that we can read.
    pub fn open(files: Vec<PathBuf>) -> Result<Self> {
        files.iter().try_for_each(|file| Reader::open(file).map(drop))?;
        Ok(Self { files: files.into_iter(), current: None, warnings: Vec::new() })
    }

    /// Says what was missing from the files that have been read.
    pub fn warn(&self) {
        self.warnings
            .iter()
            .for_each(|warning| tell_user(&format_args!("warning: {}", text::printable(warning))));
    }
}

impl Iterator for Launches {
    type Item = (Arc<Process>, Launch);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((process, reader)) = &mut self.current {
                if let Some(launch) = reader.next() {
                    return Some((Arc::clone(process), launch));
                }
                let named = |warning| format!("process {} on {}: {warning}", process.pid, process.host);
                self.warnings.extend(reader.warning().map(named));
                self.current = None;
            }
            match Reader::open(&self.files.next()?) {
                Ok(reader) => self.current = Some((Arc::new(reader.process().clone()), reader)),
                Err(error) => self.warnings.push(error.to_string()),
            }
        }
    }
}

/// Reports the launches of `files`.
pub fn report(files: Vec<PathBuf>, view: &View, output: Output) -> Result<()> {
    let mut launches = Launches::open(files)?;
    let format = output.format;
    if view.per_launch {
        output.write(|out| per_launch::write(launches.by_ref(), format, out))?;
    } else {
        let mut summary = Summary::default();
        launches.by_ref().for_each(|(_, launch)| summary.add(&launch));
        output.write(|out| report::write_summary(&summary, format, view.by, out))?;
    }
    launches.warn();
    Ok(())
}
