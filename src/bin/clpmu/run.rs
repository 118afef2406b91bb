//! Recording a program: in one run, or in one for each pass.

use crate::arguments::Collection;
use crate::launcher::{Launcher, keep_results, scratch_folder};
use crate::{join, list, request};
use clpmu::device::Resolution;
use clpmu::model::error::Result;
use clpmu::session::settings::{self, Settings};
use clpmu::sys::logging::tell_user;
use std::path::Path;
use std::process::ExitStatus;

/// Records the program into `folder`. As for [`Launcher::run`], an inner error means that it did not start.
pub fn record(collection: &Collection, folder: &Path) -> Result<Result<ExitStatus, ExitStatus>> {
    if !collection.replay {
        return Ok(Launcher::new(collection)?.run(folder));
    }
    let names = match &collection.events[..] {
        [] => Settings::from_environment(Path::new(""))?.counters,
        lists => settings::counter_list(&lists.join(","))?,
    };
    request::check_names(&names)?;
    let (mut passes, mut wanted): (Vec<Vec<String>>, Vec<_>) = Default::default();
    for device in list::devices() {
        let resolution = Resolution::of(&device, &names);
        let counters = resolution.working();
        for (index, members) in device.backend().passes(&counters).into_iter().enumerate() {
            passes.resize(passes.len().max(index + 1), Vec::new());
            passes[index].extend(members.into_iter().map(|member| counters[member].name.clone()));
        }
        wanted.push((device, resolution));
    }
    if passes.len() <= 1 {
        return Ok(Launcher::new(collection)?.run(folder));
    }

    let scratch = scratch_folder()?;
    let (mut runs, mut status) = (Vec::new(), ExitStatus::default());
    for (number, events) in (1..).zip(&passes) {
        let pass = Collection { events: events.clone(), ..collection.clone() };
        runs.push(scratch.path().join(format!("pass-{number}")));
        status = match Launcher::new(&pass)?.run(&runs[runs.len() - 1]) {
            Ok(status) => status,
            not_started => return Ok(not_started),
        };
        if !status.success() && number < passes.len() {
            tell_user(&format_args!("pass {number} of {} failed, so the others were not run", passes.len()));
            break;
        }
    }
    join::passes(&runs, &wanted, folder).map(|()| Ok(status)).map_err(|error| keep_results(scratch, &error))
}
