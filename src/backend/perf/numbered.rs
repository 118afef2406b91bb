//! Events that are given by numbers: raw codes, perf's `TYPE:CONFIG`, and the blocks of AMD's API.

use super::event::{Event, FIRST_BLOCK};
use super::pmu::Pmus;
use super::{generic, sysfs, tracepoint};
use crate::model::counter::CounterId;
use crate::model::error::{Error, Result};
use crate::model::names::perf_syntax::{number, raw_code};
use perf_event_open_sys::bindings as abi;

/// The event that `r1c0` or `4:0x1c0` stands for. `None` if `name` has neither form.
pub fn find(name: &str, pmus: &Pmus) -> Result<Option<Event>> {
    if let Some(config) = raw_code(name) {
        return Ok(Some(raw(config, pmus)));
    }
    let numbers =
        name.split_once(':').and_then(|(kind, config)| number(kind)?.try_into().ok().zip(number(config)));
    numbers.map(|(kind, config)| need(kind, config, pmus)).transpose()
}

fn raw(config: u64, pmus: &Pmus) -> Event {
    let description = format!("The processor's event with the code {config:#x}");
    let event = Event::new(format!("r{config:x}"), description, abi::PERF_TYPE_RAW, [config, 0, 0]);
    // On Intel's hybrid processors the raw type is also the type of the large cores alone.
    Event { numbered: pmus.hybrid_core(abi::PERF_TYPE_RAW).is_none(), ..event.on_every_core() }
}

/// The event with this perf_event type and `config`.
pub fn need(kind: u32, config: u64, pmus: &Pmus) -> Result<Event> {
    let found = with_config(kind, config, || Ok(pmus))?.or_else(|| generic::uncountable_with(kind, config));
    found.ok_or_else(|| {
        Error::unknown(format!(
            "no event has the type {kind} and the config {config:#x}; `clpmu list` shows each event's numbers"
        ))
    })
}

/// The event with this block and number.
pub fn by_id(id: CounterId) -> Result<Event> {
    let found = kind_of(id.block).map_or(Ok(None), |kind| with_config(kind, id.event, Pmus::of_machine))?;
    found.ok_or_else(|| {
        Error::unknown(format!(
            "a CPU device has no counter at {id}; its blocks start at {FIRST_BLOCK:#x}, \
             and `clpmu list` shows them all"
        ))
    })
}

fn with_config<'a>(kind: u32, config: u64, pmus: impl FnOnce() -> Result<&'a Pmus>) -> Result<Option<Event>> {
    match kind {
        abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_HW_CACHE => {
            Ok(generic::with_config(kind, config))
        }
        abi::PERF_TYPE_TRACEPOINT => tracepoint::with_id(config),
        _ => Ok(of_pmu(kind, config, pmus()?)),
    }
}

fn of_pmu(kind: u32, config: u64, pmus: &Pmus) -> Option<Event> {
    if kind == abi::PERF_TYPE_RAW && pmus.hybrid_core(kind).is_none() {
        return Some(raw(config, pmus));
    }
    sysfs::with_config(pmus.of_kind(kind)?, config)
}

/// The name of the perf_event type behind `block`.
pub fn block_name(block: u64) -> String {
    const TYPES: [&str; 5] = ["hardware", "software", "tracepoint", "cache", "raw"];
    let name = |kind: u32| match TYPES.get(kind as usize) {
        Some(&fixed) => Some(fixed.to_owned()),
        None => Some(Pmus::of_machine().ok()?.of_kind(kind)?.name.clone()),
    };
    kind_of(block).and_then(name).unwrap_or_else(|| format!("{block:#x}"))
}

fn kind_of(block: u64) -> Option<u32> {
    block.checked_sub(FIRST_BLOCK)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures;
    use super::*;

    #[test]
    fn on_a_hybrid_machine_the_raw_block_is_the_large_cores() {
        let (_folder, pmus) = fixtures::intel_hybrid();
        assert_eq!(find("rc0", &pmus).unwrap().unwrap().id(), None);
        assert_eq!(of_pmu(4, 0xc0, &pmus).unwrap().name, "cpu_core/instructions/");
        assert_eq!(of_pmu(10, 0x77, &pmus).unwrap().name, "cpu_atom/config=0x77/");
    }
}
