//! Finding the separate runs among recordings.

use crate::recordings;
use clpmu::model::error::Result;
use clpmu::model::event::{Event, Process};
use clpmu::record::{self, Reader};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// Where each run at `paths` is, and its files. A path is one run, unless it holds folders of recordings or
/// repeats of one process. A run that is named twice counts once.
pub fn runs_at(paths: &[PathBuf]) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
    let mut runs = Vec::new();
    for path in paths {
        let folders =
            if record::files_in(path)?.is_empty() { recordings::subfolders(path) } else { Vec::new() };
        for folder in if folders.is_empty() { vec![path.clone()] } else { folders } {
            let files = recordings::files_of(std::slice::from_ref(&folder))?;
            match are_repeats(&files) {
                true => runs.extend(files.into_iter().map(|file| (file.clone(), vec![file]))),
                false => runs.push((folder, files)),
            }
        }
    }
    let mut seen = HashSet::new();
    runs.retain(|(path, _)| seen.insert(path.canonicalize().unwrap_or(path.clone())));
    Ok(runs)
}

/// What shows whether a process is a repeat of another.
struct Life {
    process: Process,
    kernels: BTreeSet<String>,
    start_ns: u64,
    end_ns: u64,
}

impl Life {
    /// `None` unless the process started, and ended by `exit`. A pool's workers seldom do.
    fn of(file: &Path) -> Option<Self> {
        let mut reader = Reader::open(file).ok()?;
        let (mut start, mut end_ns, mut kernels) = (None, None, BTreeSet::new());
        for event in reader.by_ref() {
            match event {
                Event::Started(started) => start = Some(started),
                Event::Ended { monotonic_ns } => end_ns = Some(monotonic_ns),
                Event::Launch(launch) if !kernels.contains(&launch.kernel.name) => {
                    _ = kernels.insert(launch.kernel.name.clone())
                }
                _ => {}
            }
        }
        let (start_ns, end_ns) = (start?.unix_ns, start?.to_unix_ns(end_ns?));
        Some(Self { process: reader.process().clone(), kernels, start_ns, end_ns })
    }
}

/// Whether the files are of one command that ran the same kernels several times, one time after another.
fn are_repeats(files: &[PathBuf]) -> bool {
    let mut lives = Vec::<Life>::new();
    files.len() > 1
        && files.iter().all(|file| {
            let Some(life) = Life::of(file).filter(|life| life.process.rank.is_none()) else { return false };
            let is_repeat = lives.iter().all(|other| {
                (&other.process.command, &other.kernels) == (&life.process.command, &life.kernels)
                    && (other.end_ns <= life.start_ns || life.end_ns <= other.start_ns)
            });
            lives.push(life);
            is_repeat
        })
}
