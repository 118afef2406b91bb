//! From recordings to a report.

use crate::arguments::{By, View};
use crate::output::Output;
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Launch, Process};
use clpmu::record::{self, Reader};
use clpmu::report::{self, Format, Grouping, Summary, html, imbalance, per_launch, text, trace};
use clpmu::sys::logging::tell_user;
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

/// Recordings larger than this take long enough to read for a progress bar to help.
const LONG_READ_BYTES: u64 = 16 << 20;

/// The launches of several files, one file after another.
pub struct Launches {
    files: std::vec::IntoIter<PathBuf>,
    current: Option<(Arc<Process>, Reader)>,
    skip_first: bool,
    /// It shows only on a terminal.
    progress: ProgressBar,
    /// How much of the current file the bar has been told of.
    shown_bytes: u64,
    warnings: Vec<String>,
    /// Why a file that could be opened at first could not be read after all.
    failure: Option<Error>,
}

impl Launches {
    /// Fails before any output if one of `files` is no recording that we can read.
    pub fn open(files: Vec<PathBuf>, skip_first: bool) -> Result<Self> {
        files.iter().try_for_each(|file| Reader::open(file).map(drop))?;
        let bytes = files.iter().filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum();
        let progress = if bytes > LONG_READ_BYTES { ProgressBar::new(bytes) } else { ProgressBar::hidden() };
        if let Ok(style) = ProgressStyle::with_template("reading {wide_bar} {percent}%") {
            progress.set_style(style);
        }
        Ok(Self {
            progress,
            shown_bytes: 0,
            files: files.into_iter(),
            current: None,
            skip_first,
            warnings: Vec::new(),
            failure: None,
        })
    }

    /// Says what was missing from the files that have been read. It fails if one was left out.
    pub fn finish(self) -> Result<()> {
        self.warnings
            .iter()
            .for_each(|warning| tell_user(&format_args!("warning: {}", text::printable(warning))));
        self.failure.map_or(Ok(()), Err)
    }
}

impl Iterator for Launches {
    type Item = (Arc<Process>, Launch);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some((process, reader)) = &mut self.current {
                let found = reader.launches().find(|launch| !(self.skip_first && launch.first));
                if let Some(launch) = found {
                    if reader.offset() > self.shown_bytes + (1 << 20) {
                        self.progress
                            .inc(reader.offset() - std::mem::replace(&mut self.shown_bytes, reader.offset()));
                    }
                    return Some((Arc::clone(process), launch));
                }
                let named = |warning| format!("{process}: {warning}");
                self.warnings.extend(reader.warning().map(named));
                (self.current, self.shown_bytes) = (None, 0);
            }
            let Some(file) = self.files.next() else {
                self.progress.finish_and_clear();
                return None;
            };
            match Reader::open(&file) {
                Ok(reader) => self.current = Some((Arc::new(reader.process().clone()), reader)),
                Err(error) => self.failure = Some(error),
            }
        }
    }
}

/// The files of the recordings at `paths`, each once. It fails on a folder that has none.
pub fn files_of(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        let found = record::files_in(path)?;
        if found.is_empty() {
            return Err(Error::invalid(format!(
                "{} holds no recording; give a folder from `clpmu record`, of a program that launched a kernel",
                path.display()
            )));
        }
        files.extend(
            found.into_iter().filter(|file| seen.insert(file.canonicalize().unwrap_or(file.clone()))),
        );
    }
    Ok(files)
}

/// The totals of `files`.
pub fn summarize(files: Vec<PathBuf>, skip_first: bool) -> Result<Summary> {
    let mut launches = Launches::open(files, skip_first)?;
    let mut summary = Summary::default();
    launches.by_ref().for_each(|(_, launch)| summary.add(&launch));
    launches.finish().map(|()| summary)
}

/// Reports the launches of `files`.
pub fn report(files: Vec<PathBuf>, view: &View, output: Output) -> Result<()> {
    let format = output.format;
    if !view.per_launch && view.by != By::Rank && !format.is_picture() {
        let grouping = if view.by == By::Variant { Grouping::Variant } else { Grouping::Name };
        let summary = summarize(files, view.skip_first)?;
        return output.write(|out| report::write_summary(&summary, format, grouping, out));
    }
    let mut launches = Launches::open(files, view.skip_first)?;
    output.write(|out| match format {
        Format::Trace => trace::write(launches.by_ref(), out),
        Format::Html => html::write(launches.by_ref(), out),
        _ if view.per_launch => per_launch::write(launches.by_ref(), format, out),
        _ => imbalance::write(launches.by_ref(), format, out),
    })?;
    launches.finish()
}
