//! Checking a list of counters before the program starts.

use crate::arguments::Collection;
use crate::list;
use clpmu::backend;
use clpmu::device::metric_files;
use clpmu::device::{self, EXPLAIN_SET, Profiler, Resolution, Runs};
use clpmu::model::counter::Counter;
use clpmu::model::error::{Error, ErrorKind, Result};
use clpmu::model::metric::Derived;
use clpmu::model::names::{self, perf_syntax};
use clpmu::session::settings::{self, Settings};
use std::path::Path;
use std::sync::Arc;

/// The counters that `-e` names, or else the environment.
pub fn counters(collection: &Collection) -> Result<Vec<String>> {
    match &collection.events[..] {
        [] => Ok(Settings::from_environment(Path::new(""))?.counters),
        lists => settings::counter_list(&lists.join(",")).map_err(|error| error.about("-e")),
    }
}

/// Fails unless a report of `counters` could have a row called `name`. An event's `name=` can give it any name.
pub fn check_row(name: &str, counters: &[String]) -> Result<()> {
    let columns = || Resolution::of(&device::host(), counters).columns;
    let is_given = || columns().iter().any(|column| names::same(&column.counter.label(), name));
    check_names(&[name.to_owned()])
        .map(drop)
        .or_else(|unknown| if is_given() { Ok(()) } else { Err(unknown) })
}

/// Fails on a name that no device knows, and on a set that a device cannot count in one run. It gives a warning for
/// each device with counters that only a replay can count; the others are still worth the run.
pub fn check(names: &[String]) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for device in check_names(names)? {
        let mut counters = Resolution::of(&device, names).working();
        let runs = Runs::of(&device, &counters)?;
        if let Some(joint) = runs.joint.first() {
            warnings.push(format!(
                "warning: {}: {} needs {} passes, and will be unavailable; add --replay, which runs the program {} times, or --repeat-launches",
                device.name(),
                joint.name,
                device.backend().passes_alone(joint),
                runs.count()
            ));
        }
        counters.retain(|counter| !runs.joint.contains(counter));
        let passes = device.backend().passes(&counters);
        // A CPU multiplexes what does not fit.
        if passes.len() > 1 && !device.capabilities().multiplexes {
            let refusal = backend::too_many_passes(&counters, &passes);
            return Err(Error::invalid(format!("{refusal}; or add --replay or --repeat-launches"))
                .about(device.name()));
        }
    }
    Ok(warnings)
}

/// Fails on a name that no device knows. It gives the devices, if it had to ask them.
pub fn check_names(names: &[String]) -> Result<Vec<Arc<Profiler>>> {
    let (host, definitions) = (device::host(), metric_files::definitions()?);
    let is_defined = |name: &str| definitions.names().any(|defined| names::same(defined, name));
    let foreign: Vec<(&String, Error)> = names
        .iter()
        .filter(|name| !names::same(name, EXPLAIN_SET) && !names::same(name, Derived::TIME))
        .filter_map(|name| Some((name, host.backend().find_all(name).err()?)))
        .collect();
    if let Some(refusal) = foreign.iter().find_map(|(name, _)| nsights_prefix(name)) {
        return Err(refusal);
    }
    // Starting the drivers is slow, and CPU counters do not need it.
    if foreign.is_empty() {
        return Ok(Vec::new());
    }
    let devices = list::devices();
    device::check_metrics(&devices, names)?;
    for (name, on_host) in foreign.iter().filter(|(name, _)| !is_defined(name)) {
        let refusals: Option<Vec<Error>> =
            devices.iter().map(|device| device.backend().find(name).err()).collect();
        let Some(refusals) = refusals else { continue };
        if devices.iter().any(|device| device.backend().metric(name).is_some()) {
            continue;
        }
        let is_no_event = |member: &&String| {
            host.backend().find_all(member).is_err()
                && (is_defined(member) || devices.iter().any(|device| knows(device, member)))
        };
        if let Ok(Some(group)) = perf_syntax::Group::parse(name)
            && let Some(member) = group.members.iter().find(is_no_event)
        {
            return Err(Error::invalid(format!(
                "'{name}': a group holds only a CPU's events, and {member} is not one; name it outside the braces"
            )));
        }
        // Only a CPU takes these signs, so its complaint says more than a list of similar names.
        if on_host.kind() != ErrorKind::Unknown || name.contains(['/', '{', '*', '?']) {
            return Err(on_host.clone());
        }
        // An NVIDIA GPU that does not call this one unknown knows why it can never count it. It is no typo.
        let is_explained = |(device, refusal): &(&Arc<Profiler>, &Error)| {
            refusal.kind() == ErrorKind::Unavailable
                && device.id().is_uuid()
                && device.backend().catalog().is_ok()
        };
        if let Some((device, refusal)) = devices.iter().zip(&refusals).find(is_explained) {
            return Err(Error::invalid(refusal.message()).about(device.name()));
        }
        let counters: Vec<Counter> =
            devices.iter().flat_map(|device| device.backend().catalog().unwrap_or_default()).collect();
        let metrics = Vec::from_iter(devices.iter().flat_map(|device| device.backend().metric_names()));
        let known = || {
            let of_devices = counters.iter().map(|counter| &counter.name).chain(&metrics);
            of_devices.map(String::as_str).chain(definitions.names())
        };
        // A device that cannot list its counters may well have this one; its report will give the reason.
        if refusals.iter().all(|refusal| refusal.kind() == ErrorKind::Unknown)
            || (names::is_typo(name, known()) && !known().any(|other| names::same(other, name)))
        {
            return Err(names::unknown_counter(name, known()));
        }
    }
    Ok(devices)
}

/// Whether `name` is one of `device`'s own counters or metrics.
pub fn knows(device: &Profiler, name: &str) -> bool {
    device.backend().find_all(name).is_ok() || device.backend().metric(name).is_some()
}

/// The error for a name with one of Nsight Compute's prefixes.
fn nsights_prefix(name: &str) -> Option<Error> {
    let (prefix, rest) = name.split_once(':')?;
    let advice = match prefix {
        "regex" => "give it to -e, which looks the names up before the program starts".to_owned(),
        "group" => "name the group's metrics, or one of the sets memory, compute and stalls".to_owned(),
        "breakdown" => format!("count {rest} itself, or let `clpmu explain` find what holds the kernel back"),
        "pmsampling" => format!("write {rest}, since every metric is sampled"),
        _ => return None,
    };
    Some(Error::unknown(format!("'{name}': {prefix}: is not supported here; {advice}")))
}
