//! `--replay`: running the program once for each set of counters that the hardware can count together.

mod join;
mod pairing;

use crate::arguments::Collection;
use crate::launcher::Launcher;
use crate::messages::Messages;
use crate::temporary::Folder;
use crate::{list, request};
use clpmu::device::{self, Profiler, Resolution, Runs};
use clpmu::model::error::Result;
use clpmu::sys::logging::tell_user;
use join::Wanted;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

/// The passes of a replay.
pub struct Replay<'a> {
    collection: &'a Collection,
    /// The counters of each run that counts a set of its own.
    separate: Vec<Vec<String>>,
    /// The counters that need several passes even alone, and how many runs they share after those.
    joint: (Vec<String>, usize),
    wanted: Vec<Wanted>,
}

impl<'a> Replay<'a> {
    /// Asks each device how it must split the counters.
    pub fn plan(collection: &'a Collection) -> Result<Self> {
        let names = request::counters(collection)?;
        request::check_names(&names)?;
        let (mut separate, mut joint) = (Vec::<Vec<String>>::new(), Vec::new());
        let devices = list::devices();
        for device in &devices {
            let runs = Runs::of(device, &Resolution::of(device, &names).working())?;
            separate.resize(separate.len().max(runs.separate.len()), Vec::new());
            for (pass, counters) in separate.iter_mut().zip(runs.separate) {
                pass.extend(counters.into_iter().map(|counter| counter.name));
            }
            joint.extend(runs.joint.into_iter().map(|counter| counter.name));
        }
        // Intervals are counted on the host's device, which is not listed beside a CPU runtime's.
        let want = |device: Arc<Profiler>| {
            let resolution = Resolution::of(&device, &names);
            // The library schedules them in the order of this one list for all devices, so the joining must too.
            let own = if joint.is_empty() { Vec::new() } else { Resolution::of(&device, &joint).working() };
            Ok(Wanted { device: resolution.describe(&device), resolution, joint: Runs::of(&device, &own)? })
        };
        let wanted = devices.into_iter().chain([device::host()]).map(want).collect::<Result<Vec<_>>>()?;
        let joint_passes = wanted.iter().map(|wanted| wanted.joint.joint_passes()).max().unwrap_or(0);
        Ok(Self { collection, separate, joint: (joint, joint_passes), wanted })
    }

    pub fn has_several_passes(&self) -> bool {
        self.separate.len() + self.joint.1 > 1
    }

    /// Runs the passes and joins them into `folder`. An inner error means that the program never started.
    pub fn run(self, folder: &Path, messages: Messages) -> Result<Result<ExitStatus, ExitStatus>> {
        let separate = self.separate.iter().map(|events| (events, None));
        let joint = (0..self.joint.1).map(|pass| (&self.joint.0, Some(pass)));
        let collection = |(events, pass): (&Vec<String>, Option<usize>)| Collection {
            events: events.clone(),
            is_planned: true,
            pass,
            ..self.collection.clone()
        };
        let passes = Vec::from_iter(separate.chain(joint).map(collection));
        // Whatever can be refused is refused before the first pass, so that no finished pass is thrown away.
        let prepare = |pass| Ok((Launcher::new(pass)?, Folder::new()?));
        let prepared = passes.iter().map(prepare).collect::<Result<Vec<_>>>()?;

        let (mut runs, mut status) = (Vec::new(), ExitStatus::default());
        for (number, (launcher, run)) in (1..).zip(prepared) {
            status = match launcher.run(run.path(), messages) {
                Err(not_started) if number == 1 => return Ok(Err(not_started)),
                Ok(status) | Err(status) => status,
            };
            runs.push(run);
            if !status.success() && number < passes.len() {
                tell_user(&format_args!(
                    "pass {number} of {} failed, so the others were not run",
                    passes.len()
                ));
                break;
            }
        }
        let joined = join::passes(
            &Vec::from_iter(runs.iter().map(Folder::path)),
            self.separate.len(),
            &self.wanted,
            folder,
        );
        joined.map(|()| Ok(status)).inspect_err(|_| Folder::keep_results(runs))
    }
}
