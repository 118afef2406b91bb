//! Recording a program: in one run, or in one for each pass.

use crate::arguments::Collection;
use crate::launcher::Launcher;
use crate::messages::Messages;
use crate::replay::Replay;
use clpmu::model::error::{Error, Result};
use std::path::Path;
use std::process::ExitStatus;

/// Records the program into `folder`. As for [`Launcher::run`], an inner error means that it did not start.
pub fn record(
    collection: &Collection,
    folder: &Path,
    messages: Messages,
) -> Result<Result<ExitStatus, ExitStatus>> {
    if collection.explains && collection.replay {
        return Err(Error::invalid("the rules' counters are counted in one run; leave out --replay"));
    }
    collection.warnings.iter().for_each(|warning| messages.tell(warning));
    let may_replay = collection.replay || (collection.has_passes && collection.repetition().is_none());
    match may_replay.then(|| Replay::plan(collection)).transpose()? {
        Some(replay) if replay.has_several_passes() => replay.run(folder, messages),
        _ => Ok(Launcher::new(collection)?.run(folder, messages)),
    }
}
