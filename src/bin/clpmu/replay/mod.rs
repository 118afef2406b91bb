//! `--replay`: running the program once for each set of counters that the hardware can count together.

mod join;
mod pairing;

use crate::arguments::Collection;
use crate::launcher::Launcher;
use crate::messages::Messages;
use crate::temporary::Folder;
use crate::{list, request};
use clpmu::device::{self, Resolution};
use clpmu::model::error::Result;
use clpmu::session::settings::{self, Settings};
use clpmu::sys::logging::tell_user;
use join::Wanted;
use std::path::Path;
use std::process::ExitStatus;

/// The passes of a replay.
pub struct Replay<'a> {
    collection: &'a Collection,
    /// The counters of each pass.
    passes: Vec<Vec<String>>,
    wanted: Vec<Wanted>,
}

impl<'a> Replay<'a> {
    /// Asks each device how it must split the counters.
    pub fn plan(collection: &'a Collection) -> Result<Self> {
        let names = match &collection.events[..] {
            [] => Settings::from_environment(Path::new(""))?.counters,
            lists => settings::counter_list(&lists.join(","))?,
        };
        request::check_names(&names)?;
        let (mut passes, mut wanted) = (Vec::<Vec<String>>::new(), Vec::new());
        for device in list::devices() {
            let resolution = Resolution::of(&device, &names);
            let counters = resolution.working();
            for (index, members) in device.backend().passes(&counters).into_iter().enumerate() {
                passes.resize(passes.len().max(index + 1), Vec::new());
                passes[index].extend(members.into_iter().map(|member| counters[member].name.clone()));
            }
            wanted.push(Wanted { device: resolution.describe(&device), resolution });
        }
        // Intervals are counted on this device, which is not listed beside a CPU runtime's.
        let host = device::host();
        let resolution = Resolution::of(&host, &names);
        wanted.push(Wanted { device: resolution.describe(&host), resolution });
        Ok(Self { collection, passes, wanted })
    }

    pub fn has_several_passes(&self) -> bool {
        self.passes.len() > 1
    }

    /// Runs the passes and joins them into `folder`. An inner error means that the program never started.
    pub fn run(self, folder: &Path, messages: Messages) -> Result<Result<ExitStatus, ExitStatus>> {
        let passes =
            self.passes.iter().map(|events| Collection { events: events.clone(), ..self.collection.clone() });
        let passes = Vec::from_iter(passes);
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
        let joined = join::passes(&Vec::from_iter(runs.iter().map(Folder::path)), &self.wanted, folder);
        joined.map(|()| Ok(status)).inspect_err(|_| Folder::keep_results(runs))
    }
}
