//! Counter lists as Nsight Compute takes them: after `--metrics`, and with `regex:` in them.

use crate::arguments::Collection;
use crate::{list, request};
use clpmu::device::{Profiler, metric_files};
use clpmu::model::error::{Error, Result};
use clpmu::model::filter::Expression;
use clpmu::model::names;
use clpmu::session::settings;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Endings that no counter's name has.
const FILE_ENDINGS: [&str; 10] =
    ["ini", "txt", "cfg", "conf", "toml", "yaml", "yml", "json", "xml", "metrics"];

/// Loads the metric files of `collection`, and leaves all the counters that it names in its `events`.
pub fn settle(collection: &mut Collection) -> Result<()> {
    let lists;
    (collection.metrics, lists) = collection.metrics.drain(..).partition::<Vec<_>, _>(|word| is_file(word));
    collection.metric_files().into_iter().for_each(metric_files::use_files);
    metric_files::definitions()?;
    for list in &mut collection.events {
        *list = expanded(list).map_err(|error| error.about("-e"))?;
    }
    for list in lists {
        collection.events.push(counters_of(&list.to_string_lossy())?);
    }
    Ok(())
}

/// Whether `word` names metric files, or was plainly meant to.
fn is_file(word: &Path) -> bool {
    let has_file_form = |path: &Path| {
        let ending = path.extension().unwrap_or_default();
        [".", "..", "/", "~"].iter().any(|start| path.starts_with(start))
            || FILE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    // A folder may well be called `memory`, as a set is.
    let is_meant = |path: PathBuf| has_file_form(&path) || (path.exists() && !path.is_dir());
    !word.to_string_lossy().contains("regex:") && std::env::split_paths(word).any(is_meant)
}

/// The counters in a `--metrics` list. It may still be a misspelt file, so the error speaks of both.
fn counters_of(list: &str) -> Result<String> {
    let may_be_file = !list.contains([',', ':', '{']) && !list.contains("__");
    let checked = expanded(list).and_then(|list| {
        let devices = request::check_names(&settings::counter_list(&list)?)?;
        // That check lets any name pass for the sake of a device that cannot list its counters.
        if may_be_file && !devices.is_empty() && !is_known(&list, &devices)? {
            return Err(Error::unknown(
                "no device here is known to have it; `clpmu check` shows their faults",
            ));
        }
        Ok(list)
    });
    checked.map_err(|error| match may_be_file {
        true => error.about(format_args!("--metrics {list}: no such file, and not a counter either")),
        false => error.about("--metrics"),
    })
}

fn is_known(name: &str, devices: &[Arc<Profiler>]) -> Result<bool> {
    Ok(metric_files::definitions()?.names().any(|defined| names::same(defined, name))
        || devices.iter().any(|device| request::knows(device, name)))
}

/// `list`, with the names that each `regex:` finds in its place.
fn expanded(list: &str) -> Result<String> {
    let (mut items, mut rest) = (Vec::new(), list);
    while !rest.is_empty() {
        let (item, after) = match Expression::after_prefix(rest).map(Expression::split_first) {
            Some((source, after)) => (names_found_by(&Expression::new(source.trim())?)?, after),
            None => {
                rest.split_once(',').map_or((rest.to_owned(), ""), |(item, after)| (item.to_owned(), after))
            }
        };
        items.push(item);
        rest = after;
    }
    Ok(items.join(","))
}

fn names_found_by(expression: &Expression) -> Result<String> {
    let mut names = BTreeSet::new();
    for device in list::devices() {
        names.extend(device.backend().catalog().unwrap_or_default().into_iter().map(|counter| counter.name));
        names.extend(device.backend().metric_names());
    }
    names.retain(|name| expression.is_found_in(name));
    if names.is_empty() {
        return Err(Error::unknown(format!(
            "regex:{} finds no counter; it searches the names that `clpmu list` shows, so write any other suffix in full",
            expression.source()
        )));
    }
    Ok(Vec::from_iter(names).join(","))
}
