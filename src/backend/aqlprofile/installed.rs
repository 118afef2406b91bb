//! What the installed ROCm's definitions come to on one chip.

use super::chip::{Block, Chip};
use super::definitions_file::{self, Definition};
use super::named::{self, Named, NamedExpression};
use super::selector::{Selector, number};
use crate::model::error::{Error, Result};
use std::path::PathBuf;

/// The names beyond the built-in counters.
pub struct Installed {
    /// The file that was read, if there is one, or why it could not be.
    pub file: Result<Option<PathBuf>>,
    pub counters: Vec<Named>,
    /// The file's derived counters and its counters that cannot be had, and then the built-in ones.
    pub derived: Vec<NamedExpression>,
}

impl Installed {
    /// Finds and reads the definitions for `target`, which is one of `chip`.
    pub fn load(chip: Chip, target: &str) -> Self {
        let read = |file: Option<PathBuf>| {
            Ok((file.as_deref().map(|file| definitions_file::read(file, target)).transpose()?, file))
        };
        match definitions_file::find().and_then(read) {
            Ok((definitions, file)) => {
                Self { file: Ok(file), ..Self::of(chip, definitions.unwrap_or_default()) }
            }
            Err(damage) => {
                log::warn!("{damage}");
                Self { file: Err(damage), ..Self::of(chip, Vec::new()) }
            }
        }
    }

    pub fn of(chip: Chip, definitions: Vec<Definition>) -> Self {
        let (mut counters, mut derived) = (Vec::new(), Vec::new());
        let built_in = named::derived(chip);
        for Definition { name, description, block, event, expression } in definitions {
            if named::is_superseded(chip, &name, &expression) {
                continue;
            }
            let (name, description) = (name.into(), description.into());
            let expression = match expression.is_empty().then(|| selector(chip, &block, &event)) {
                Some(Ok(Selector { block, event, .. })) => {
                    counters.push(Named { name, unit: "count", description, block, event });
                    continue;
                }
                Some(Err(reason)) => Err(reason),
                None => named::check_definition(&expression).map(|()| expression.into()),
            };
            // The file has no units.
            let unit = built_in.iter().find(|ours| ours.name == name).map_or("", |ours| ours.unit);
            derived.push(NamedExpression { name, unit, description, expression });
        }
        derived.extend(built_in);
        Self { file: Ok(None), counters, derived }
    }
}

fn selector(chip: Chip, block: &str, event: &str) -> Result<Selector> {
    let event = number(event).ok_or_else(|| {
        Error::unavailable(format!(
            "ROCm's definition gives '{event}' as its event; reinstall rocprofiler-sdk"
        ))
    })?;
    let block = Block::from_name(&block.replace('_', "")).ok_or_else(|| {
        Error::unavailable(format!(
            "it is in the block '{block}', which aqlprofile's HSA interface does not reach"
        ))
    })?;
    let selector = Selector::new(block, None, event).map_err(|error| Error::unavailable(error.message()))?;
    if block == Block::SQ && chip.is_accumulator(selector.event) {
        return Err(Error::unavailable(
            "it adds up whichever event has the register before its own; name that event with _ACCUM, as in \
             SQ_LEVEL_WAVES_ACCUM",
        ));
    }
    Ok(selector)
}
