//! Checking a list of counters before the program starts.

use crate::list;
use clpmu::backend;
use clpmu::counter::Counter;
use clpmu::error::{Error, ErrorKind, Result};
use clpmu::{names, profiler};

/// Fails on a name that no device knows, and on a set that a device cannot count in one run.
pub fn check(counters: &[String]) -> Result<()> {
    let host = profiler::host();
    let foreign: Vec<(&String, Error)> =
        counters.iter().filter_map(|name| Some((name, host.backend().find(name).err()?))).collect();
    // Starting the OpenCL drivers is slow, and CPU counters do not need it.
    if foreign.is_empty() {
        return Ok(());
    }
    let devices = list::devices();
    for (name, on_host) in &foreign {
        let Some(mut refusals) =
            devices.iter().map(|device| device.backend().find(name).err()).collect::<Option<Vec<_>>>()
        else {
            continue;
        };
        if on_host.kind() != ErrorKind::Unknown {
            return Err(on_host.clone());
        }
        refusals.retain(|refusal| refusal.kind() != ErrorKind::Unknown);
        let known: Vec<Counter> =
            devices.iter().flat_map(|device| device.backend().catalog().unwrap_or_default()).collect();
        // A device that cannot list its counters may well have this one; its report will give the reason.
        if refusals.is_empty() || names::is_typo(name, known.iter().map(|counter| counter.name.as_str())) {
            return Err(names::unknown_counter(name, known.iter().map(|counter| counter.name.as_str())));
        }
    }
    for device in &devices {
        let mut found: Vec<Counter> =
            foreign.iter().filter_map(|(name, _)| device.backend().find(name).ok()).collect();
        // One that needs several passes by itself is only unavailable.
        found.retain(|counter| device.backend().probe(counter).is_ok());
        let passes = device.backend().passes(&found);
        if passes.len() > 1 {
            return Err(
                Error::invalid(backend::too_many_passes(&found, &passes).message()).about(device.name())
            );
        }
    }
    Ok(())
}
